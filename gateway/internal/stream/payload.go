package stream

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"runtime"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
)

// PayloadSize returns the size of the object that a message's data stands for.
func PayloadSize(data []byte) int {
	var p pointer
	_ = json.Unmarshal(data, &p) // the writer made it
	return p.Object.Size
}

// readObject is GetBytes without a buffer that doubles as it fills.
func readObject(ctx context.Context, objects jetstream.ObjectStore, info *jetstream.ObjectInfo) ([]byte, error) {
	object, err := objects.Get(ctx, info.Name)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	data := bytes.NewBuffer(make([]byte, 0, info.Size+bytes.MinRead))
	_, err = data.ReadFrom(&collecting{Reader: object})
	return data.Bytes(), err
}

// collecting runs the collector as a large payload passes. Beside it, NATS's spent chunks would grow to half its size.
type collecting struct {
	io.Reader
	passed int
}

func (c *collecting) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if c.passed += n; c.passed >= change.LargeRow {
		c.passed = 0
		runtime.GC()
	}
	return n, err
}
