package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
	"github.com/sluice-cdc/sluice/gateway/internal/admin/preview"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/internal/textfile"
)

func newPluginPreview() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "preview FILE|STOCK|store:NAME",
		Short: "Show what a plugin would change in real traffic, publishing nothing",
		Long: `Show what a plugin would change in real traffic, publishing nothing. FILE is a script or a .wasm file.

Unless a flag gives its place, the candidate replaces the plugin with its name, or else ends the chain.
Of several plugins with one name, the second is NAME:2.`,
		Example: "  sluice plugin preview tidy.ts --before mask --for 1m\n  sluice plugin preview filter --output search.shop --with '{ops: [insert]}'",
		Args:    cobra.ExactArgs(1),
	}
	var request api.PreviewRequest
	t := instanceFlags(cmd)
	cmd.Flags().StringVar(&request.Replace, "replace", "", "take the place of the plugin with this `name`")
	cmd.Flags().StringVar(&request.Before, "before", "", "stand before the plugin with this `name`")
	cmd.Flags().StringVar(&request.After, "after", "", "stand after the plugin with this `name`")
	cmd.Flags().BoolVar(&request.First, "first", false, "stand at the start of the chain")
	cmd.Flags().BoolVar(&request.Last, "last", false, "stand at the end of the chain")
	cmd.Flags().StringVar(&request.Output, "output", "", "stand in the own chain of the output with this `prefix`")
	cmd.Flags().UintVarP(&request.Count, "count", "n", 0, "stop after `N` changes")
	cmd.Flags().StringVar(&request.With, "with", "", "the candidate's settings, as `YAML`")
	withFile := cmd.Flags().String("with-file", "", "read the YAML of --with from this `file`")
	cmd.MarkFlagsMutuallyExclusive("with", "with-file")
	cmd.Flags().StringVar(&request.SHA256, "sha256", "", "with store:NAME, the candidate or version that has this `digest`")
	duration := cmd.Flags().Duration("for", 0, "stop after this long (default, and at most, 1h)")
	return t.run(cmd, func(ctx context.Context, args []string) (err error) {
		if request.Use, request.Seconds = args[0], duration.Seconds(); !plugin.IsStock(args[0]) && !strings.HasPrefix(args[0], plan.StoredPrefix) {
			if request.Module, err = plan.ReadModule(args[0]); err != nil {
				return fmt.Errorf("plugin %s: %w", args[0], err)
			}
			request.Use = filepath.Base(args[0])
		}
		if *withFile != "" {
			text, err := textfile.Read(*withFile, 1)
			if err != nil {
				return fmt.Errorf("--with-file: %w", err)
			}
			request.With = string(text)
		}
		counts, waited := new(preview.Counts), false
		done, err := t.Stream(ctx, t.path("/preview"), request, func(e api.Event) error {
			switch e.Type {
			case "ready":
				cmd.PrintErrln(e.Message)
			case "state":
				if e.Message != "" || waited {
					cmd.PrintErrln(cmp.Or(e.Message, t.instance+" is streaming again"))
				}
				waited = e.Message != ""
			case "log":
				cmd.PrintErrln("log:", e.Message)
			case "progress":
				counts = e.Counts
			case "difference":
				return t.print(e, func(w io.Writer) { printDifference(w, e.Difference) })
			}
			return nil
		})
		if ctx.Err() != nil { // Ctrl-C is how a preview without a limit ends
			done = api.Event{Type: "done", Counts: counts}
		} else if err != nil {
			return err
		}
		return t.print(done, func(w io.Writer) {
			fmt.Fprintf(w, "%d of %d changes would differ; %d more passed unsampled\n", done.Counts.Differing, done.Counts.Compared, done.Counts.Missed)
		})
	})
}

func printDifference(w io.Writer, d *preview.Difference) {
	fmt.Fprintf(w, "%s %q, row %d of %s\n", d.Op, d.Table, d.Row, d.Txn)
	marked := func(c colour, mark string, lines []string) {
		for _, line := range lines {
			fmt.Fprintln(w, c.paint(mark+strings.ReplaceAll(line, "\n", "\n"+mark)))
		}
	}
	marked(red, "- ", d.Live)
	marked(green, "+ ", d.Candidate)
}
