package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/decide"
)

func newCursorShow() *cobra.Command {
	cmd := &cobra.Command{Use: "show", Short: "Print each source's stored cursor", Example: "  sluice cursor show --instance shop", Args: cobra.NoArgs}
	t := memberFlags(cmd)
	return t.run(cmd, func(ctx context.Context, _ []string) error {
		var cursors []api.Cursor
		if err := t.Get(ctx, t.path("/cursor"), &cursors); err != nil {
			return err
		}
		if len(cursors) == 0 {
			return fmt.Errorf("%s has no cursor: it has not read its source yet, or its stream was emptied", t.instance)
		}
		if cursors = slices.DeleteFunc(cursors, func(c api.Cursor) bool { return t.member != "" && c.Source != t.member }); len(cursors) == 0 {
			return usageErrorf("%s has no cursor of a source %s: drop --member to see them all", t.instance, t.member)
		}
		return t.print(cursors, func(w io.Writer) {
			fmt.Fprintln(w, "SOURCE\tADDRESS\tPOSITION\tCOMMITTED\tGTIDS")
			for _, c := range cursors {
				fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", c.Source, cmp.Or(c.Address, "-"), cmp.Or(c.Position, "-"), describeTime(c.Committed), cmp.Or(c.GTIDs, "-"))
			}
		})
	})
}

func describeTime(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format(time.RFC3339)
}

func newCursorSet() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set POSITION",
		Short: "Rewind the cursor, or skip ahead",
		Long: `Rewind the cursor, or skip ahead. It first says what will repeat or be missed, and asks.

POSITION is now, earliest, FILE:OFFSET, a time, one GTID (go on after it) or a GTID set (all that is done).
A time is such as ` + timeExamples + ".",
		Example:           "  sluice cursor set 15m\n  sluice cursor set binlog.000002:361 --instance shop --yes",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.FixedCompletions([]string{"now", "earliest"}, cobra.ShellCompDirectiveNoFileComp),
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	force := cmd.Flags().Bool("force", false, "move even if the source will halt at rows whose table's definition is not known")
	t := memberFlags(cmd)
	return t.run(cmd, func(ctx context.Context, args []string) error {
		var move api.Move
		request := instance.MoveRequest{Source: t.member, To: pinPosition(args[0])}
		if err := t.Post(ctx, t.path("/cursor"), request, &move); err != nil {
			return err
		}
		if t.json {
			cmd.PrintErrln(move.Description)
		} else {
			fmt.Fprintln(cmd.OutOrStdout(), move.Description)
		}
		if move.Halts && move.Kind.NeedsForceToHalt() && !*force {
			return errors.New("the cursor was not moved, since the source would halt: choose a later position, or add --force")
		}
		if !*yes && !agreed(cmd, "Move the cursor?") {
			return errors.New("the cursor was not moved: answer yes, or add --yes")
		}
		// What would halt has been judged above, and force spares a second reading of the binlog.
		request = instance.MoveRequest{Source: t.member, To: move.Target, Confirmed: true, Kind: move.Kind, From: move.From, Force: true}
		move = api.Move{}
		err := t.Post(ctx, t.path("/cursor"), request, &move)
		// A script cannot ask again. If reading has passed the target of a skip, the cursor is where it was to be, or beyond.
		if *yes && request.Kind == decide.Skip && err != nil && fault.Of(err).Kind == fault.Conflict {
			request.Kind = decide.Stay
			if t.Post(ctx, t.path("/cursor"), request, &move) == nil {
				fmt.Fprintln(cmd.ErrOrStderr(), "Reading passed the position meanwhile, so nothing was skipped.")
				err = nil
			}
		}
		if err != nil {
			return err
		}
		return t.print(move, func(w io.Writer) {
			fmt.Fprintf(w, "%s goes on from %s.\n", move.Source, move.Target)
			if move.NewBaseline {
				fmt.Fprintln(w, "The table definitions were read afresh from the server.")
			}
		})
	})
}

func agreed(cmd *cobra.Command, question string) bool {
	cmd.PrintErr(question + " [y/N] ")
	answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}
