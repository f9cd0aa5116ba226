package store

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

func TestAccountLimitsAreExplained(t *testing.T) {
	for advice, limits := range map[string]server.JetStreamAccountLimits{
		"max_bytes_required": {MaxStore: -1, MaxStreams: -1, MaxBytesRequired: true},
		"max_streams":        {MaxStore: -1, MaxStreams: 1},
	} {
		s := gateway.StartNATS(t, &server.Options{})
		if err := s.GlobalAccount().UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{"": limits}); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(t.Context(), gateway.Connect(t, s.Addr().String()), 1); !fault.IsHalt(err) || !strings.Contains(err.Error(), advice) {
			t.Errorf("want a halt that names %s, got %v", advice, err)
		}
	}
}

// A replicated bucket refuses a racing update with another code than a single server does.
func TestRacingPushesToAClusterAllCount(t *testing.T) {
	const pushes = 12
	s, err := Open(t.Context(), gateway.Connect(t, gateway.StartCluster(t)[0].Addr().String()), 3)
	if err != nil {
		t.Fatal(err)
	}
	var pushing sync.WaitGroup
	for i := range pushes {
		pushing.Go(func() {
			if err := s.PushPlugin(t.Context(), "mask", fmt.Append(nil, i), func(_, _ string) error { return nil }); err != nil {
				t.Error(err)
			}
		})
	}
	pushing.Wait()
	if p, err := s.Plugin(t.Context(), "mask"); err != nil || len(p.Versions) != pushes {
		t.Errorf("%d versions, %v", len(p.Versions), err)
	}
}
