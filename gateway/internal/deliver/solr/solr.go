package solr

import (
	"errors"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
)

// New is a sink.Kind.
func New(sink.Options) (sink.Target, error) { return nil, errors.ErrUnsupported }
