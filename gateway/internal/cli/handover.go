package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
)

func newHandover() *cobra.Command {
	cmd := &cobra.Command{
		Use: "handover", Short: "Pass an instance to another gateway", Args: cobra.NoArgs,
		Example: "  sluice handover --instance shop\n  sluice handover --instance shop --to west-k3j9qa",
	}
	t := instanceFlags(cmd)
	var request api.HandoverRequest
	cmd.Flags().StringVar(&request.To, "to", "", "the `gateway` that is to lead (default: the least loaded standby)")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("to", t.completer("/gateways")))
	return t.run(cmd, func(ctx context.Context, _ []string) error {
		return printReply(ctx, t, http.MethodPost, t.path("/handover"), request, func(w io.Writer, handover api.Handover) {
			fmt.Fprintf(w, "%s is %s on %s.\n", t.instance, handover.State, handover.Leader)
		})
	})
}
