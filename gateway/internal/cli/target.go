package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/broker"
	"github.com/sluice-cdc/sluice/gateway/internal/halt"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/schema"
)

// target is the instance, and in a group the source, that a command acts on.
type target struct {
	*settings
	instance, member string
}

// targetFlags adds the flags of a command that acts on one instance.
func targetFlags(cmd *cobra.Command) *target {
	t := &target{settings: clientFlags(cmd)}
	cmd.Flags().StringVarP(&t.instance, "instance", "i", "", "the instance's `name`, if there is more than one")
	cmd.Flags().StringVar(&t.member, "member", "", "the source's `name`, in a group")
	return t
}

// open connects to the gateway's NATS and fills in the instance's name. The caller closes js.Conn().
func (t *target) open(ctx context.Context) (jetstream.JetStream, error) {
	js, _, err := t.reach(ctx)
	if err != nil {
		return nil, err
	}
	if t.instance, err = pickInstance(ctx, js, t.instance); err != nil {
		js.Conn().Close()
		return nil, err
	}
	return js, nil
}

// reach connects to the gateway's NATS, without waiting for it. The caller closes js.Conn().
func (s *settings) reach(ctx context.Context) (js jetstream.JetStream, replicas int, err error) {
	config, err := s.load()
	if err != nil {
		return nil, 0, err
	}
	nc, err := broker.Connect(ctx, config.NATS)
	if err != nil && !halt.Is(err) {
		err = fmt.Errorf("%w; start `sluice run`, or say where it is with --config or --nats", err)
	}
	if err != nil {
		return nil, 0, err
	}
	if js, err = jetstream.New(nc); err != nil {
		nc.Close()
	}
	return js, broker.Replicas(nc, config.NATS), err
}

func pickInstance(ctx context.Context, js jetstream.JetStream, named string) (string, error) {
	var names []string
	streams := js.StreamNames(ctx)
	for name := range streams.Name() {
		if instance, ours := stream.Instance(name); ours {
			names = append(names, instance)
		}
	}
	if err := streams.Err(); err != nil {
		return "", err
	}
	return pick("instance", named, names)
}

// pick returns the name that a flag gave, or else the only one there is.
func pick(flag, named string, names []string) (string, error) {
	slices.Sort(names)
	switch {
	case len(names) == 0:
		return "", errors.New("no instance has started yet")
	case named == "" && len(names) == 1:
		return names[0], nil
	case slices.Contains(names, named):
		return named, nil
	}
	return "", fmt.Errorf("give --%s one of: %s", flag, strings.Join(names, ", "))
}

// parseTable reads DATABASE.TABLE. A database whose name holds a dot is written in backticks.
func parseTable(text string) (schema.Name, error) {
	database, table, _ := strings.Cut(text, ".")
	if quoted, ok := strings.CutPrefix(text, "`"); ok {
		database, table, _ = strings.Cut(quoted, "`.")
	}
	if len(table) > 2 && table[0] == '`' && table[len(table)-1] == '`' {
		table = strings.ReplaceAll(table[1:len(table)-1], "``", "`")
	}
	if database == "" || table == "" {
		return schema.Name{}, fmt.Errorf("%q is not a table's full name: write DATABASE.TABLE", text)
	}
	return schema.Name{Schema: database, Table: table}, nil
}
