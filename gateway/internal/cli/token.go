package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/broker"
)

func newToken() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "token",
		Short:   "Print the local gateway's token, for the console, the API or NATS",
		Example: "  sluice token\n  sluice token --read-only --config sluice.yaml\n  sluice token --nats",
		Args:    cobra.NoArgs,
	}
	s := locationFlags(cmd)
	readOnly := cmd.Flags().Bool("read-only", false, "print the token that changes nothing")
	forNATS := cmd.Flags().Bool("nats", false, "print the token of the embedded NATS server's administrator")
	cmd.MarkFlagsMutuallyExclusive("read-only", "nats")
	out := outputFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		config, err := s.load()
		if err != nil {
			return err
		}
		var token conf.Secret
		switch {
		case *forNATS && config.NATS.URL != "":
			return errors.New("nats.url names an external server, whose logins Sluice does not make")
		case *forNATS:
			token, err = broker.AdminToken(config.NATS)
		case *readOnly:
			token, err = api.ReadToken(config).Read()
		default:
			token, err = api.FullToken(config).Read()
		}
		if errors.Is(err, api.ErrNoToken) || errors.Is(err, broker.ErrNoToken) {
			return fmt.Errorf("%w: `sluice run` makes it, or say where it is with --config or --data-dir", err)
		} else if err != nil {
			return err
		}
		return out.print(map[string]string{"token": string(token)}, func(w io.Writer) { fmt.Fprintln(w, string(token)) })
	}
	return cmd
}
