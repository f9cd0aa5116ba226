package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
	"github.com/sluice-cdc/sluice/gateway/internal/admin/client"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

func pluginPath(use, rest string) string {
	return "/plugins/" + url.PathEscape(plugin.Name(use)) + rest
}

func printCurrent(w io.Writer, p store.Plugin) {
	fmt.Fprintf(w, "%s%s is now %s\n", plan.StoredPrefix, p.Name, p.Current)
}

func newPluginPush() *cobra.Command {
	cmd := &cobra.Command{
		Use: "push FILE", Short: "Store a script with its imports, or a .wasm file, for every gateway, as `use: store:NAME`", Args: cobra.ExactArgs(1),
		Example: "  sluice plugin push tidy.ts\n  sluice plugin push build/next.wasm --name tidy --candidate",
	}
	gateway := remoteFlags(cmd)
	named := cmd.Flags().String("name", "", "store it under this `name`, not the file's")
	candidate := cmd.Flags().Bool("candidate", false, "let no instance take it up until it is promoted")
	var force bool
	forceFlag(cmd, &force)
	return gateway.run(cmd, func(ctx context.Context, args []string) error {
		name := cmp.Or(*named, plugin.Name(args[0]))
		if err := store.CheckPluginName(name); err != nil {
			return usageErrorf("%w, with --name", err)
		}
		path := pluginPath(name, "")
		if *candidate {
			path += "/candidate"
		} else if force {
			path += "?force=true"
		}
		var p store.Plugin
		module, err := plan.ReadModule(args[0])
		if err == nil {
			err = gateway.Call(ctx, http.MethodPut, path, client.Module(module), &p)
		}
		if err != nil {
			return fmt.Errorf("%s was not pushed: %w", args[0], err)
		}
		return gateway.print(p, func(w io.Writer) {
			if *candidate {
				fmt.Fprintf(w, "Next:\n  sluice plugin preview store:%s --sha256 %s\n  sluice plugin promote %[1]s\n", name, store.Digest(module))
			} else {
				printCurrent(w, p)
			}
		})
	})
}

// pluginChange makes a command that posts a request about the plugin in its argument.
func pluginChange(cmd *cobra.Command, path string, request any) *cobra.Command {
	gateway := remoteFlags(cmd)
	cmd.Args, cmd.ValidArgsFunction = cobra.ExactArgs(1), gateway.completer("/plugins")
	return gateway.run(cmd, func(ctx context.Context, args []string) error {
		return printReply(ctx, gateway, http.MethodPost, pluginPath(args[0], path), request, printCurrent)
	})
}

func newPluginPromote() *cobra.Command {
	cmd := &cobra.Command{Use: "promote NAME", Short: "Make a plugin's candidate its current version", Example: "  sluice plugin promote tidy"}
	var request api.PromoteRequest
	cmd.Flags().StringVar(&request.SHA256, "sha256", "", "refuse unless the candidate has this `digest`")
	forceFlag(cmd, &request.Force)
	return pluginChange(cmd, "/promote", &request)
}

func newPluginRollback() *cobra.Command {
	cmd := &cobra.Command{
		Use: "rollback NAME", Short: "Go back to a pushed plugin's previous version",
		Example: "  sluice plugin rollback tidy\n  sluice plugin rollback tidy --to 3fa9c2",
	}
	var request api.RollbackRequest
	cmd.Flags().StringVar(&request.To, "to", "", "go to the version whose SHA-256 begins with these `digits`")
	forceFlag(cmd, &request.Force)
	return pluginChange(cmd, "/rollback", &request)
}

func newPluginList() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list [NAME]", Short: "List the versions of pushed plugins, newest first", Args: cobra.MaximumNArgs(1),
		Example: "  sluice plugin list\n  sluice plugin list tidy --json",
	}
	gateway := remoteFlags(cmd)
	cmd.ValidArgsFunction = gateway.completer("/plugins")
	return gateway.run(cmd, func(ctx context.Context, args []string) (err error) {
		plugins := make([]store.Plugin, len(args))
		if len(args) == 0 {
			err = gateway.Get(ctx, "/plugins", &plugins)
		} else {
			err = gateway.Get(ctx, pluginPath(args[0], ""), &plugins[0])
		}
		if err != nil {
			return err
		}
		return gateway.print(plugins, func(w io.Writer) {
			fmt.Fprintln(w, "NAME\tSHA256\tSIZE\tPUSHED")
			for _, p := range plugins {
				printVersions(w, p)
			}
		})
	})
}

func printVersions(w io.Writer, p store.Plugin) {
	line := func(v store.Version, mark string) {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s%s\n", p.Name, v.SHA256, humanize.IBytes(uint64(v.Size)), describeTime(v.Pushed), mark)
	}
	if p.Candidate != nil {
		line(*p.Candidate, "  candidate")
	}
	for _, v := range slices.Backward(p.Versions) {
		line(v, map[string]string{p.Current: "  current"}[v.SHA256])
	}
}
