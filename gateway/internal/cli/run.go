package cli

import (
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/server"
)

// gcPercent is below Go's default because the heap is mostly buffers, which cost little to collect.
const gcPercent = 50

func newRun() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run a gateway until it is told to stop",
		Long: `Run a gateway until it is told to stop. With no flags it reads the sluice.yaml in this folder,
or else starts empty, so that you can create an instance in the console.`,
		Example: "  sluice run\n  sluice run --source mysql://cdc:secret@127.0.0.1:3306\n" +
			"  sluice run --source mysql://cdc:secret@127.0.0.1:3306 --sink redis://127.0.0.1:6379\n" +
			"  sluice run --config sluice.yaml",
	}
	flags := gatewayFlags(cmd)
	flags.keyFlag("log-level", "log.level", "log from this `level` up: debug, info, warn or error ($SLUICE_LOG_LEVEL, default info)")
	flags.keyFlag("log-format", "log.format", "the log's `format`: text or json ($SLUICE_LOG_FORMAT, default text)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, instance, err := flags.loadGateway()
		if err == nil && instance == nil && config.Path == "" {
			// An empty gateway would use that file's data directory without its logins and defaults.
			if _, missing := os.Stat(starterConfig); missing == nil {
				flags.config = starterConfig
				config, instance, err = flags.loadGateway()
			}
		}
		if err != nil {
			return err
		}
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(gcPercent)
		}
		log := newLog(cmd.ErrOrStderr(), config.Log)
		options := server.Options{Config: config, Reload: flags.load, Log: log}
		options.OnConsole = func(address string, token conf.Secret) { showConsole(os.Stdout, log, config, address, token) }
		if instance != nil {
			options.Instance = func() (*conf.Instance, error) { return flags.loadInstance(config) }
		}
		return server.Run(cmd.Context(), options)
	}
	return cmd
}

// showConsole gives a link that signs in only to a terminal, since anything else may be kept as a log.
func showConsole(out *os.File, log *slog.Logger, config *conf.Config, address string, token conf.Secret) {
	if term.IsTerminal(int(out.Fd())) {
		fmt.Fprintf(out, "\nOpen the console: %s#token=%s\n\n", address, url.QueryEscape(string(token)))
		return
	}
	command := "sluice token --data-dir " + fault.ShellQuote(config.DataDir)
	if config.Path != "" {
		command = "sluice token --config " + fault.ShellQuote(config.Path)
	}
	log.Info("the console is ready", "url", address, "sign_in_with", command)
}

var logLevels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

func newLog(out io.Writer, c conf.Log) *slog.Logger {
	options := &slog.HandlerOptions{Level: logLevels[c.Level]}
	if c.Format == "json" {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}
