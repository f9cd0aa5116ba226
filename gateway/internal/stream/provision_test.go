package stream

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

func TestDefaultLimitFitsASmallExternalServer(t *testing.T) {
	t.Parallel()
	s := gateway.StartNATS(t, &server.Options{})
	limits := server.JetStreamAccountLimits{MaxStore: 2 << 30, MaxStreams: -1, MaxConsumers: -1}
	if err := s.GlobalAccount().UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{"": limits}); err != nil {
		t.Fatal(err)
	}
	js := gateway.Connect(t, s.Addr().String())
	limitOf := func(instance string, isDefault bool) (conf.Size, error) {
		settings := Settings{Prefixes: []string{"cdc." + instance}, Limits: conf.Stream{MaxBytes: 10 << 30, MaxBytesIsDefault: isDefault}}
		_, err := provision(t.Context(), js, instance, 1, &settings)
		return settings.Limits.MaxBytes, err
	}
	for range 2 { // as after a restart
		for _, want := range []struct {
			instance string
			limit    conf.Size
		}{{"first", 1280 << 20}, {"second", 640 << 20}} {
			if limit, err := limitOf(want.instance, true); err != nil || limit != want.limit {
				t.Errorf("%s has the limit %d, not %d: %v", want.instance, limit, want.limit, err)
			}
		}
	}
	if _, err := limitOf("chosen", false); !fault.IsHalt(err) {
		t.Errorf("a limit that was set, and does not fit: %v", err)
	}
}
