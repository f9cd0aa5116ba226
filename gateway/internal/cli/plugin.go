package cli

import "github.com/spf13/cobra"

func newPlugin() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plugin",
		Short: "Write, test and ship plugins",
		// With both, cobra refuses a mistyped subcommand.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newPluginNew(), newPluginBuild(), newPluginTest(), newPluginBench())
	cmd.AddCommand(newPluginPush(), newPluginList(), newPluginRollback(), newPluginPreview())
	return cmd
}
