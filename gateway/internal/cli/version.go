package cli

import (
	"fmt"
	"io"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
)

func newVersion() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version of this build", Example: "  sluice version --json", Args: cobra.NoArgs}
	out := outputFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		build := map[string]string{"version": api.Version(), "commit": api.Commit(), "go": runtime.Version(), "os": runtime.GOOS, "arch": runtime.GOARCH}
		return out.print(build, func(w io.Writer) { fmt.Fprintln(w, "sluice", api.Build()) })
	}
	return cmd
}
