package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

const (
	commitInterval = time.Millisecond
	commitsPerRun  = 4000
)

// measureLatency follows the same commits with go-mysql and with a JetStream consumer.
func measureLatency(ctx context.Context, db *mysqld.Server, runs int) (string, error) {
	if err := db.RunScript("CREATE DATABASE live; CREATE TABLE live.t " + plainTable); err != nil {
		return "", err
	}
	g, err := startLive(ctx, db)
	if err != nil {
		return "", err
	}
	defer g.remove()
	l := &latencies{began: time.Now(), sent: make([]atomic.Int64, runs*commitsPerRun)}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	listening := make(chan struct{}, 2)
	group.Go(func() error { return l.followBinlog(ctx, db, listening) })
	group.Go(func() error { return l.followStream(ctx, g, listening) })
	group.Go(func() error { return l.commit(ctx, db, listening) })
	if err := group.Wait(); err != nil {
		return "", err
	}
	var bare, whole, extra series
	for run := range runs {
		b, w := p99(l.bare[run*commitsPerRun:][:commitsPerRun]), p99(l.whole[run*commitsPerRun:][:commitsPerRun])
		bare, whole, extra = append(bare, b), append(whole, w), append(extra, w-b)
	}
	return fmt.Sprintf("Commit to subscriber at %.0f transactions a second, p99: %.2f ms, and %.2f ms to a bare reader; %s ms more, target 2",
		float64(len(l.sent))/l.writing.Seconds(), whole.median(), bare.median(), extra), nil
}

// latencies run from just before a row's INSERT is sent.
type latencies struct {
	began       time.Time
	sent        []atomic.Int64
	writing     time.Duration
	bare, whole []time.Duration
}

func (l *latencies) since(id int) time.Duration {
	return time.Since(l.began) - time.Duration(l.sent[id].Load())
}

func (l *latencies) commit(ctx context.Context, db *mysqld.Server, listening chan struct{}) error {
	for range cap(listening) {
		select {
		case <-listening:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	began := time.Now()
	for id := range l.sent {
		time.Sleep(time.Until(began.Add(time.Duration(id) * commitInterval)))
		l.sent[id].Store(int64(time.Since(l.began)))
		if _, err := db.DB().ExecContext(ctx, fmt.Sprintf("INSERT live.t VALUES (%d, 1, REPEAT('c', 119), REPEAT('p', 59))", id)); err != nil {
			return err
		}
	}
	l.writing = time.Since(began)
	return nil
}

func (l *latencies) followBinlog(ctx context.Context, db *mysqld.Server, listening chan<- struct{}) error {
	var from mysql.Position
	var ignored any
	if err := db.DB().QueryRowContext(ctx, "SHOW BINARY LOG STATUS").Scan(&from.Name, &from.Pos, &ignored, &ignored, &ignored); err != nil {
		return err
	}
	replica := newReplica(db, nil)
	defer replica.Close()
	events, err := replica.StartSync(from)
	listening <- struct{}{}
	for err == nil && len(l.bare) < len(l.sent) {
		var e *replication.BinlogEvent
		if e, err = events.GetEvent(ctx); err == nil && e.Header.EventType == replication.XID_EVENT {
			l.bare = append(l.bare, l.since(len(l.bare)))
		}
	}
	return err
}

func (l *latencies) followStream(ctx context.Context, g *gateway, listening chan<- struct{}) error {
	js, stream, err := g.connect(ctx)
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{FilterSubjects: []string{"cdc.bench.live.t"}})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	listening <- struct{}{}
	for len(l.whole) < len(l.sent) {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		for id := range ids(msg.Data()) {
			if string(id) != strconv.Itoa(len(l.whole)) {
				return fmt.Errorf("row %s came in place of row %d", id, len(l.whole))
			}
			l.whole = append(l.whole, l.since(len(l.whole)))
		}
	}
	return nil
}

// p99 is in milliseconds.
func p99(delays []time.Duration) float64 {
	return slices.Sorted(slices.Values(delays))[len(delays)*99/100].Seconds() * 1000
}
