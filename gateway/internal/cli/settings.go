package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/knadh/koanf/providers/posflag"
	"github.com/spf13/cobra"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/broker"
	"github.com/sluice-cdc/sluice/gateway/internal/server"
)

const gatewayRetryInterval = 250 * time.Millisecond

// settings holds the flags that say where the configuration is and override parts of it.
type settings struct {
	cmd                                   *cobra.Command
	config, source, sourceFile, tokenFile string
	sinks, sinkFiles                      []string
	// keys gives the key of sluice.yaml that a flag overrides, by the flag's name.
	keys map[string]string
}

// keyFlag adds a flag that overrides a key of sluice.yaml.
func (s *settings) keyFlag(name, key, usage string) *string {
	s.keys[name] = key
	return s.cmd.Flags().String(name, "", usage)
}

// locationFlags adds the flags that say where a gateway keeps its files.
func locationFlags(cmd *cobra.Command) *settings {
	s := &settings{cmd: cmd, keys: map[string]string{"token-file": "http.token_file"}}
	cmd.Flags().StringVarP(&s.config, "config", "c", "", "read this sluice.yaml `file` and the instances beside it ($SLUICE_CONFIG)")
	s.keyFlag("data-dir", "data_dir", "the gateway's data `folder` ($SLUICE_DATA_DIR, default data)")
	return s
}

// natsFlags adds the flags of a command that connects to NATS itself.
func natsFlags(cmd *cobra.Command) *settings {
	s := locationFlags(cmd)
	s.keyFlag("nats", "nats.url", "use the NATS server at this `url` ($SLUICE_NATS_URL)")
	s.keyFlag("nats-file", "nats.url_file", "read the URL of --nats from this `file` ($SLUICE_NATS_URL_FILE)")
	s.keyFlag("nats-domain", "nats.domain", "use the JetStream of this `domain`, as through a leaf node ($SLUICE_NATS_DOMAIN)")
	return s
}

// gatewayFlags adds the flags of a command that runs or checks a gateway.
func gatewayFlags(cmd *cobra.Command) *settings {
	s := natsFlags(cmd)
	cmd.Flags().StringVar(&s.source, "source", "", "read mysql://user:password@host:3306, a `url`, as the instance \"default\" ($SLUICE_SOURCE)")
	cmd.Flags().StringArrayVar(&s.sinks, "sink", nil, "keep the target at this `url` equal to the tables of --source; repeat it for more ($SLUICE_SINK)")
	s.sourceFileFlag()
	cmd.Flags().StringArrayVar(&s.sinkFiles, "sink-file", nil, "read the URL of a --sink from this `file`; repeat it for more ($SLUICE_SINK_FILE)")
	s.keyFlag("nats-listen", "nats.listen", "the embedded NATS server's `address` ($SLUICE_NATS_LISTEN, default 127.0.0.1:4222)")
	s.keyFlag("http-listen", "http.listen", "the `address` for health, metrics, the API and the console ($SLUICE_HTTP_LISTEN, default 127.0.0.1:8089)")
	cmd.MarkFlagsMutuallyExclusive("nats", "nats-file", "nats-listen")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 { // not quoted, since a URL holds a password
			return usageErrorf("%s takes only flags: put --source or --sink before a URL, or --config before a file", cmd.Name())
		}
		return nil
	}
	return s
}

func (s *settings) sourceFileFlag() {
	s.cmd.Flags().StringVar(&s.sourceFile, "source-file", "", "read the URL of --source from this `file` ($SLUICE_SOURCE_FILE)")
	s.cmd.MarkFlagsMutuallyExclusive("source", "source-file")
}

func (s *settings) load() (*conf.Config, error) {
	flags := posflag.ProviderWithValue(s.cmd.Flags(), ".", nil, func(name, value string) (string, any) {
		if value == "" { // an empty flag counts as not given
			return "", nil
		}
		return s.keys[name], value
	})
	return conf.Load(cmp.Or(s.config, os.Getenv("SLUICE_CONFIG")), flags, server.Formats.Names()...)
}

// loadGateway returns the configuration, and the instance that --source and --sink describe or nil.
func (s *settings) loadGateway() (*conf.Config, *conf.Instance, error) {
	config, err := s.load()
	if err != nil {
		return nil, nil, err
	}
	if config.NATS.URL != "" && len(config.NATS.Consumers) > 0 {
		return nil, nil, conf.ErrExternalTeams
	}
	if config.NATS.URL != "" && config.NATS.Hub.URL != "" {
		return nil, nil, conf.ErrExternalHub
	}
	instance, err := s.loadInstance(config)
	return config, instance, err
}

// loadInstance returns the instance that --source and --sink describe, or nil. It reads their files anew.
func (s *settings) loadInstance(config *conf.Config) (*conf.Instance, error) {
	sources, sourceFiles, sourceErr := readURLs("source", []string{s.source}, []string{s.sourceFile}, func(text string) []string { return []string{text} })
	// The variables are split at white space, since a URL may hold commas.
	sinks, sinkFiles, sinkErr := readURLs("sink", s.sinks, s.sinkFiles, strings.Fields)
	switch err := cmp.Or(sourceErr, sinkErr); {
	case err != nil:
		return nil, err
	case len(sources) > 1:
		return nil, usageErrorf("set $SLUICE_SOURCE or $SLUICE_SOURCE_FILE, not both")
	case len(sources) == 0 && len(sinks) > 0:
		return nil, usageErrorf("--sink and $SLUICE_SINK need --source mysql://user:password@host:3306; an instance's file lists its own under sinks")
	case len(sources) == 0:
		return nil, nil
	}
	instance, err := config.SourceInstance(sources[0], sinks...)
	if err != nil {
		return nil, err
	}
	instance.SecretFiles = slices.Concat(instance.SecretFiles, sourceFiles, sinkFiles)
	return instance, nil
}

// readURLs returns the URLs of the flags --NAME and --NAME-file, or else of their variables. An empty flag counts as not given.
func readURLs(name string, given, named []string, split func(string) []string) (urls, files []string, _ error) {
	set := func(values []string) []string {
		return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "" })
	}
	if urls, files = set(given), set(named); len(urls)+len(files) == 0 {
		variable := "SLUICE_" + strings.ToUpper(name)
		urls, files = set(split(os.Getenv(variable))), set(split(os.Getenv(variable+"_FILE")))
	}
	for i, file := range files {
		var url string
		var err error
		if files[i], err = filepath.Abs(file); err == nil {
			url, err = conf.ReadSecret(files[i])
		}
		if err != nil {
			return nil, nil, fmt.Errorf("--%s-file: %w", name, err)
		}
		urls = append(urls, url)
	}
	return urls, files, nil
}

// connect connects to the gateway's NATS server as a client. It waits for a server that is
// not up, after calling waiting once with the reason.
func (s *settings) connect(ctx context.Context, waiting func(error)) (jetstream.JetStream, error) {
	config, err := s.load()
	if err != nil {
		return nil, err
	}
	untold := config.Path == "" && config.NATS.URL == "" && os.Getenv("SLUICE_NATS_LISTEN") == ""
	for first := true; ; first = false {
		if untold {
			config.NATS.Listen = cmp.Or(server.NATSAddress(config.DataDir), config.NATS.Listen)
		}
		nc, err := broker.Connect(ctx, config.NATS)
		if err == nil {
			return broker.JetStream(nc, config.NATS.Domain)
		} else if fault.IsHalt(err) {
			return nil, err
		}
		if first {
			waiting(err)
		}
		if !wait.For(ctx, gatewayRetryInterval) {
			return nil, ctx.Err()
		}
	}
}
