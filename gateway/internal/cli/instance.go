package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/internal/textfile"
)

// namedFlags adds the flags of a command whose one argument is an instance.
func namedFlags(cmd *cobra.Command) *target {
	gateway := remoteFlags(cmd)
	cmd.Args, cmd.ValidArgsFunction = cobra.ExactArgs(1), gateway.completer("/instances")
	return gateway
}

func newInstanceList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the instances in force, and who leads each", Example: "  sluice instance list", Args: cobra.NoArgs}
	gateway := remoteFlags(cmd)
	return gateway.run(cmd, func(ctx context.Context, _ []string) error {
		instances, err := gateway.instances(ctx)
		if err != nil {
			return err
		}
		return gateway.print(instances, func(w io.Writer) {
			fmt.Fprintln(w, "NAME\tSTATE\tLEADER\tDEFINED IN\tREASON")
			for _, i := range instances {
				if i.Refused != "" {
					i.Reason = "an older definition runs: " + i.Refused
				}
				fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", i.Name, i.State, cmp.Or(i.Leader, "-"), describeOrigin(i), oneLine(i.Reason))
			}
		})
	})
}

func describeOrigin(i status.Instance) string {
	switch {
	case i.Revision != 0:
		return fmt.Sprint("NATS revision ", i.Revision)
	case i.DefinedIn == instance.InFlag:
		return "--source"
	}
	return cmp.Or(i.File, "-")
}

// readText reads a file in UTF-8, or in UTF-16 with a byte order mark.
func readText(path string) (string, error) {
	text, err := textfile.Read(path, 16)
	return string(text), err
}

func printRevision(w io.Writer, d api.Definition) {
	printFindings(w, d.Findings)
	fmt.Fprintf(w, "%s is at revision %d, paused: %t.\n", d.Name, d.Revision, d.Paused)
}

func newInstanceApply() *cobra.Command {
	cmd := &cobra.Command{
		Use: "apply FILE", Short: "Try an instance's definition, and store it for every gateway to run", Args: cobra.ExactArgs(1),
		Example: "  sluice instance apply shop.yaml\n  sluice instance get shop > edit.yaml; vi edit.yaml; sluice instance apply edit.yaml --name shop",
	}
	gateway := remoteFlags(cmd)
	named := cmd.Flags().String("name", "", "the instance's `name` (default: the file's)")
	var request api.DefinitionRequest
	forceFlag(cmd, &request.Force)
	cmd.Flags().StringVar(&request.OldStream, "old-stream", "", "the `choice` for a stream of this name that another server has fed: keep or delete")
	return gateway.run(cmd, func(ctx context.Context, args []string) error {
		text, err := readText(args[0])
		if err != nil {
			return err
		}
		request.Text = conf.PinStart(text, time.Local)
		name := cmp.Or(*named, strings.TrimSuffix(filepath.Base(args[0]), filepath.Ext(args[0])))
		return printReply(ctx, gateway, http.MethodPut, instancePath(name, "/definition"), request, printRevision)
	})
}

func forceFlag(cmd *cobra.Command, force *bool) {
	cmd.Flags().BoolVar(force, "force", false, "accept the change although a server is down on purpose")
}

func newInstanceGet() *cobra.Command {
	cmd := &cobra.Command{Use: "get NAME", Short: "Print an instance's definition, without its secrets", Example: "  sluice instance get shop"}
	gateway := namedFlags(cmd)
	revision := cmd.Flags().Uint64("revision", 0, "print an earlier revision, by its `number`")
	return gateway.run(cmd, func(ctx context.Context, args []string) error {
		path := instancePath(args[0], fmt.Sprint("/definition?revision=", *revision))
		return printReply(ctx, gateway, http.MethodGet, path, nil, func(_ io.Writer, d api.Definition) {
			if d.Revision != 0 {
				// In a file of the output, it would be stored with the next edit.
				fmt.Fprintf(cmd.ErrOrStderr(), "# revision %d of %v, paused: %t\n", d.Revision, d.Revisions, d.Paused)
			}
			fmt.Fprint(cmd.OutOrStdout(), d.Text) // its tabs are not columns
		})
	})
}

func newInstanceCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use: "check NAME", Short: "Have the gateway test an instance's definition, sources, sinks and relays",
		Example: "  sluice instance check shop\n  sluice instance check shop --file edit.yaml",
	}
	gateway := namedFlags(cmd)
	file := cmd.Flags().String("file", "", "test the definition in this `file`, and not the one in force")
	return gateway.run(cmd, func(ctx context.Context, args []string) error {
		var request api.CheckRequest
		if *file != "" {
			text, err := readText(*file)
			if err != nil {
				return err
			}
			request.Text = &text
		}
		var found api.Findings
		if err := gateway.Post(ctx, instancePath(args[0], "/check"), request, &found); err != nil {
			return err
		}
		return cmp.Or(gateway.print(found, func(w io.Writer) { printFindings(w, found.Findings) }), requirePassed(found))
	})
}

func newInstanceSwitch(verb, short string) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " NAME", Short: short, Example: "  sluice instance " + verb + " shop"}
	gateway := namedFlags(cmd)
	return gateway.run(cmd, func(ctx context.Context, args []string) error {
		return printReply(ctx, gateway, http.MethodPost, instancePath(args[0], "/"+verb), nil, printRevision)
	})
}

func newInstanceDelete() *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME", Short: "Stop an instance and forget its definition; its stream stays", Example: "  sluice instance delete shop"}
	gateway := namedFlags(cmd)
	return gateway.run(cmd, func(ctx context.Context, args []string) error {
		name := args[0]
		if err := gateway.Call(ctx, http.MethodDelete, instancePath(name, ""), nil, nil); err != nil {
			return err
		}
		return gateway.print(map[string]string{"name": name, "stream": stream.Name(name)}, func(w io.Writer) {
			fmt.Fprintf(w, "%s is deleted. Its stream %s and its cursor are kept. To begin anew, create it again with --old-stream delete.\n", name, stream.Name(name))
		})
	})
}
