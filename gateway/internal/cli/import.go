package cli

import (
	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/canal/importer"
	"github.com/sluice-cdc/sluice/gateway/internal/server"
)

func newImport() *cobra.Command {
	options := importer.Options{CheckInstance: server.CheckInstance}
	canal := &cobra.Command{
		Use:   "canal CONF_DIR... --out DIR",
		Short: "Write Sluice's configuration from Canal's and its adapter's, to resume where they stopped",
		Long: "Each CONF_DIR is the folder of a Canal server or of a Canal adapter. The server's clients resume where they stopped,\n" +
			"and the adapter's mappings become sinks.",
		Example: "  sluice import canal /opt/canal/conf --out /etc/sluice\n  sluice import canal /opt/canal/conf /opt/canal-adapter/conf --out /etc/sluice",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			options.Dirs = args
			return importer.Run(cmd.Context(), options, cmd.OutOrStdout())
		},
	}
	flags := canal.Flags()
	flags.StringVar(&options.OutDir, "out", "", "write sluice.yaml and instances/ into this `folder`")
	flags.StringVar(&options.TimeZone, "time-zone", "", "the `zone` that Canal ran in (default: that of bin/startup.sh, or of this host)")
	flags.BoolVar(&options.Force, "force", false, "overwrite files that exist")
	flags.BoolVar(&options.NoCursor, "no-cursor", false, "ignore where the clients stopped")
	flags.BoolVar(&options.TakeOver, "take-over", false, "let the sinks overwrite their targets' rows, and delete those that the source lacks")
	flags.BoolVar(&options.Offline, "offline", false, "do not ask the sources whether they can resume")
	flags.BoolVar(&options.JSON, "json", false, "print JSON")
	cobra.CheckErr(canal.MarkFlagRequired("out"))
	return group("import", "Take over another program's configuration", canal)
}
