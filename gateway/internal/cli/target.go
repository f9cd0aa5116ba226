package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/client"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
	"github.com/sluice-cdc/sluice/schema"
)

const (
	listingTimeout    = 30 * time.Second
	completionTimeout = 3 * time.Second
)

// remote is the gateway that a command asks.
type remote struct {
	// Client is set by open.
	*client.Client
	*settings
	*output
	address string
}

// remoteFlags adds the flags of a command that uses the API.
func remoteFlags(cmd *cobra.Command) *remote {
	r := &remote{settings: locationFlags(cmd), output: outputFlag(cmd)}
	cmd.Flags().StringVar(&r.address, "api", "", "ask the gateway at this `url`, and not the local one ($SLUICE_API)")
	cmd.Flags().StringVar(&r.tokenFile, "token-file", "", "read the API's token from this `file` ($SLUICE_HTTP_TOKEN holds the token itself)")
	return r
}

func (r *remote) open() error {
	config, err := r.load()
	if err != nil {
		return err
	}
	if r.tokenFile != "" {
		config.HTTP.Token = "" // a flag beats a variable
	}
	if r.Client, err = client.New(config, cmp.Or(r.address, os.Getenv("SLUICE_API"))); errors.Is(err, client.ErrAddress) {
		return usageErrorf("--api: %w", err)
	}
	return err
}

// run makes act the command's work, once the gateway has been found.
func (r *remote) run(cmd *cobra.Command, act func(ctx context.Context, args []string) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := r.open(); err != nil {
			return err
		}
		return act(cmd.Context(), args)
	}
	return cmd
}

// printReply calls the API and prints its reply, as JSON or else with text.
func printReply[Reply any](ctx context.Context, r *remote, method, path string, body any, text func(io.Writer, Reply)) error {
	var reply Reply
	if err := r.Call(ctx, method, path, body, &reply); err != nil {
		return err
	}
	return r.print(reply, func(w io.Writer) { text(w, reply) })
}

func (r *remote) instances(ctx context.Context) (instances []status.Instance, err error) {
	ctx, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	err = r.Get(ctx, "/instances", &instances)
	return instances, err
}

// completer offers the names in one of the API's lists.
func (r *remote) completer(path string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		var items []struct{ Name string }
		if r.open() == nil && r.Get(ctx, path, &items) == nil {
			for _, item := range items {
				names = append(names, item.Name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// target is the instance, and in a group the source, that a command acts on.
type target struct {
	*remote
	instance, member string
}

// instanceFlags adds the flags of a command that acts on one instance.
func instanceFlags(cmd *cobra.Command) *target {
	t := &target{remote: remoteFlags(cmd)}
	cmd.Flags().StringVarP(&t.instance, "instance", "i", "", "the instance's `name`, if there is more than one")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("instance", t.completer("/instances")))
	return t
}

// targetFlags adds the flags of a command that acts on one source of an instance.
func targetFlags(cmd *cobra.Command) *target {
	t := instanceFlags(cmd)
	cmd.Flags().StringVar(&t.member, "member", "", "the source's `name`, in a group")
	return t
}

// run makes act the command's work, once the instance is known.
func (t *target) run(cmd *cobra.Command, act func(ctx context.Context, args []string) error) *cobra.Command {
	return t.remote.run(cmd, func(ctx context.Context, args []string) error {
		if err := t.pick(ctx); err != nil {
			return err
		}
		return act(ctx, args)
	})
}

// pick takes the only instance there is, unless a flag has named one.
func (t *target) pick(ctx context.Context) error {
	if t.instance != "" {
		return nil
	}
	instances, err := t.instances(ctx)
	var names []string
	for _, i := range instances {
		names = append(names, i.Name)
	}
	switch {
	case err != nil:
		return err
	case len(names) == 0:
		return fmt.Errorf("the gateway at %s has no instances", t.URL)
	case len(names) > 1:
		return usageErrorf("give --instance one of: %s", strings.Join(names, ", "))
	}
	t.instance = names[0]
	return nil
}

func instancePath(name, rest string) string { return "/instances/" + url.PathEscape(name) + rest }

func (t *target) path(rest string) string { return instancePath(t.instance, rest) }

// completeTables offers the tables that the instance captures.
func (t *target) completeTables(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	var tables []schema.Name
	if t.open() == nil && t.pick(ctx) == nil && t.Get(ctx, t.path("/tables?source="+url.QueryEscape(t.member)), &tables) == nil {
		for _, table := range tables {
			names = append(names, oneLine(table.String()))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// parseTable reads DATABASE.TABLE. A database whose name holds a dot is written in backticks.
func parseTable(text string) (schema.Name, error) {
	database, table, _ := strings.Cut(text, ".")
	if quoted, ok := strings.CutPrefix(text, "`"); ok {
		database, table, _ = strings.Cut(quoted, "`.")
	}
	if len(table) > 2 && table[0] == '`' && table[len(table)-1] == '`' {
		table = strings.ReplaceAll(table[1:len(table)-1], "``", "`")
	}
	if database == "" || table == "" {
		return schema.Name{}, usageErrorf("%q is not a table's full name: write DATABASE.TABLE", text)
	}
	return schema.Name{Schema: database, Table: table}, nil
}
