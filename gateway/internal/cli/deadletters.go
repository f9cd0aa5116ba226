package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/deadletter"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
)

const replayTimeout = 10 * time.Minute

func newDeadLetters() *cobra.Command {
	cmd := &cobra.Command{
		Use: "dead-letters", Short: "Look at the changes that plugins failed on, or replay them",
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newLettersList(), newLettersShow(), newLettersReplay())
	return cmd
}

// letters is an instance's dead letters, and the IDs that the command line names.
type letters struct {
	*deadletter.Box
	conn     *nats.Conn
	instance string
	ids      []uint64
}

func withLetters(cmd *cobra.Command, run func(context.Context, *letters) error) {
	t := &target{settings: clientFlags(cmd)}
	cmd.Flags().StringVarP(&t.instance, "instance", "i", "", "the instance's `name`, if there is more than one")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var l letters
		for _, arg := range args {
			id, err := strconv.ParseUint(arg, 10, 64)
			if err != nil {
				return fmt.Errorf("%q is not an ID from `sluice dead-letters list`", arg)
			}
			l.ids = append(l.ids, id)
		}
		js, err := t.open(cmd.Context())
		if err != nil {
			return err
		}
		l.conn, l.instance = js.Conn(), t.instance
		defer l.conn.Close()
		if l.Box, err = deadletter.Open(cmd.Context(), js, t.instance, 0); err != nil {
			return err
		}
		return run(cmd.Context(), &l)
	}
}

func (l *letters) each(ctx context.Context, visit func(*deadletter.Letter)) error {
	letter, err := l.Next(ctx, 0)
	for ; err == nil && letter != nil; letter, err = l.Next(ctx, letter.ID+1) {
		visit(letter)
	}
	return err
}

func newLettersList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the letters that wait, without their rows", Args: cobra.NoArgs}
	withLetters(cmd, func(ctx context.Context, l *letters) error {
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "ID\tCOMMITTED\tOP\tTABLE\tPLUGIN\tREASON")
		err := l.each(ctx, func(d *deadletter.Letter) {
			fmt.Fprintf(table, "%d\t%s\t%s\t%q\t%s\t%.80q\n", d.ID, d.Time.Format(time.RFC3339), d.Op, d.Table.Name, d.Plugin, d.Reason)
		})
		return errors.Join(err, table.Flush())
	})
	return cmd
}

func newLettersShow() *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Print a letter's reason and its row, unmasked", Args: cobra.ExactArgs(1)}
	rowOnly := cmd.Flags().Bool("json", false, "print only the change, as a json message")
	withLetters(cmd, func(ctx context.Context, l *letters) error {
		letter, err := l.Get(ctx, l.ids[0])
		if err != nil {
			return err
		}
		document, err := letter.Document()
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		if !*rowOnly {
			if letter.Output != "" {
				fmt.Fprintln(out, "output:", letter.Output)
			}
			fmt.Fprintf(out, "plugin: %s\nreason: %s\n", letter.Plugin, letter.Reason)
		}
		_, err = fmt.Fprintf(out, "%s\n", document)
		return err
	})
	return cmd
}

func newLettersReplay() *cobra.Command {
	cmd := &cobra.Command{Use: "replay ID...|--all", Short: "Publish letters through the current chain"}
	all := cmd.Flags().Bool("all", false, "replay every letter that waits")
	withLetters(cmd, func(ctx context.Context, l *letters) error {
		if *all == (len(l.ids) > 0) {
			return errors.New("give either IDs or --all")
		}
		if *all {
			if err := l.each(ctx, func(d *deadletter.Letter) { l.ids = append(l.ids, d.ID) }); err != nil {
				return err
			}
		}
		slices.Sort(l.ids)
		ids, failed := slices.Compact(l.ids), 0
		for some := range slices.Chunk(ids, instance.MaxReplay) {
			ctx, cancel := context.WithTimeout(ctx, replayTimeout)
			staying, err := instance.ReplayCommand.Call(ctx, l.conn, l.instance, some)
			if cancel(); err != nil {
				return err
			}
			for _, id := range slices.Sorted(maps.Keys(staying)) {
				cmd.PrintErrf("%d: %s\n", id, staying[id])
			}
			failed += len(staying)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "replayed %d of %d\n", len(ids)-failed, len(ids))
		if failed > 0 {
			return fmt.Errorf("%d could not be replayed", failed)
		}
		return nil
	})
	return cmd
}
