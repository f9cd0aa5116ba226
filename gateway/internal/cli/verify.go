package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/snapshot"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/verify"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/schema"
)

func newVerify() *cobra.Command {
	cmd := &cobra.Command{
		Use: "verify DATABASE.TABLE", Short: "Compare a table with what the stream adds up to",
		Example: "  sluice verify shop.book\n  sluice verify shop.book --repair",
	}
	var request instance.VerifyRequest
	cmd.Flags().BoolVar(&request.Repair, "repair", false, "snapshot the rows that differ, and wait for that")
	cmd.Flags().StringVar(&request.Output, "output", "", "the json output's `prefix`, if the table is in several")
	return tableCommand(cmd, func(ctx context.Context, t *target, name schema.Name) error {
		request.Source, request.Table = t.member, name
		done, err := t.awaitReport(ctx, cmd.ErrOrStderr(), request)
		if err == nil {
			err = t.print(done.Report, func(w io.Writer) { printReport(w, done.Report) })
		}
		switch {
		case err != nil:
			return err
		case done.Repair != "":
			return t.awaitSnapshots(ctx, cmd.ErrOrStderr(), func(s snapshot.Status) bool { return s.ID == done.Repair })
		case !done.Report.Matches():
			return errors.New("the stream does not add up to the table; --repair snapshots what is needed")
		}
		return nil
	})
}

func (t *target) awaitReport(ctx context.Context, progress io.Writer, request instance.VerifyRequest) (api.Event, error) {
	line := newProgressLine(progress)
	defer line.clear()
	return t.Stream(ctx, t.path("/verify"), request, func(e api.Event) error {
		switch {
		case e.SourceRows == nil || e.StreamRows == nil:
		case *e.SourceRows == 0:
			line.show("waiting for the stream to catch up with the source")
		default:
			line.show(fmt.Sprintf("read %s rows of the table and %s of the stream", commas(*e.SourceRows), commas(*e.StreamRows)))
		}
		return nil
	})
}

func printReport(out io.Writer, r *verify.Report) {
	for _, d := range r.Differences {
		fmt.Fprintln(out, strings.TrimSpace(fmt.Sprintf("%-9s  %s  %s", d.Kind, d.Key, strings.Join(d.Columns, ", "))))
	}
	if more := r.Differing - uint64(len(r.Differences)); more > 0 {
		fmt.Fprintf(out, "and %s more\n", commas(more))
	}
	for _, note := range r.Notes {
		fmt.Fprintln(out, "note:", note)
	}
	verdict := "all match"
	if !r.Matches() {
		verdict = commas(r.Differing) + " differ"
	}
	if r.Unseen > 0 {
		verdict += ", " + commas(r.Unseen) + " cannot be judged"
	}
	fmt.Fprintf(out, "%s at %s: %s, %s\n", r.Table, r.Position, rowCount(r.Rows), verdict)
}
