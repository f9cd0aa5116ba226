package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// contender works through a backlog once.
type contender struct {
	name string
	run  func(context.Context, *backlog) (sample, error)
}

// sample is one run. Only a gateway's has more than the time.
type sample struct {
	elapsed, cpu, restart time.Duration
	peakBytes             int64
}

var (
	baseline = contender{"baseline", func(ctx context.Context, b *backlog) (sample, error) { return readBinlog(ctx, b, nil) }}

	receiving = contender{"receiving only", func(ctx context.Context, b *backlog) (sample, error) {
		return readBinlog(ctx, b, func(*replication.RowsEvent, []byte) error { return nil })
	}}
	bareSelect     = contender{"SELECT", selectAll}
	jetStreamAlone = contender{"JetStream alone", publishAlone}
)

type rowsDecoder func(*replication.RowsEvent, []byte) error

func newReplica(db *mysqld.Server, decode rowsDecoder) *replication.BinlogSyncer {
	return replication.NewBinlogSyncer(replication.BinlogSyncerConfig{
		ServerID: 77, Host: "127.0.0.1", Port: uint16(db.Port), User: mysqld.User, Password: mysqld.Password,
		Logger: slog.New(slog.DiscardHandler), RowsEventDecodeFunc: decode,
	})
}

// readBinlog times go-mysql receiving the backlog. With a nil decode it decodes the rows too.
func readBinlog(ctx context.Context, b *backlog, decode rowsDecoder) (sample, error) {
	replica := newReplica(b.db, decode)
	defer replica.Close()
	began, images := time.Now(), 0
	events, err := replica.StartSync(mysql.Position{Name: b.file, Pos: 4})
	for err == nil {
		var e *replication.BinlogEvent
		if e, err = events.GetEvent(ctx); err != nil {
			break
		}
		switch event := e.Event.(type) {
		case *replication.RowsEvent:
			images += len(event.Rows)
		case *replication.TableMapEvent:
			if string(event.Table) != "done" {
				continue
			}
			if decode == nil && images < b.rows {
				err = fmt.Errorf("go-mysql decoded %d of %d rows", images, b.rows)
			}
			return sample{elapsed: time.Since(began)}, err
		}
	}
	return sample{}, err
}

// selectAll times go-mysql streaming the backlog's table in one query.
func selectAll(ctx context.Context, b *backlog) (sample, error) {
	conn, err := client.ConnectWithContext(ctx, b.db.Addr, mysqld.User, mysqld.Password, b.name, time.Minute)
	if err != nil {
		return sample{}, err
	}
	defer conn.Close()
	began, rows := time.Now(), 0
	err = conn.ExecuteSelectStreaming("SELECT * FROM t", new(mysql.Result), func([]mysql.FieldValue) error {
		rows++
		return nil
	}, nil)
	if err == nil && rows != b.rows {
		err = fmt.Errorf("SELECT gave %d of %d rows", rows, b.rows)
	}
	return sample{elapsed: time.Since(began)}, err
}

// publishAlone times fast ingest into an embedded server: a message for each row, with no headers.
func publishAlone(ctx context.Context, b *backlog) (sample, error) {
	const messageBytes = 560 // about that of a document with one row
	servers, err := startNATS(1)
	if err != nil {
		return sample{}, err
	}
	defer servers.stop()
	nc, err := nats.Connect("", nats.InProcessServer(servers.nodes[0]))
	if err != nil {
		return sample{}, err
	}
	defer nc.Close()
	js, _ := jetstream.New(nc) // only options can make it fail
	_, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: "alone", AllowBatchPublish: true})
	publisher, unopened := jetstreamext.NewFastPublisher(js, jetstreamext.FastPublishFlowControl{Flow: 1000, MaxOutstandingAcks: 3, AckTimeout: time.Minute})
	err = errors.Join(err, unopened)
	began, payload := time.Now(), make([]byte, messageBytes)
	for sent := 1; sent < b.rows && err == nil; sent++ {
		_, err = publisher.Add("alone", payload)
	}
	if err != nil {
		return sample{}, err
	}
	ack, err := publisher.Commit(ctx, "alone", payload)
	if err == nil && ack.Sequence != uint64(b.rows) {
		err = fmt.Errorf("JetStream took %d of %d messages", ack.Sequence, b.rows)
	}
	return sample{elapsed: time.Since(began)}, err
}
