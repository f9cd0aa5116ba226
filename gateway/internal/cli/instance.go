package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/broker"
	"github.com/sluice-cdc/sluice/gateway/internal/control"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/registry"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

const registryTimeout = time.Minute

// deployment is the running gateways, as the instance commands see them.
type deployment struct {
	registry.Listing
	// Registry is nil when files are in force.
	*registry.Registry
	nc *nats.Conn
}

type deploymentAction func(ctx context.Context, cmd *cobra.Command, d *deployment, args []string) error

func newInstance() *cobra.Command {
	cmd := &cobra.Command{Use: "instance", Short: "List instances, and manage the definitions that are kept in NATS"}
	cmd.AddCommand(
		onDeployment(&cobra.Command{Use: "list", Short: "List the instances in force, and who leads each", Args: cobra.NoArgs}, listInstances),
		newInstanceApply(), newInstanceGet(),
		onRegistry("pause NAME", "Stop reading an instance's sources", setPaused((*registry.Registry).Pause, "paused")),
		onRegistry("resume NAME", "Read a paused instance's sources again", setPaused((*registry.Registry).Resume, "resumed")),
		onRegistry("delete NAME", "Stop an instance and forget its definition; its stream stays", deleteInstance),
	)
	return cmd
}

func onDeployment(cmd *cobra.Command, act deploymentAction) *cobra.Command {
	settings := clientFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), registryTimeout)
		defer cancel()
		config, err := settings.load()
		if err != nil {
			return err
		}
		d := &deployment{}
		if d.nc, err = broker.Connect(ctx, config.NATS); err != nil {
			return err
		}
		defer d.nc.Close()
		if err := d.open(ctx, config.NATS); err != nil {
			return err
		}
		return act(ctx, cmd, d, args)
	}
	return cmd
}

func (d *deployment) open(ctx context.Context, c conf.NATS) (err error) {
	d.Listing, err = registry.ListCommand.Call(ctx, d.nc, registry.AnyGateway, struct{}{})
	if errors.Is(err, control.ErrNoLeader) {
		return errors.New("no gateway is running on this NATS: start `sluice run`")
	}
	if err != nil || !d.Stored {
		return err
	}
	js, err := jetstream.New(d.nc)
	if err == nil {
		d.Registry, err = registry.Open(ctx, js, broker.Replicas(d.nc, c))
	}
	return err
}

func (d *deployment) origin() string {
	if d.Stored {
		return "NATS"
	}
	return cmp.Or(d.Folder, "--source")
}

// onRegistry makes a command of one argument that needs the definitions in NATS to be in force.
func onRegistry(use, short string, act deploymentAction) *cobra.Command {
	return onDeployment(&cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1)}, func(ctx context.Context, cmd *cobra.Command, d *deployment, args []string) error {
		if !d.Stored {
			return fmt.Errorf("the definitions in force are from %s: change them there (paused: true pauses one), or set definitions: nats in sluice.yaml", d.origin())
		}
		return act(ctx, cmd, d, args)
	})
}

func listInstances(ctx context.Context, cmd *cobra.Command, d *deployment, _ []string) error {
	w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "NAME\tSTATE\tLEADER\tDEFINED IN\tREASON")
	for _, name := range d.Listing.Names {
		status, err := instance.StatusCommand.Call(ctx, d.nc, name, struct{}{})
		if errors.Is(err, control.ErrNoLeader) {
			status = instance.Status{State: "no leader", Leader: "-", Reason: "see the gateways' logs"}
		} else if err != nil {
			return err
		}
		if status.Refused != "" {
			status.Reason = "an older definition runs: " + status.Refused
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", name, status.State, status.Leader, cmp.Or(status.Definition, d.origin()), status.Reason)
	}
	return w.Flush()
}

func newInstanceApply() *cobra.Command {
	var name string
	cmd := onRegistry("apply FILE", "Store an instance's definition, for every gateway to run", func(ctx context.Context, cmd *cobra.Command, d *deployment, args []string) error {
		text, err := os.ReadFile(args[0])
		if err != nil {
			return err
		}
		name = cmp.Or(name, strings.TrimSuffix(filepath.Base(args[0]), filepath.Ext(args[0])))
		if _, err := registry.VetCommand.Call(ctx, d.nc, registry.AnyGateway, registry.Definition{Name: name, Text: text}); err != nil {
			return err
		}
		revision, err := d.Apply(ctx, name, text)
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "%s is at revision %d.\n", name, revision)
		}
		return err
	})
	cmd.Flags().StringVar(&name, "name", "", "the instance's `name` (default: the file's)")
	return cmd
}

func newInstanceGet() *cobra.Command {
	var revision uint64
	cmd := onRegistry("get NAME", "Print an instance's definition, without its passwords", func(ctx context.Context, cmd *cobra.Command, d *deployment, args []string) error {
		stored, err := d.Get(ctx, args[0], revision)
		if err != nil {
			return err
		}
		revisions, err := d.Revisions(ctx, args[0])
		if err != nil {
			return err
		}
		text, err := conf.Redact(stored.Text)
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "# revision %d of %v, paused: %t\n%s", stored.Revision, revisions, stored.Paused, text)
		}
		return err
	})
	cmd.Flags().Uint64Var(&revision, "revision", 0, "print an earlier revision, by its `number`")
	return cmd
}

func setPaused(set func(*registry.Registry, context.Context, string) (uint64, error), state string) deploymentAction {
	return func(ctx context.Context, cmd *cobra.Command, d *deployment, args []string) error {
		revision, err := set(d.Registry, ctx, args[0])
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "%s is %s, at revision %d.\n", args[0], state, revision)
		}
		return err
	}
}

func deleteInstance(ctx context.Context, cmd *cobra.Command, d *deployment, args []string) error {
	err := d.Delete(ctx, args[0])
	if err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "%s is deleted. Its stream %s and its cursor are kept.\n", args[0], stream.Name(args[0]))
	}
	return err
}
