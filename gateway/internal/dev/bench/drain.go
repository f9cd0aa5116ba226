package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

type result struct {
	elapsed, restart time.Duration
	peakBytes        int64
}

// drain runs a fresh gateway on the backlog, checks that every row arrived, and restarts it.
func drain(ctx context.Context, binary string, w workload) (r result, err error) {
	b := w.backlog
	start, lastText := fmt.Sprintf("{file: %s, offset: 4}", b.file), fmt.Sprintf(`{"id":%d,`, b.rows)
	if w.snapshot {
		start, lastText = "snapshot", `"phase":"end"`
	}
	// Like the baseline, it reads without TLS.
	g, err := newGateway(binary, fmt.Sprintf("source: {url: '%s', tls: {mode: disabled}, start: %s}\n%s\n", b.db.URL(), start, w.settings))
	if err != nil {
		return r, err
	}
	defer os.RemoveAll(g.dir)
	if err := g.start(ctx); err != nil {
		return r, err
	}
	r.elapsed, err = timeDrain(ctx, g.nats, b, lastText)
	r.peakBytes = g.stop()
	if err != nil {
		return r, err
	}
	began := time.Now()
	if err := g.start(ctx); err != nil {
		return r, err
	}
	r.restart = time.Since(began)
	defer g.stop()
	return r, countRows(ctx, g.nats, b)
}

func openStream(ctx context.Context, address string) (jetstream.Stream, func(), error) {
	nc, err := nats.Connect(address)
	if err != nil {
		return nil, nil, err
	}
	js, _ := jetstream.New(nc) // only options can make it fail
	stream, err := js.Stream(ctx, "SLUICE_bench")
	if err != nil {
		nc.Close()
	}
	return stream, nc.Close, err
}

// timeDrain takes the time from the stream itself: from the first checkpoint, which is stored before
// the binlog is requested, to the message that holds the last row.
func timeDrain(ctx context.Context, address string, b *backlog, lastText string) (time.Duration, error) {
	stream, closeConn, err := openStream(ctx, address)
	if err != nil {
		return 0, err
	}
	defer closeConn()
	first, err := stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject("_sluice.bench.log.checkpoint"))
	if err != nil {
		return 0, err
	}
	var last *jetstream.RawStreamMsg
	if err := await(ctx, "the last row", 250*time.Millisecond, func() bool {
		last, err = stream.GetLastMsgForSubject(ctx, "cdc.bench.bench."+b.table())
		return err == nil && bytes.Contains(last.Data, []byte(lastText))
	}); err != nil {
		return 0, err
	}
	return last.Time.Sub(first.Time), nil
}

func countRows(ctx context.Context, address string, b *backlog) error {
	stream, closeConn, err := openStream(ctx, address)
	if err != nil {
		return err
	}
	defer closeConn()
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{FilterSubjects: []string{"cdc.bench.bench." + b.table()}})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(8 << 20))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for rows := 0; rows < b.rows; {
		msg, err := messages.Next(jetstream.NextMaxWait(time.Minute))
		if err != nil {
			return fmt.Errorf("after %d of %d rows: %w", rows, b.rows, err)
		}
		for _, row := range bytes.Split(msg.Data(), []byte(`{"after":{"id":`))[1:] {
			rows++
			if !bytes.HasPrefix(row, fmt.Appendf(nil, "%d,", rows)) {
				return fmt.Errorf("row %d is missing, repeated or out of order", rows)
			}
		}
	}
	return nil
}
