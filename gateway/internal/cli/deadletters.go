package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
)

func parseIDs(args []string) (ids []uint64, err error) {
	for _, arg := range args {
		id, err := strconv.ParseUint(arg, 10, 64)
		if err != nil {
			return nil, usageErrorf("%q is not an ID from `sluice dead-letters list`", arg)
		}
		ids = append(ids, id)
	}
	return ids, nil
}

func newLettersList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the letters that wait, without their rows", Example: "  sluice dead-letters list --instance shop", Args: cobra.NoArgs}
	t := instanceFlags(cmd)
	return t.run(cmd, func(ctx context.Context, _ []string) error {
		letters := []api.DeadLetter{}
		for from := uint64(1); from != 0; {
			var page api.Letters
			if err := t.Get(ctx, t.path(fmt.Sprintf("/dead-letters?from=%d&limit=%d", from, api.MaxLetters)), &page); err != nil {
				return err
			}
			letters, from = append(letters, page.Letters...), page.Next
		}
		return t.print(letters, func(w io.Writer) {
			fmt.Fprintln(w, "ID\tCOMMITTED\tOP\tTABLE\tFAILED IN\tREASON")
			for _, l := range letters {
				fmt.Fprintf(w, "%d\t%s\t%s\t%q\t%s\t%.80q\n", l.ID, describeTime(l.Committed), l.Op, l.Table, failedIn(l), l.Reason)
			}
		})
	})
}

func failedIn(l api.DeadLetter) string {
	if l.Sink != "" {
		return "sink " + l.Sink
	}
	return l.Plugin
}

func newLettersShow() *cobra.Command {
	cmd := &cobra.Command{
		Use: "show ID", Short: "Print a letter's reason and its row, unmasked", Args: cobra.ExactArgs(1),
		Example: "  sluice dead-letters show 42\n  sluice dead-letters show 42 --json > tidy/testdata/failed.jsonl",
	}
	t := instanceFlags(cmd)
	cmd.Flag("json").Usage = "print only the change, as a json message"
	return t.run(cmd, func(ctx context.Context, args []string) error {
		ids, err := parseIDs(args)
		if err != nil {
			return err
		}
		var letter api.DeadLetter
		if err := t.Get(ctx, t.path(fmt.Sprint("/dead-letters/", ids[0])), &letter); err != nil {
			return err
		}
		return t.print(letter.Change, func(w io.Writer) {
			culprit := "plugin: " + letter.Plugin
			if letter.Sink != "" {
				culprit = "sink: " + letter.Sink
			}
			if letter.Output != "" {
				fmt.Fprintln(w, "output:", letter.Output)
			}
			fmt.Fprintf(w, "%s\nreason: %s\n%s\n", culprit, oneLine(letter.Reason), letter.Change)
		})
	})
}

// letterArguments has a command take IDs or --all.
func letterArguments(cmd *cobra.Command, request *api.LettersRequest) {
	cmd.Flags().BoolVar(&request.All, "all", false, "every letter that waits")
	cmd.Args = func(_ *cobra.Command, args []string) (err error) {
		if request.All == (len(args) > 0) {
			return usageErrorf("give either IDs or --all")
		}
		request.IDs, err = parseIDs(args)
		return err
	}
}

// printSettled prints how many letters a verb applied to, and why the others stay.
func printSettled(out *output, reply any, verb string, count int, failed []api.FailedLetter) error {
	err := out.print(reply, func(w io.Writer) {
		for _, letter := range failed {
			out.cmd.PrintErrf("%d: %s\n", letter.ID, oneLine(letter.Reason))
		}
		fmt.Fprintf(w, "%s %d of %d\n", verb, count, count+len(failed))
	})
	if len(failed) > 0 {
		return fmt.Errorf("%d could not be %s", len(failed), verb)
	}
	return err
}

func newLettersReplay() *cobra.Command {
	cmd := &cobra.Command{
		Use: "replay {ID... | --all}", Short: "Publish the letters' rows, as they are now, through the current chain",
		Example: "  sluice dead-letters replay 42 43\n  sluice dead-letters replay --all",
	}
	var request api.ReplayRequest
	letterArguments(cmd, &request.LettersRequest)
	cmd.Flags().BoolVar(&request.Original, "original", false, "publish each change as it was, even if its row has changed since")
	t := instanceFlags(cmd)
	return t.run(cmd, func(ctx context.Context, _ []string) error {
		var replay api.Replay
		if err := t.Post(ctx, t.path("/dead-letters/replay"), request, &replay); err != nil {
			return err
		}
		return printSettled(t.output, replay, "replayed", replay.Replayed, replay.Failed)
	})
}

func newLettersDiscard() *cobra.Command {
	cmd := &cobra.Command{
		Use: "discard {ID... | --all}", Short: "Give up letters, whose changes are then never published",
		Example: "  sluice dead-letters discard 42 43\n  sluice dead-letters discard --all",
	}
	var request api.LettersRequest
	letterArguments(cmd, &request)
	t := instanceFlags(cmd)
	return t.run(cmd, func(ctx context.Context, _ []string) error {
		var discard api.Discard
		if err := t.Post(ctx, t.path("/dead-letters/discard"), request, &discard); err != nil {
			return err
		}
		return printSettled(t.output, discard, "discarded", discard.Discarded, discard.Failed)
	})
}
