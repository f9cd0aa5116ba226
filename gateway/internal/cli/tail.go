package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/inspect/tail"
	"github.com/sluice-cdc/sluice/gateway/internal/server"
)

func newTail() *cobra.Command {
	var follower tail.Follower
	printer := tail.Printer{Zone: time.Local, Colour: wantsColour()}
	cmd := &cobra.Command{
		Use:   "tail [pattern]",
		Short: "Print changes, and the messages that plugins emit, as they are stored",
		Long: `Print the changes of the main output and of json outputs, and the messages that plugins emit, as they are stored.

The pattern is a name (shop.book, 'shop.order_*', shop, book) or a NATS subject ('cdc.main.>').
A subject also selects an output that is otherwise not shown.
An emitted message, such as an outbox event, names no table, so a name is looked for in its subject.`,
		Example: "  sluice tail shop.book\n  sluice tail shop.book --since 5m\n  sluice tail --from-start --json --count 10",
		Args:    cobra.MaximumNArgs(1),
	}
	settings := natsFlags(cmd)
	cmd.Flags().BoolVar(&printer.JSON, "json", false, "print each document as it is stored, one to a line")
	cmd.Flags().UintVarP(&printer.Limit, "count", "n", 0, "exit after `N` lines")
	cmd.Flags().BoolVar(&follower.FromStart, "from-start", false, "begin at the oldest change kept")
	cmd.Flags().Var((*timeFlag)(&follower.From), "since", "begin with what was stored at this `time`, such as "+timeExamples)
	cmd.MarkFlagsMutuallyExclusive("from-start", "since")
	cmd.Flags().StringVarP(&follower.Instance, "instance", "i", "", "follow only the instance with this `name`")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("instance", (&target{settings: settings}).completer("/instances")))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		printer.Out, printer.Pattern = cmd.OutOrStdout(), tail.NewPattern(strings.Join(args, ""))
		follower.Since, follower.Notify = time.Now(), func(text string) { cmd.PrintErrln(text) }
		printer.Notify, printer.Readers = follower.Notify, tail.NewReaders(server.Formats.New, server.Formats.Names())
		err := follow(cmd.Context(), settings, &follower, &printer)
		if errors.Is(err, tail.ErrEnough) || cmd.Context().Err() != nil {
			return nil
		}
		return err
	}
	return cmd
}

func follow(ctx context.Context, settings *settings, follower *tail.Follower, printer *tail.Printer) error {
	js, err := settings.connect(ctx, func(err error) {
		follower.Late = true
		follower.Notify(fmt.Sprintf("waiting for the gateway: %v", err))
	})
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	follower.JetStream = js
	return follower.Follow(ctx, printer.Print)
}
