package cli

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/gateway/internal/preview"
	"github.com/sluice-cdc/sluice/gateway/internal/store"
)

func newPluginPreview() *cobra.Command {
	var p preview.Preview
	cmd := &cobra.Command{
		Use:     "preview FILE.wasm|STOCK|store:NAME",
		Short:   "Show what a plugin would change in real traffic, publishing nothing",
		Example: "  sluice plugin preview tidy/tidy.wasm --for 1m\n  sluice plugin preview filter --with '{ops: [insert]}'",
		Args:    cobra.ExactArgs(1),
	}
	cmd.Flags().StringVarP(&p.Instance, "instance", "i", "", "the instance's `name`, if there is more than one")
	cmd.Flags().StringVar(&p.Replace, "replace", "", "take the place of the plugin with this `name`")
	cmd.Flags().UintVarP(&p.Limit, "count", "n", 0, "stop after `N` changes")
	cmd.Flags().DurationVar(&p.Duration, "for", 0, "stop after this long")
	with := cmd.Flags().String("with", "", "the candidate's settings, as `YAML`")
	withStore(cmd, func(ctx context.Context, js jetstream.JetStream, s *store.Store, args []string) (err error) {
		if err := yaml.Unmarshal([]byte(*with), &p.Candidate.With); err != nil {
			return fmt.Errorf("--with must be a mapping, such as '{key: value}': %w", err)
		}
		if p.Instance, err = pickInstance(ctx, js, p.Instance); err != nil {
			return err
		}
		if p.Host, err = plugin.NewHost(""); err != nil {
			return err
		}
		defer p.Host.Close()
		p.NATS, p.Store, p.Candidate.Use = js.Conn(), s, args[0]
		p.Out, p.Notify = cmd.OutOrStdout(), func(text string) { cmd.PrintErrln(text) }
		if err := p.Run(ctx); err != nil {
			return err
		}
		fmt.Fprintf(p.Out, "%d of %d changes would differ; %d more passed unsampled\n", p.Differing, p.Compared, p.Missed)
		return nil
	})
	return cmd
}
