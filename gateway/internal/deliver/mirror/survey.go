package mirror

import (
	"context"
	"errors"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// Survey says what a sink would do with the shapes that its output publishes, and changes nothing. The options need no
// Owner and no Dial. The store, which may be nil, tells which tables the sink has written before. An error is about the whole target.
func Survey(ctx context.Context, instance, name string, o sink.Options, newTarget sink.Kind, state *store.Store, shapes []*abi.Table) ([]Finding, error) {
	return nil, errors.ErrUnsupported
}
