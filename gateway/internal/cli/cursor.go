package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/cursor"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

// moveTimeout allows for reading through a long binlog.
const moveTimeout = time.Hour

func newCursor() *cobra.Command {
	cmd := &cobra.Command{Use: "cursor", Short: "Show or move the place from which the binlog is read"}
	cmd.AddCommand(newCursorShow(), newCursorSet())
	return cmd
}

func newCursorShow() *cobra.Command {
	cmd := &cobra.Command{Use: "show", Short: "Print each source's stored cursor", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print the cursors as they are stored")
	target := targetFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		js, err := target.open(ctx)
		if err != nil {
			return err
		}
		defer js.Conn().Close()
		name := target.instance
		cursors, err := stream.Cursors(ctx, js, name)
		if err != nil {
			return err
		}
		if len(cursors) == 0 {
			return fmt.Errorf("%s has no cursor: it has not read its source yet, or its stream was emptied", name)
		}
		if target.member != "" {
			if _, err := pick("member", target.member, slices.Collect(maps.Keys(cursors))); err != nil {
				return err
			}
			maps.DeleteFunc(cursors, func(source string, _ *cursor.Cursor) bool { return source != target.member })
		}
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(cursors)
		}
		w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(w, "SOURCE\tADDRESS\tPOSITION\tCOMMITTED\tGTIDS")
		for _, source := range slices.Sorted(maps.Keys(cursors)) {
			c, point := cursors[source], "-"
			if c.Position.File != "" {
				point = c.Position.Point.String()
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", source, cmp.Or(c.Address, "-"), point, cmp.Or(committed(c.Position), "-"), cmp.Or(c.Position.GTIDs.String(), "-"))
		}
		return w.Flush()
	}
	return cmd
}

func committed(p binlog.Position) string {
	if p.Time.IsZero() {
		return ""
	}
	return p.Time.UTC().Format(time.RFC3339)
}

func newCursorSet() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set POSITION",
		Short: "Rewind the cursor, or skip ahead",
		Long: `Rewind the cursor, or skip ahead. It first says what will repeat or be missed, and asks.

POSITION is now, earliest, FILE:OFFSET, a time, one GTID (go on after it) or a GTID set (all that is done).`,
		Example: "  sluice cursor set 2026-12-25T10:00:00Z\n  sluice cursor set binlog.000002:361 --instance shop --yes",
		Args:    cobra.ExactArgs(1),
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	target := targetFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), moveTimeout)
		defer cancel()
		js, err := target.open(ctx)
		if err != nil {
			return err
		}
		nc, name := js.Conn(), target.instance
		defer nc.Close()
		request := instance.MoveRequest{Source: target.member, To: args[0]}
		move, err := instance.MoveCommand.Call(ctx, nc, name, request)
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), describeMove(move))
		if !*yes && !agreed(cmd, "Move the cursor?") {
			return errors.New("the cursor was not moved: answer yes, or add --yes")
		}
		request.To, request.Confirmed = move.To.Point.String(), true
		if move, err = instance.MoveCommand.Call(ctx, nc, name, request); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s goes on from %s.\n", move.Source, move.To)
		if move.NewBaseline {
			fmt.Fprintln(cmd.OutOrStdout(), "The table definitions were read afresh from the server.")
		}
		return nil
	}
	return cmd
}

func agreed(cmd *cobra.Command, question string) bool {
	cmd.PrintErr(question + " [y/N] ")
	answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

func describeMove(m instance.Move) string {
	place := func(p binlog.Position) string { return strings.TrimSuffix(p.String()+" ("+committed(p)+")", " ()") }
	var text string
	switch m.Kind {
	case instance.Stay:
		text = fmt.Sprintf("%s stays at %s. Nothing repeats and nothing is missed.", m.Source, place(m.To))
	case instance.Rewind:
		text = fmt.Sprintf("%s rewinds from %s to %s.\nThe changes between will repeat, with the header Sluice-Replay.", m.Source, place(m.From), place(m.To))
	case instance.Skip:
		text = fmt.Sprintf("%s skips from %s to %s.\nThe changes between will be missed for good.", m.Source, place(m.From), place(m.To))
	default:
		text = fmt.Sprintf("%s goes to %s. Its cursor is lost or of another binlog.\nEarlier changes that were not read will be missed, and later ones that were will repeat.", m.Source, place(m.To))
	}
	if !m.Repeated.IsZero() {
		text += "\nRepeated: " + m.Repeated.String()
	}
	if !m.Missed.IsZero() {
		text += "\nMissed: " + m.Missed.String()
	}
	return text
}
