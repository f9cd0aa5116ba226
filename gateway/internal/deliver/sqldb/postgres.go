package sqldb

import (
	"errors"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
)

// NewPostgres is a sink.Kind.
func NewPostgres(sink.Options) (sink.Target, error) { return nil, errors.ErrUnsupported }
