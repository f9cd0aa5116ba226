package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
)

// The exit statuses.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitUnavailable = 3
	exitDenied      = 4
	exitUnhealthy   = 5
)

const exitHelp = `Exit statuses:
  0  done
  1  failed, or found a fault
  2  the command line is wrong
  3  no gateway answers, or none leads the instance
  4  the token is missing, wrong or read-only
  5  status: an instance needs attention`

// exitError is a failure with its exit status.
type exitError struct {
	error
	status int
}

func usageErrorf(format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), exitUsage}
}

// exitStatus takes an error that no command's work gave for cobra's refusal of the command line.
func exitStatus(err error) int {
	if known, ok := errors.AsType[exitError](err); ok {
		return known.status
	}
	return exitUsage
}

func withStatus(err error) error {
	if err == nil || errors.As(err, new(exitError)) {
		return err
	}
	status := exitFailed
	if failure, ok := errors.AsType[*api.Error](err); ok {
		switch failure.Code {
		case api.Unavailable, api.Busy:
			status = exitUnavailable
		case api.Unauthorized, api.ReadOnly:
			status = exitDenied
		}
	}
	return exitError{err, status}
}

// markFailures gives an exit status to every failure of the work of cmd and its subcommands.
func markFailures(cmd *cobra.Command) {
	if work := cmd.RunE; work != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error { return withStatus(work(cmd, args)) }
	}
	for _, sub := range cmd.Commands() {
		markFailures(sub)
	}
}

// group makes a command that only holds others. With both Args and RunE, cobra refuses a mistyped one.
func group(use, short string, subcommands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(subcommands...)
	return cmd
}
