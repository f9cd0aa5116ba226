package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/snapshot"
	"github.com/sluice-cdc/sluice/gateway/internal/verify"
)

func newVerify() *cobra.Command {
	cmd := &cobra.Command{
		Use: "verify DATABASE.TABLE", Short: "Compare a table with what the stream adds up to", Args: cobra.ExactArgs(1),
		Example: "  sluice verify shop.book\n  sluice verify shop.book --repair",
	}
	target := targetFlags(cmd)
	var request instance.VerifyRequest
	cmd.Flags().BoolVar(&request.Repair, "repair", false, "snapshot the rows that differ, and wait for that")
	cmd.Flags().StringVar(&request.Output, "output", "", "the json output's `prefix`, if the table is in several")
	asJSON := cmd.Flags().Bool("json", false, "print the report as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if request.Table, err = parseTable(args[0]); err != nil {
			return err
		}
		js, err := target.open(cmd.Context())
		if err != nil {
			return err
		}
		defer js.Conn().Close()
		request.Source = target.member
		status, err := awaitReport(cmd, js.Conn(), target.instance, request)
		if err != nil {
			return err
		}
		if !*asJSON {
			printReport(cmd.OutOrStdout(), status.Report)
		} else if err := json.NewEncoder(cmd.OutOrStdout()).Encode(status.Report); err != nil {
			return err
		}
		switch {
		case status.Repair != "":
			cmd.SetOut(cmd.ErrOrStderr())
			return awaitSnapshots(cmd, js.Conn(), target.instance, func(s snapshot.Standing) bool { return s.ID == status.Repair })
		case !status.Report.Matches():
			return errors.New("the stream does not add up to the table; --repair snapshots what is needed")
		}
		return nil
	}
	return cmd
}

func awaitReport(cmd *cobra.Command, nc *nats.Conn, name string, request instance.VerifyRequest) (status instance.VerifyStatus, err error) {
	line := newProgressLine(cmd.ErrOrStderr())
	defer line.clear()
	ctx, cancel := context.WithTimeout(cmd.Context(), snapshotCallTimeout)
	id, err := instance.VerifyCommand.Call(ctx, nc, name, request)
	cancel()
	for err == nil && status.Report == nil {
		if status.SourceRows == 0 {
			line.show("waiting for the stream to catch up with the source")
		} else {
			line.show(fmt.Sprintf("read %s rows of the table and %s of the stream", commas(status.SourceRows), commas(status.StreamRows)))
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), snapshotCallTimeout)
		status, err = instance.VerifyStatusCommand.Call(ctx, nc, name, id)
		cancel()
	}
	return status, err
}

func commas(n uint64) string { return humanize.Comma(int64(n)) }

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
	fmt.Fprintf(out, "%s at %s: %s rows, %s\n", r.Table, r.Position, commas(r.Rows), verdict)
}
