package history

import (
	"context"

	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
)

// Erase removes the histories of all of an instance's sources, and the shapes that it has published.
func Erase(ctx context.Context, s *store.Store, instance string) error {
	for _, kind := range []string{".schema.>", ".shape.>"} {
		keys, err := s.Keys(ctx, instance+kind)
		if err != nil {
			return err
		}
		for _, key := range keys {
			if err := s.Delete(ctx, key); err != nil {
				return err
			}
		}
	}
	return nil
}
