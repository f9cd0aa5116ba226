package server

import (
	"github.com/sluice-cdc/sluice/gateway/internal/admin/metrics"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
)

func (s *supervisor) collector() *metrics.Collector {
	return &metrics.Collector{Gateway: s.gateway.ID, NATS: s.gateway.JetStream.Conn(), Statuses: func() (statuses []status.Instance) {
		instances, _ := s.all()
		for _, i := range instances {
			statuses = append(statuses, i.Status())
		}
		return statuses
	}}
}
