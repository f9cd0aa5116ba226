package instance

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/deadletter"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/history"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/reader"
)

func (g *Gateway) highWaterFile(name string) string { return filepath.Join(g.DataDir, "streams", name) }

func (g *Gateway) cascadeDir(name string) string { return filepath.Join(g.DataDir, "cascades", name) }

// EraseLocal removes what this gateway's data directory holds of an instance that it does not run.
func (g *Gateway) EraseLocal(name string) error {
	return errors.Join(os.RemoveAll(g.highWaterFile(name)), os.RemoveAll(g.cascadeDir(name)))
}

// Erase removes the stream and the schema history of an instance that no gateway runs, so that the next of its name begins anew.
// The lease stays, since its epoch must grow. So do the sinks' records, by which a sink knows its own rows and copies again.
func (g *Gateway) Erase(ctx context.Context, name string) error {
	if err := history.Erase(ctx, g.Store, name); err != nil {
		return err
	}
	if err := reader.Forget(ctx, g.JetStream, name, "*"); err != nil {
		return err
	}
	// The instance's own stream goes last, so that an interrupted erasure is offered again.
	for _, s := range []string{"OBJ_" + stream.RowsBucket(name), "OBJ_" + deadletter.ArchiveBucket(name), stream.Name(name)} {
		if err := g.JetStream.DeleteStream(ctx, s); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
	}
	return nil
}
