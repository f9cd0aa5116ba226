package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/instance"
)

const (
	handoverTimeout = time.Minute
	handoverPoll    = 20 * time.Millisecond
)

func newHandover() *cobra.Command {
	cmd := &cobra.Command{Use: "handover", Short: "Pass an instance to another gateway", Args: cobra.NoArgs}
	target := &target{settings: clientFlags(cmd)}
	cmd.Flags().StringVarP(&target.instance, "instance", "i", "", "the instance's `name`, if there is more than one")
	named := cmd.Flags().String("to", "", "the `gateway` that is to lead (default: the least loaded standby)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), handoverTimeout)
		defer cancel()
		js, err := target.open(ctx)
		if err != nil {
			return err
		}
		defer js.Conn().Close()
		to, err := instance.HandoverCommand.Call(ctx, js.Conn(), target.instance, *named)
		if err != nil {
			return err
		}
		status, err := awaitLeader(ctx, js.Conn(), target.instance, to)
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "%s is %s on %s.\n", target.instance, status.State, to)
		}
		return err
	}
	return cmd
}

func awaitLeader(ctx context.Context, nc *nats.Conn, name, gateway string) (instance.Status, error) {
	for {
		// A leader that is leaving may take the question and never answer.
		asking, cancel := context.WithTimeout(ctx, time.Second)
		status, err := instance.StatusCommand.Call(asking, nc, name, struct{}{})
		cancel()
		if err == nil && status.Leader == gateway && status.State != instance.Starting {
			return status, nil
		}
		select {
		case <-time.After(handoverPoll):
		case <-ctx.Done():
			return status, fmt.Errorf("%s has not taken %s over: see its log", gateway, name)
		}
	}
}
