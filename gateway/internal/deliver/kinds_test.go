package deliver

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/conf"
	. "github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/broker"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

// The gate knows Sluice's own consumers by their names, so it must learn of each new kind.
func TestAConsumersLoginCannotRemoveThePositionOfAnyKind(t *testing.T) {
	dir := t.TempDir()
	server, err := broker.Serve(conf.NATS{Listen: "127.0.0.1:0", AdminTokenFile: filepath.Join(dir, "token")}, filepath.Join(dir, "nats"), Log(t))
	Must(t, err)
	t.Cleanup(server.Close)
	js := gateway.Connect(t, server.Address())
	for kind := range kinds {
		err := js.DeleteConsumer(t.Context(), stream.Name("shop"), bookmarkName(kind, "cdc.shop"))
		if err == nil || !strings.Contains(err.Error(), "Sluice's own") {
			t.Errorf("%s: got %v; add the kind to ownReader in nats/gate", kind, err)
		}
	}
}
