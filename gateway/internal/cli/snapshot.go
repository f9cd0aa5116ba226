package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/snapshot"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
)

const snapshotPollInterval = 200 * time.Millisecond

// tablesFlags adds the flags of a command that takes some tables, or --all.
func tablesFlags(cmd *cobra.Command, request *api.Tables) *target {
	t := memberFlags(cmd)
	cmd.Flags().BoolVar(&request.All, "all", false, "every table")
	cmd.ValidArgsFunction = t.completeTables
	cmd.Args = func(_ *cobra.Command, args []string) (err error) {
		if request.All == (len(args) > 0) {
			return errors.New("name tables as DATABASE.TABLE, or give --all")
		}
		request.Source = t.member
		request.Tables, err = parseTables(args)
		return err
	}
	return t
}

func newSnapshotStart() *cobra.Command {
	cmd := &cobra.Command{
		Use: "start {DATABASE.TABLE... | --all}", Short: "Queue snapshots",
		Example: "  sluice snapshot start shop.book --wait\n  sluice snapshot start shop.orders --where \"placed >= '2026-01-01'\" --rate 5000",
	}
	var request api.SnapshotRequest
	t := tablesFlags(cmd, &request.Tables)
	cmd.Flags().StringVar(&request.Where, "where", "", "read only the rows that meet this SQL `condition`")
	cmd.Flags().Uint32Var(&request.Rate, "rate", 0, "read at most `N` rows a second, in place of snapshot.rows_per_second")
	follow := cmd.Flags().Bool("wait", false, "show the progress, and exit when the snapshots end")
	cmd.MarkFlagsMutuallyExclusive("wait", "json")
	return t.run(cmd, func(ctx context.Context, _ []string) error {
		var earlier []snapshot.Status
		if err := t.Get(ctx, t.path("/snapshots"), &earlier); err != nil {
			return err
		}
		var queued api.Queued
		if err := t.Post(ctx, t.path("/snapshots"), request, &queued); err != nil {
			return err
		}
		if !*follow {
			return t.print(queued, func(w io.Writer) { fmt.Fprintln(w, "queued; follow it with `sluice snapshot status --wait`") })
		}
		return t.awaitSnapshots(ctx, cmd.OutOrStdout(), func(s snapshot.Status) bool {
			return slices.Contains(queued.IDs, s.ID) || len(queued.IDs) == 0 && !overIn(earlier, s)
		})
	})
}

func overIn(list []snapshot.Status, s snapshot.Status) bool {
	return slices.ContainsFunc(list, func(other snapshot.Status) bool { return other.ID == s.ID && other.Over() })
}

func newSnapshotCancel() *cobra.Command {
	cmd := &cobra.Command{
		Use: "cancel {DATABASE.TABLE... | --id ID | --all}", Short: "Stop running and queued snapshots",
		Example: "  sluice snapshot cancel shop.book\n  sluice snapshot cancel --id k3v7q2m4xa\n  sluice snapshot cancel --all",
	}
	var request api.CancelRequest
	t := tablesFlags(cmd, &request.Tables)
	cmd.Flags().StringSliceVar(&request.IDs, "id", nil, "only the snapshot with this `ID`, as snapshot status shows it")
	takeTables := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(request.IDs) == 0 {
			return takeTables(cmd, args)
		}
		if request.Source = t.member; request.All || len(args) > 0 {
			return errors.New("with --id, give no tables and no --all")
		}
		return nil
	}
	return t.run(cmd, func(ctx context.Context, _ []string) error {
		return printReply(ctx, t, http.MethodPost, t.path("/snapshots/cancel"), request, func(w io.Writer, reply api.Cancelled) {
			fmt.Fprintln(w, "cancelled:", reply.Cancelled)
		})
	})
}

func newSnapshotStatus() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show the progress of snapshots", Example: "  sluice snapshot status --wait", Args: cobra.NoArgs}
	t := memberFlags(cmd)
	follow := cmd.Flags().Bool("wait", false, "show the progress until none is left, and fail if one fails meanwhile")
	cmd.MarkFlagsMutuallyExclusive("wait", "json")
	return t.run(cmd, func(ctx context.Context, _ []string) error {
		ofMember := func(s snapshot.Status) bool { return t.member == "" || s.Source == t.member }
		list, err := t.snapshots(ctx, ofMember)
		if err != nil {
			return err
		}
		err = t.print(list, func(w io.Writer) {
			if len(list) == 0 {
				fmt.Fprintln(w, "no snapshots")
			}
			for _, s := range list {
				switch line := describeSnapshot(s, t.instance); {
				case *follow && !s.Over():
				case s.Over() || s.ID == "":
					fmt.Fprintln(w, line)
				default:
					fmt.Fprintf(w, "%s  (ID %s)\n", line, s.ID)
				}
			}
		})
		if err != nil || !*follow {
			return err
		}
		return t.awaitSnapshots(ctx, cmd.OutOrStdout(), func(s snapshot.Status) bool { return ofMember(s) && !overIn(list, s) })
	})
}

func (t *target) snapshots(ctx context.Context, wanted func(snapshot.Status) bool) (list []snapshot.Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	err = t.Get(ctx, t.path("/snapshots"), &list)
	return slices.DeleteFunc(list, func(s snapshot.Status) bool { return !wanted(s) }), err
}

// awaitSnapshots shows the wanted snapshots until all are over. It outlasts a gateway's restart, as they do.
func (t *target) awaitSnapshots(ctx context.Context, out io.Writer, wanted func(snapshot.Status) bool) (failure error) {
	line := newProgressLine(out)
	defer line.clear()
	reported, reason := map[string]bool{}, ""
	for {
		list, err := t.snapshots(ctx, wanted)
		for _, s := range list {
			if s.Over() && !reported[s.ID] {
				reported[s.ID] = true
				line.print(describeSnapshot(s, t.instance))
				if s.State != snapshot.Done {
					failure = fmt.Errorf("the snapshot of %s did not finish", s.Table)
				}
			}
		}
		switch next := slices.IndexFunc(list, func(s snapshot.Status) bool { return !s.Over() }); {
		case exitStatus(withStatus(err)) == exitDenied:
			return err
		case err != nil:
			line.show("waiting for the gateway")
		case next < 0:
			return failure
		case list[next].Reason != "" && list[next].Reason != reason: // the line that is redrawn may be too short for it
			reason = list[next].Reason
			line.print(describeSnapshot(list[next], t.instance))
		default:
			line.show(describeSnapshot(list[next], t.instance))
		}
		if !wait.For(ctx, snapshotPollInterval) {
			return errors.New("stopped waiting; the snapshots go on unless you run `sluice snapshot cancel`")
		}
	}
}
