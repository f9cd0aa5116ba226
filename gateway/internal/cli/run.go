package cli

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/server"
)

func newRun() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run a gateway until it is told to stop",
		Example: "  sluice run --source mysql://cdc:secret@127.0.0.1:3306\n" +
			"  sluice run --config sluice.yaml",
		Args: cobra.NoArgs,
	}
	flags := gatewayFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, instance, err := flags.loadGateway()
		if err != nil {
			return err
		}
		log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
		return server.Run(cmd.Context(), server.Options{Config: config, Instance: instance, Log: log})
	}
	return cmd
}
