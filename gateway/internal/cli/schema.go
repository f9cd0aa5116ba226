package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/history"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/store"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/schema"
)

func newSchema() *cobra.Command {
	cmd := &cobra.Command{Use: "schema", Short: "Look at a table's tracked definition, or replace it"}
	cmd.AddCommand(newSchemaShow(), newSchemaHistory(), newSchemaResync())
	return cmd
}

func newSchemaShow() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show DATABASE.TABLE",
		Short:   "Print a table's definition at the cursor, or at an earlier position",
		Example: "  sluice schema show shop.book\n  sluice schema show shop.book --at binlog.000002:361",
		Args:    cobra.ExactArgs(1),
	}
	at := cmd.Flags().String("at", "", "a `position`: FILE:OFFSET, a GTID or GTID set, or a time such as 2026-12-25T10:00:00Z")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = withHistory(cmd, func(ctx context.Context, archive history.Archive, version int, name schema.Name) error {
		h, err := loadHistory(ctx, archive, version, *at)
		if err != nil {
			return err
		}
		table := h.Catalog().Table(name)
		if table == nil {
			return fmt.Errorf("there is no table %s at that position; `sluice schema history %[1]s` lists what is known of it", name)
		}
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(table)
		}
		return printDefinition(cmd.OutOrStdout(), table)
	})
	return cmd
}

func loadHistory(ctx context.Context, archive history.Archive, version int, at string) (*history.History, error) {
	if at == "" {
		return archive.Load(ctx, version)
	}
	moment, err := history.ParseMoment(at)
	if err != nil {
		return nil, err
	}
	return archive.LoadAt(ctx, moment, version)
}

func newSchemaHistory() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "history DATABASE.TABLE",
		Short:   "List the statements that shaped a table",
		Example: "  sluice schema history shop.book",
		Args:    cobra.ExactArgs(1),
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON, with each definition")
	cmd.RunE = withHistory(cmd, func(ctx context.Context, archive history.Archive, version int, name schema.Name) error {
		revisions, err := archive.Revisions(ctx, name, version)
		if err != nil {
			return err
		}
		if len(revisions) == 0 {
			return fmt.Errorf("the history holds nothing of %s: check the name and its letter case", name)
		}
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(revisions)
		}
		w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(w, "TIME\tPOSITION\tCHANGE\tSTATEMENT")
		for _, r := range revisions {
			when := "-"
			if !r.Time.IsZero() {
				when = r.Time.UTC().Format(time.RFC3339)
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", when, r.Position, r.Change.Kind, oneLine(r.SQL))
		}
		return w.Flush()
	})
	return cmd
}

// withHistory makes a command that reads the history of the table in its argument, up to the stored cursor's version.
func withHistory(cmd *cobra.Command, run func(context.Context, history.Archive, int, schema.Name) error) func(*cobra.Command, []string) error {
	t := targetFlags(cmd)
	return func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		name, err := parseTable(args[0])
		if err != nil {
			return err
		}
		js, err := t.open(ctx)
		if err != nil {
			return err
		}
		defer js.Conn().Close()
		cursors, err := stream.Cursors(ctx, js, t.instance)
		if err != nil {
			return err
		}
		archive := history.Archive{Instance: t.instance}
		if archive.Source, err = pick("member", t.member, slices.Collect(maps.Keys(cursors))); err != nil {
			return err
		}
		if archive.Store, err = store.Open(ctx, js, 1); err != nil {
			return err
		}
		return run(ctx, archive, cursors[archive.Source].Schema, name)
	}
}

func newSchemaResync() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resync DATABASE.TABLE",
		Short:   "Replace a table's definition at the cursor with the server's, and go on",
		Example: "  sluice schema resync shop.book\n  sluice schema resync shop.book --definition book.sql",
		Args:    cobra.ExactArgs(1),
	}
	t := targetFlags(cmd)
	file := cmd.Flags().String("definition", "", "take the CREATE TABLE statement in this `file`, when DDL has changed the table since the cursor")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		request := instance.ResyncRequest{Source: t.member}
		if request.Table, err = parseTable(args[0]); err != nil {
			return err
		}
		if *file != "" {
			definition, err := os.ReadFile(*file)
			if err != nil {
				return err
			}
			request.Definition = string(definition) + "\n"
		}
		js, err := t.open(cmd.Context())
		if err != nil {
			return err
		}
		defer js.Conn().Close()
		table, err := instance.ResyncCommand.Call(cmd.Context(), js.Conn(), t.instance, request)
		if err != nil {
			return err
		}
		return printDefinition(cmd.OutOrStdout(), table)
	}
	return cmd
}

func printDefinition(out io.Writer, table *schema.Table) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if table.Unknown != "" {
		fmt.Fprintf(w, "%s is unknown: %s\n", oneLine(table.Name.String()), oneLine(table.Unknown))
		return w.Flush()
	}
	fmt.Fprintln(w, "COLUMN\tTYPE\tCHARSET\tNULL\tKEY")
	for i, c := range table.Columns {
		nullable, key := "no", ""
		if c.Nullable {
			nullable = "yes"
		}
		if place := slices.Index(table.Key, i); place >= 0 {
			key = fmt.Sprint(place + 1)
		}
		if !c.Hidden {
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", oneLine(c.Name), oneLine(c.Type), c.Charset, nullable, key)
		}
	}
	return w.Flush()
}

// oneLine keeps a user's text from breaking a table or steering the terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}
