package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/snapshot"
)

const (
	snapshotPollInterval = 200 * time.Millisecond
	snapshotCallTimeout  = time.Minute
)

func newSnapshot() *cobra.Command {
	cmd := &cobra.Command{Use: "snapshot", Short: "Publish the rows that tables already hold, while streaming goes on", Args: cobra.NoArgs}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(newSnapshotStart(), newSnapshotStatus(), newSnapshotCancel())
	return cmd
}

// tablesCommand makes a command that takes some tables, or --all.
func tablesCommand(cmd *cobra.Command, request *instance.SnapshotRequest, run func(context.Context, *nats.Conn, string) error) *cobra.Command {
	target := targetFlags(cmd)
	all := cmd.Flags().Bool("all", false, "every table")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *all == (len(args) > 0) {
			return errors.New("name tables as DATABASE.TABLE, or give --all")
		}
		for _, arg := range args {
			name, err := parseTable(arg)
			if err != nil {
				return err
			}
			request.Tables = append(request.Tables, name)
		}
		js, err := target.open(cmd.Context())
		if err != nil {
			return err
		}
		defer js.Conn().Close()
		request.Source = target.member
		ctx, cancel := context.WithTimeout(cmd.Context(), snapshotCallTimeout)
		defer cancel()
		return run(ctx, js.Conn(), target.instance)
	}
	return cmd
}

func newSnapshotStart() *cobra.Command {
	cmd := &cobra.Command{
		Use: "start {DATABASE.TABLE... | --all}", Short: "Queue snapshots",
		Example: "  sluice snapshot start shop.book --wait\n  sluice snapshot start shop.orders --where \"placed >= '2026-01-01'\" --rate 5000",
	}
	var request instance.SnapshotRequest
	cmd.Flags().StringVar(&request.Where, "where", "", "read only the rows that meet this SQL `condition`")
	rate := cmd.Flags().Uint32("rate", 0, "read at most `N` rows a second, in place of snapshot.rows_per_second")
	wait := cmd.Flags().Bool("wait", false, "show the progress, and exit when the snapshots end")
	return tablesCommand(cmd, &request, func(ctx context.Context, nc *nats.Conn, name string) error {
		request.Where, request.Rate = strings.TrimSpace(request.Where), int(*rate)
		earlier, err := instance.SnapshotStatusCommand.Call(ctx, nc, name, struct{}{})
		if err != nil {
			return err
		}
		ids, err := instance.SnapshotStartCommand.Call(ctx, nc, name, request)
		if err != nil {
			return err
		}
		if !*wait {
			fmt.Fprintln(cmd.OutOrStdout(), "queued; follow it with `sluice snapshot status --wait`")
			return nil
		}
		return awaitSnapshots(cmd, nc, name, func(s snapshot.Standing) bool {
			return slices.Contains(ids, s.ID) || len(ids) == 0 && !overIn(earlier, s)
		})
	})
}

func overIn(list []snapshot.Standing, s snapshot.Standing) bool {
	return slices.ContainsFunc(list, func(other snapshot.Standing) bool { return other.ID == s.ID && other.Over() })
}

func newSnapshotCancel() *cobra.Command {
	cmd := &cobra.Command{Use: "cancel {DATABASE.TABLE... | --all}", Short: "Stop running and queued snapshots"}
	var request instance.SnapshotRequest
	return tablesCommand(cmd, &request, func(ctx context.Context, nc *nats.Conn, name string) error {
		count, err := instance.SnapshotCancelCommand.Call(ctx, nc, name, request)
		if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), "cancelled:", count)
		}
		return err
	})
}

func newSnapshotStatus() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show the progress of snapshots", Args: cobra.NoArgs}
	target := targetFlags(cmd)
	wait := cmd.Flags().Bool("wait", false, "show the progress until none is left, and fail if one fails meanwhile")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.MarkFlagsMutuallyExclusive("wait", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		js, err := target.open(cmd.Context())
		if err != nil {
			return err
		}
		defer js.Conn().Close()
		ofMember := func(s snapshot.Standing) bool { return target.member == "" || s.Source == target.member }
		list, err := standings(cmd.Context(), js.Conn(), target.instance, ofMember)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return json.NewEncoder(cmd.OutOrStdout()).Encode(append([]snapshot.Standing{}, list...))
		case len(list) == 0:
			fmt.Fprintln(cmd.OutOrStdout(), "no snapshots")
		}
		for _, s := range list {
			if s.Over() || !*wait {
				fmt.Fprintln(cmd.OutOrStdout(), describeStanding(s, target.instance))
			}
		}
		if !*wait {
			return nil
		}
		return awaitSnapshots(cmd, js.Conn(), target.instance, func(s snapshot.Standing) bool { return ofMember(s) && !overIn(list, s) })
	}
	return cmd
}

func standings(ctx context.Context, nc *nats.Conn, name string, wanted func(snapshot.Standing) bool) ([]snapshot.Standing, error) {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	list, err := instance.SnapshotStatusCommand.Call(ctx, nc, name, struct{}{})
	return slices.DeleteFunc(list, func(s snapshot.Standing) bool { return !wanted(s) }), err
}

// awaitSnapshots shows the wanted snapshots until all are over. It outlasts a gateway's restart, as they do.
func awaitSnapshots(cmd *cobra.Command, nc *nats.Conn, name string, wanted func(snapshot.Standing) bool) (failure error) {
	line := newProgressLine(cmd.OutOrStdout())
	defer line.clear()
	reported := map[string]bool{}
	for {
		list, err := standings(cmd.Context(), nc, name, wanted)
		for _, s := range list {
			if s.Over() && !reported[s.ID] {
				reported[s.ID] = true
				line.print(describeStanding(s, name))
				if s.State != snapshot.Done {
					failure = fmt.Errorf("the snapshot of %s did not finish", s.Table)
				}
			}
		}
		switch next := slices.IndexFunc(list, func(s snapshot.Standing) bool { return !s.Over() }); {
		case err != nil:
			line.show("waiting for the gateway")
		case next < 0:
			return failure
		default:
			line.show(describeStanding(list[next], name))
		}
		select {
		case <-time.After(snapshotPollInterval):
		case <-cmd.Context().Done():
			return errors.New("stopped waiting; the snapshots go on unless you run `sluice snapshot cancel`")
		}
	}
}
