package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/buildinfo"
)

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version of this build",
		Args:  cobra.NoArgs,
		Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "sluice", version()) },
	}
}

func version() string { return buildinfo.String() }
