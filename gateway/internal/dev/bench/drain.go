package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// drain is a fresh gateway working through a backlog.
type drain struct {
	// settings are the lines of the instance's file besides its source.
	settings string
	// tls is the source's tls.mode.
	tls string
	// holds is text that the first message of rows must have, to show that the plugins did their work.
	holds string
	// nodes is the size of an external NATS cluster. With none, NATS is embedded.
	nodes int
	// snapshot reads the backlog's table and not its binlog.
	snapshot bool
	// uncaptured says that the settings leave the backlog's rows out.
	uncaptured bool
	// indexed says that the backlog's foreign keys must be followed by the time its last row is stored.
	indexed bool
	// consume, if set, takes the rows as they come, and the time runs until it has them all.
	consume func(context.Context, *gateway, *backlog) (finished time.Time, err error)
}

func (d drain) as(name string) contender { return contender{name, d.run} }

func (d drain) run(ctx context.Context, b *backlog) (s sample, err error) {
	var servers *natsServers
	if d.nodes > 0 {
		if servers, err = startNATS(d.nodes); err != nil {
			return s, err
		}
		defer servers.stop()
	}
	g, err := newGateway(servers)
	if err != nil {
		return s, err
	}
	defer g.remove()
	g.tls = d.tls
	start := fmt.Sprintf("{file: %s, offset: 4}", b.file)
	if d.snapshot {
		start = "snapshot"
	}
	if err := g.define("bench", b.db, start, d.settings); err != nil {
		return s, err
	}
	if err := g.start(ctx); err != nil {
		return s, err
	}
	starting, _ := g.usage()
	if s.elapsed, err = d.time(ctx, g, b); err != nil {
		return s, err
	}
	s.cpu, s.peakBytes = g.usage()
	s.cpu -= starting
	if d.indexed && !g.followsKeys() {
		return s, errors.New("the rows were stored, but not indexed")
	}
	g.stop()
	began := time.Now()
	if err := g.start(ctx); err != nil {
		return s, err
	}
	s.restart = time.Since(began)
	if d.consume == nil && !d.uncaptured {
		_, err = consumeJSON(ctx, g, b)
	}
	return s, err
}

// time runs from the first checkpoint, which is stored before the binlog is requested, to the storing of the last row.
func (d drain) time(ctx context.Context, g *gateway, b *backlog) (time.Duration, error) {
	js, stream, err := g.connect(ctx, g.asAdministrator())
	if err != nil {
		return 0, err
	}
	defer js.Conn().Close()
	first, err := stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject("_sluice.bench.log.checkpoint"))
	if err != nil {
		return 0, err
	}
	if replicas := stream.CachedInfo().Config.Replicas; replicas != max(1, d.nodes) {
		return 0, fmt.Errorf("the stream has %d replicas", replicas)
	}
	if d.consume != nil {
		finished, err := d.consume(ctx, g, b)
		return finished.Sub(first.Time), err
	}
	prefix := "cdc.bench." + b.name
	subjects, text := []string{prefix + ".done", prefix + ".done.*"}, `"rows"`
	if d.snapshot {
		subjects, text = []string{prefix + ".t"}, `"phase":"end"`
	}
	var finished time.Time
	err = g.await(ctx, "the last row", 250*time.Millisecond, func() bool {
		for _, subject := range subjects {
			if last, err := stream.GetLastMsgForSubject(ctx, subject); err == nil && bytes.Contains(last.Data, []byte(text)) {
				finished = last.Time
			}
		}
		return !finished.IsZero()
	})
	if err == nil && d.holds != "" {
		var rows *jetstream.RawStreamMsg
		if rows, err = stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject("cdc.bench.>")); err == nil && !bytes.Contains(rows.Data, []byte(d.holds)) {
			err = fmt.Errorf("the rows lack %s", d.holds)
		}
	}
	return finished.Sub(first.Time), err
}
