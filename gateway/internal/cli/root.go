// Package cli is the sluice command: one file for each subcommand, listed in newRoot.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs the command that os.Args names and returns its exit status.
// SIGINT or SIGTERM ends the command's context, and a second one ends the process.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	if err := newRoot().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "sluice:", err)
		return exitStatus(err)
	}
	return 0
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "sluice",
		Short:         "Stream a MySQL binlog through WebAssembly plugins into NATS JetStream",
		Long:          "Stream a MySQL binlog through WebAssembly plugins into NATS JetStream.\n\n" + exitHelp,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("sluice {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(
		newInit(),
		newRun(),
		newCheck(),
		newStatus(),
		newToken(),
		newTail(),
		newCursor(),
		newStream(),
		newSnapshot(),
		newVerify(),
		newHandover(),
		newInstance(),
		newSchema(),
		newImport(),
		newPlugin(),
		newDeadLetters(),
		newVersion(),
	)
	markFailures(root)
	return root
}
