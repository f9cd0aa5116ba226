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
		Use: "verify DATABASE.TABLE", Short: "Compare a table with what the stream adds up to, or with a sink's target",
		Example: "  sluice verify shop.book\n  sluice verify shop.book --repair\n  sluice verify shop.book --sink redis",
	}
	var request instance.VerifyRequest
	cmd.Flags().BoolVar(&request.Repair, "repair", false, "snapshot the rows that differ and wait for that, or with --sink write them to the target")
	cmd.Flags().StringVar(&request.Output, "output", "", "the json output's `prefix`, if the table is in several")
	cmd.Flags().StringVar(&request.Sink, "sink", "", "read the target of the sink with this `name`, and not the stream")
	cmd.MarkFlagsMutuallyExclusive("sink", "output")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if !cmd.Flags().Changed("sink") {
			return nil
		}
		return requireSinkName(request.Sink)
	}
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
		case done.Report.Matches():
			return nil
		case done.Report.Repaired:
			fmt.Fprintln(cmd.ErrOrStderr(), "repaired", rowCount(done.Report.Differing))
			return nil
		case request.Sink != "" && request.Repair:
			return errors.New("some rows still differ, since the target refuses them or computes a column itself")
		case request.Sink != "":
			return errors.New("the target differs from the table; --repair writes what is needed")
		}
		return errors.New("the stream does not add up to the table; --repair snapshots what is needed")
	})
}

func (t *target) awaitReport(ctx context.Context, progress io.Writer, request instance.VerifyRequest) (api.Event, error) {
	line := newProgressLine(progress)
	defer line.clear()
	return t.Stream(ctx, t.path("/verify"), request, func(e api.Event) error {
		switch {
		case e.SourceRows == nil || e.StreamRows == nil:
		case request.Sink != "":
			line.show("compared " + rowCount(*e.SourceRows))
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
	subject := r.Table.String()
	if r.Sink != "" {
		subject += " in sink " + r.Sink
	}
	fmt.Fprintf(out, "%s at %s: %s, %s\n", subject, r.Position, rowCount(r.Rows), verdict)
}
