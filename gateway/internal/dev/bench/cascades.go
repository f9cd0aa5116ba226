package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/cascade"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
)

const (
	parents      = 100_000
	childColumns = plainColumns + ", parent INT NOT NULL"
	childKey     = "FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE"
)

func parentTable() string {
	return fmt.Sprintf("CREATE TABLE parent (id INT PRIMARY KEY) %s SELECT i AS id FROM n", numbers(parents))
}

// childRows are the plain rows, each with the parent that an expression gives.
func childRows(parent string) string {
	return "INSERT t " + strings.Replace(plainRows, " FROM ", ", "+parent+" FROM ", 1)
}

var randomParent = fmt.Sprintf("1 + CRC32(MD5(done + i)) %% %d", parents)

// childBacklog creates its table in the backlog, so that each row is indexed from the binlog and none is read by SELECT.
func childBacklog(rows int) *backlog {
	return &backlog{name: "child", rows: rows, perTransaction: 100,
		setup: parentTable(), opening: "CREATE TABLE t (" + childColumns + ", " + childKey + ");", transaction: childRows(randomParent)}
}

// followsKeys reports whether the gateway has an index, and it is complete.
func (g *gateway) followsKeys() bool {
	var instance status.Instance
	if g.call(http.MethodGet, "", &instance) != nil || len(instance.Sources) == 0 {
		return false
	}
	s := instance.Sources[0].Cascades
	return s != nil && !slices.ContainsFunc(s.Keys, func(key cascade.Key) bool { return key.State != cascade.Followed })
}

// measureCascades indexes the rows that a child table already has, and then deletes the parent of every tenth.
func measureCascades(ctx context.Context, db *mysqld.Server, _ int) (string, error) {
	b := &backlog{name: "family", rows: 10 * *rows, perTransaction: 1000,
		setup:       parentTable() + "; INSERT parent VALUES (0); CREATE TABLE t (" + childColumns + ")",
		transaction: "SET sql_log_bin = 0; " + childRows("IF(i % 10, "+randomParent+", 0)")}
	if err := b.prepare(ctx, db); err != nil {
		return "", err
	}
	// The server fills the key's own index much faster in one go.
	if err := db.RunScript("USE family; SET foreign_key_checks = 0; ALTER TABLE t ADD " + childKey); err != nil {
		return "", err
	}
	g, err := newGateway(nil)
	if err != nil {
		return "", err
	}
	defer g.remove()
	if err := g.define("bench", db, "now", ""); err != nil {
		return "", err
	}
	indexing, err := g.timeRun(ctx, "the index", b.rows, g.followsKeys)
	if err != nil {
		return "", err
	}
	g.stop()
	size, err := folderBytes(filepath.Join(g.dir, "data", "cascades"))
	if err != nil {
		return "", err
	}
	report := fmt.Sprintf("cascades, indexing %s; %.1f bytes of disk a row", indexing, float64(size)/float64(b.rows))

	if err := db.RunScript("DELETE FROM family.parent WHERE id = 0"); err != nil {
		return report, err
	}
	deleting, err := g.timeRun(ctx, "the parent's delete", b.rows/10, func() bool { return g.holds(ctx, "cdc.bench.family.parent") })
	if err != nil {
		return report, err
	}
	return report + "\ncascades, one delete of " + deleting, requireEveryTenth(ctx, g, b.rows)
}

// timeRun starts the gateway, and describes its rate and memory until a condition holds.
func (g *gateway) timeRun(ctx context.Context, what string, rows int, finished func() bool) (string, error) {
	began := time.Now()
	if err := g.start(ctx); err != nil {
		return "", err
	}
	err := g.await(ctx, what, 50*time.Millisecond, finished)
	_, peak := g.usage()
	return fmt.Sprintf("%d rows: %.0f rows/s; peak %d MB, target 256", rows, float64(rows)/time.Since(began).Seconds(), peak/1e6), err
}

func (g *gateway) holds(ctx context.Context, subject string) bool {
	js, stream, err := g.connect(ctx, g.asAdministrator())
	if err != nil {
		return false
	}
	defer js.Conn().Close()
	_, err = stream.GetLastMsgForSubject(ctx, subject)
	return err == nil
}

// requireEveryTenth checks that the stream has a delete of every tenth row, once.
func requireEveryTenth(ctx context.Context, g *gateway, rows int) error {
	js, stream, err := g.connect(ctx)
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{FilterSubjects: []string{"cdc.bench.>"}})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(8 << 20))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for deleted := map[int]bool{}; len(deleted) < rows/10; {
		msg, err := messages.Next(jetstream.NextMaxWait(time.Minute))
		if err != nil {
			return err
		}
		var m struct {
			Op, Table string
			Rows      []struct{ Before struct{ ID int } }
		}
		if err := json.Unmarshal(msg.Data(), &m); err != nil || m.Op != "delete" || m.Table != "t" {
			return errors.Join(fmt.Errorf("after %d of the deletes came %.200s", len(deleted), msg.Data()), err)
		}
		for _, row := range m.Rows {
			if id := row.Before.ID; id%10 != 0 || deleted[id] {
				return fmt.Errorf("row %d is deleted wrongly or twice", id)
			}
			deleted[row.Before.ID] = true
		}
	}
	return nil
}

func folderBytes(folder string) (size int64, err error) {
	err = filepath.Walk(folder, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return err
	})
	return size, err
}
