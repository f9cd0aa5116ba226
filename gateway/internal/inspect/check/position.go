package check

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/broker"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

const natsMustRun = "check again while NATS runs; the embedded one runs with the gateway"

// position checks how far back a source's binlog reaches, and that it holds all that is to be read.
func (t *trial) position(ctx context.Context, config *conf.Config, in *conf.Instance, name string, server Server) (findings []Finding) {
	src, err := source.Open(ctx, in.Sources[name])
	if err != nil {
		return []Finding{Failed(err)}
	}
	defer src.Close()
	if server.facts != nil {
		findings = made(oldestFile(ctx, src, server))
	}
	var cursors map[string]*cursor.Cursor
	if !t.Anew {
		if cursors, err = storedCursors(ctx, config, in.Name); err != nil {
			return append(findings, warning("the cursor was not checked: "+err.Error(), natsMustRun))
		}
	}
	found := cursorIn(ctx, src, in.Sources[name], cursors[name])
	if found.Level == OK {
		t.cursors[name] = cursors[name]
	}
	return append(findings, found)
}

// cursorIn checks that a source still holds the binlog from its cursor on, or before the first run from its start.
func cursorIn(ctx context.Context, src source.Source, settings conf.Source, c *cursor.Cursor) Finding {
	start := settings.Start
	var err error
	var moved bool
	if c != nil {
		moved, err = source.Moved(ctx, src, c.Position)
	}
	switch {
	case err != nil:
		return Failed(err)
	case c != nil && !moved && c.Position.Server != src.Info().Identity:
		return warning("the cursor was not checked: it is of server "+c.Position.Server+", and another answers", "")
	case c != nil:
		at, err := source.Rejoin(ctx, src, c.Position)
		if err == nil {
			if purged, _ := source.Purged(src, at); purged && settings.OnPurged == "skip" { // Verify reports a failure
				return warning("the binlog is purged at the cursor, "+at.String()+", so on_purged: skip will miss changes", "")
			}
			err = source.Verify(src, at)
		}
		if err != nil {
			return Failed(err)
		}
		return passed("the cursor, %s, is in the binlog", at)
	case start.At != "":
		return passed("the first run has start: %s", start.At)
	}
	at, err := source.Locate(ctx, src, start)
	if err != nil {
		wrong := Failed(fmt.Errorf("start: %w", err))
		wrong.InDefinition = fault.IsHalt(err)
		return wrong
	}
	return passed("the first run starts at %s", at)
}

// storedCursors returns none for an instance that has never run.
func storedCursors(ctx context.Context, config *conf.Config, instance string) (map[string]*cursor.Cursor, error) {
	js, err := connectIfUsed(ctx, config)
	if js == nil {
		return nil, err
	}
	defer js.Conn().Close()
	cursors, err := stream.Cursors(ctx, js, instance)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = nil
	}
	return cursors, err
}

// connectIfUsed returns nil, and no error, if NATS is embedded and has never run.
func connectIfUsed(ctx context.Context, config *conf.Config) (jetstream.JetStream, error) {
	if _, err := os.Stat(filepath.Join(config.DataDir, broker.Folder)); config.NATS.URL == "" && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return connect(ctx, config.NATS)
}

func connect(ctx context.Context, settings conf.NATS) (jetstream.JetStream, error) {
	nc, err := broker.Connect(ctx, settings)
	if err != nil {
		return nil, err
	}
	return broker.JetStream(nc, settings.Domain) // it fails only for an option
}
