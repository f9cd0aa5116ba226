package cli

import "github.com/spf13/cobra"

func newPlugin() *cobra.Command {
	return group("plugin", "Write, test and ship plugins",
		newPluginNew(), newPluginBuild(), newPluginTest(), newPluginBench(),
		newPluginPush(), newPluginList(), newPluginPromote(), newPluginRollback(), newPluginPreview(), newPluginErrors())
}
