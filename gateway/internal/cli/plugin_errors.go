package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/instance"
)

func newPluginErrors() *cobra.Command {
	cmd := &cobra.Command{
		Use: "errors", Short: "Print what plugins said of the last rows that they failed on, unmasked", Args: cobra.NoArgs,
		Example: "  sluice plugin errors --instance shop",
	}
	t := instanceFlags(cmd)
	return t.run(cmd, func(ctx context.Context, _ []string) error {
		return printReply(ctx, t, http.MethodGet, t.path("/plugin-errors"), nil, func(w io.Writer, failures []instance.PluginError) {
			if len(failures) == 0 {
				fmt.Fprintln(w, "no plugin has failed on a row since the leader started")
			}
			for _, f := range failures {
				fmt.Fprintf(w, "%s  plugin %s on %s: %s\n", describeTime(f.Time), f.Plugin, oneLine(f.Table), strings.ReplaceAll(f.Reason, "\n", "\n    "))
			}
		})
	})
}
