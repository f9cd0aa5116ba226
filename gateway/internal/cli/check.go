package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
	"github.com/sluice-cdc/sluice/gateway/internal/canal"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/check"
	"github.com/sluice-cdc/sluice/gateway/internal/server"
)

func newCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Test the configuration, the sources, the sinks and NATS, and say how to fix each problem",
		Long: `Test the configuration, each source's login, grants and binlog settings, each sink's target, and NATS.
It changes nothing. The exit status is 1 if there is an error, and 0 if there are only warnings.`,
		Example: "  sluice check --source mysql://cdc:secret@127.0.0.1:3306 --sink redis://127.0.0.1:6379\n  sluice check --config sluice.yaml",
	}
	settings, out := gatewayFlags(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, fromFlag, err := settings.loadGateway()
		if err != nil {
			return err
		} else if fromFlag == nil && config.Path == "" {
			return usageErrorf("give --source mysql://user:password@host:3306, or --config sluice.yaml")
		}
		var found api.Findings
		validators := check.Validators{Gateway: func(c *conf.Config) error { return canal.Check(c.Canal) }, Instance: server.CheckInstance}
		check.Gateway(cmd.Context(), config, fromFlag, validators, func(title string, findings []check.Finding) {
			earlier := len(found.Findings)
			if found.Add(title, findings); !out.json {
				printFindings(cmd.OutOrStdout(), found.Findings[earlier:])
			}
		})
		return cmp.Or(out.print(found, func(io.Writer) {}), requirePassed(found))
	}
	return cmd
}

var levelColours = map[check.Level]colour{check.OK: green, check.Warning: yellow, check.Error: red}

func printFindings(out io.Writer, findings []api.Finding) {
	for i, finding := range findings {
		if i == 0 || finding.Part != findings[i-1].Part {
			fmt.Fprintln(out, finding.Part)
		}
		fmt.Fprintf(out, "  %s  %s\n", levelColours[finding.Level].paint(fmt.Sprintf("%-7s", finding.Level)), finding.What)
		if finding.Fix != "" {
			fmt.Fprintf(out, "           fix: %s\n", finding.Fix)
		}
	}
}

func requirePassed(found api.Findings) error {
	failed := slices.DeleteFunc(found.Findings, func(f api.Finding) bool { return f.Level != check.Error })
	if len(failed) > 0 {
		return fmt.Errorf("%d of the checks failed", len(failed))
	}
	return nil
}
