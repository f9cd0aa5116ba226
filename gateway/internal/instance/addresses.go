package instance

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
)

// source returns the member's settings, with the address that is in use.
func (m *member) source() conf.Source {
	config := m.config
	if address := m.address.Load(); address != nil {
		config.Address = *address
	} else if c := m.writer.Cursor(m.name); c != nil && slices.Contains(config.Standby, c.Address) {
		config.Address = c.Address
	}
	return config
}

// candidates returns a source's settings with each of its addresses, the one in use first.
func candidates(config conf.Source, inUse string) []conf.Source {
	all := atEachAddress(config)
	i := max(0, slices.IndexFunc(all, func(s conf.Source) bool { return s.Address == inUse }))
	return slices.Concat(all[i:i+1], all[:i], all[i+1:])
}

// openAny opens the first address that answers.
func openAny(ctx context.Context, candidates []conf.Source) (source.Source, string, error) {
	var failures []error
	for _, candidate := range candidates {
		src, err := source.Open(ctx, candidate)
		if err == nil {
			return src, candidate.Address, nil
		}
		failures = append(failures, err)
	}
	return nil, "", errors.Join(failures...)
}

// atEachAddress returns a source's settings once for its own address and once for each standby.
func atEachAddress(settings conf.Source) []conf.Source {
	all := []conf.Source{settings}
	for _, settings.Address = range settings.Standby {
		all = append(all, settings)
	}
	return all
}
