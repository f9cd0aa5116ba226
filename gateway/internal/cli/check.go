package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/check"
)

func newCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Test the configuration, the sources and NATS, and say how to mend each problem",
		Long: `Test the configuration, each source's login, grants and binlog settings, and NATS.
It changes nothing. The exit status is 1 if there is an error, and 0 if there are only warnings.`,
		Example: "  sluice check --source mysql://cdc:secret@127.0.0.1:3306\n  sluice check --config sluice.yaml",
		Args:    cobra.NoArgs,
	}
	settings := gatewayFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, fromFlag, err := settings.loadGateway()
		if err != nil {
			return err
		}
		failed := 0
		check.Gateway(cmd.Context(), config, fromFlag, func(title string, findings []check.Finding) {
			failed += printFindings(cmd.OutOrStdout(), title, findings)
		})
		if failed > 0 {
			return fmt.Errorf("%d of the checks failed", failed)
		}
		return nil
	}
	return cmd
}

func printFindings(out io.Writer, title string, findings []check.Finding) (failed int) {
	fmt.Fprintln(out, title)
	for _, finding := range findings {
		label := fmt.Sprintf("%-7s", finding.Level)
		if wantsColour() {
			label = map[check.Level]string{check.OK: "\x1b[32m", check.Warning: "\x1b[33m", check.Error: "\x1b[31m"}[finding.Level] + label + "\x1b[0m"
		}
		fmt.Fprintf(out, "  %s  %s\n", label, finding.What)
		if finding.Fix != "" {
			fmt.Fprintf(out, "           fix: %s\n", finding.Fix)
		}
		if finding.Level == check.Error {
			failed++
		}
	}
	return failed
}
