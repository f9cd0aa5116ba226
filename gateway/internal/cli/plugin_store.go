package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/gateway/internal/store"
)

// withStore runs a command on the gateway's store.
func withStore(cmd *cobra.Command, run func(context.Context, jetstream.JetStream, *store.Store, []string) error) {
	settings := clientFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		js, replicas, err := settings.reach(cmd.Context())
		if err != nil {
			return err
		}
		defer js.Conn().Close()
		s, err := store.Open(cmd.Context(), js, replicas)
		if err != nil {
			return err
		}
		return run(cmd.Context(), js, s, args)
	}
}

func newPluginPush() *cobra.Command {
	cmd := &cobra.Command{Use: "push FILE.wasm", Short: "Store a module for every gateway, as `use: store:NAME`", Args: cobra.ExactArgs(1)}
	named := cmd.Flags().String("name", "", "store it under this `name`, not the file's")
	withStore(cmd, func(ctx context.Context, _ jetstream.JetStream, s *store.Store, args []string) error {
		name := cmp.Or(*named, plugin.Name(args[0]))
		if err := store.CheckPluginName(name); err != nil {
			return fmt.Errorf("%w, with --name", err)
		}
		module, err := readCheckedModule(ctx, args[0])
		if err != nil {
			return fmt.Errorf("%s was not pushed: %w", args[0], err)
		}
		p, err := s.PushPlugin(ctx, name, module)
		return printCurrent(cmd.OutOrStdout(), p, err)
	})
	return cmd
}

func readCheckedModule(ctx context.Context, path string) ([]byte, error) {
	module, err := plan.ReadModule(path)
	if err != nil {
		return nil, err
	}
	host, err := plugin.NewHost("")
	if err != nil {
		return nil, err
	}
	defer host.Close()
	return module, host.Check(ctx, module)
}

func printCurrent(out io.Writer, p store.Plugin, err error) error {
	if err == nil {
		fmt.Fprintf(out, "%s%s is now %s\n", plan.StoredPrefix, p.Name, p.Current)
	}
	return err
}

func newPluginRollback() *cobra.Command {
	cmd := &cobra.Command{Use: "rollback NAME", Short: "Go back to a pushed plugin's previous version", Args: cobra.ExactArgs(1)}
	to := cmd.Flags().String("to", "", "go to the version whose SHA-256 begins with these `digits`")
	withStore(cmd, func(ctx context.Context, _ jetstream.JetStream, s *store.Store, args []string) error {
		p, err := s.RollBackPlugin(ctx, plugin.Name(args[0]), *to)
		return printCurrent(cmd.OutOrStdout(), p, err)
	})
	return cmd
}

func newPluginList() *cobra.Command {
	cmd := &cobra.Command{Use: "list [NAME]", Short: "List the versions of pushed plugins, newest first", Args: cobra.MaximumNArgs(1)}
	withStore(cmd, func(ctx context.Context, _ jetstream.JetStream, s *store.Store, args []string) (err error) {
		plugins := make([]store.Plugin, len(args))
		if len(args) == 0 {
			plugins, err = s.Plugins(ctx)
		} else {
			plugins[0], err = s.Plugin(ctx, plugin.Name(args[0]))
		}
		if err != nil {
			return err
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "NAME\tSHA256\tSIZE\tPUSHED")
		for _, p := range plugins {
			for _, v := range slices.Backward(p.Versions) {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s", p.Name, v.SHA256, humanize.IBytes(uint64(v.Size)), v.Pushed.Format(time.RFC3339))
				if v.SHA256 == p.Current {
					fmt.Fprint(table, "  current")
				}
				fmt.Fprintln(table)
			}
		}
		return table.Flush()
	})
	return cmd
}
