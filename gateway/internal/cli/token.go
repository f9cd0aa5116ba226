package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/api"
)

func newToken() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "token",
		Short:   "Print the local gateway's token, for the console or the API",
		Example: "  sluice token\n  sluice token --read-only --config sluice.yaml",
		Args:    cobra.NoArgs,
	}
	s := locationFlags(cmd)
	readOnly := cmd.Flags().Bool("read-only", false, "print the token that changes nothing")
	out := outputFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		config, err := s.load()
		if err != nil {
			return err
		}
		source := api.FullToken(config)
		if *readOnly {
			source = api.ReadToken(config)
		}
		token, err := source.Read()
		if errors.Is(err, api.ErrNoToken) {
			return fmt.Errorf("%w: `sluice run` makes it, or say where it is with --config or --data-dir", err)
		} else if err != nil {
			return err
		}
		return out.print(map[string]string{"token": string(token)}, func(w io.Writer) { fmt.Fprintln(w, string(token)) })
	}
	return cmd
}
