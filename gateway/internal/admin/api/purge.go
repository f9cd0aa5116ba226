package api

import (
	"context"

	"github.com/sluice-cdc/sluice/gateway/internal/instance"
)

func (s *Server) purge(ctx context.Context, c *call, request instance.PurgeRequest) (any, error) {
	if err := request.Check(); err != nil {
		return nil, fail(Invalid, "%v", err)
	}
	purged, err := instance.PurgeCommand.Call(ctx, s.nc, c.name, request)
	c.note("messages", purged.Messages)
	return purged, err
}
