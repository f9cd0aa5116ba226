package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/fold"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

const writeInterval = 150 * time.Millisecond

// workload numbers the rows of shop.entry in commit order, and meanwhile changes the rows and columns of shop.item.
type workload struct {
	t    *testing.T
	stop func()

	// mu is held for each transaction, and while the primary changes.
	mu     sync.Mutex
	db     *mysqld.Server
	random *rand.Rand
	rows   int
	wide   bool
}

type entries struct {
	Rows []struct{ After struct{ ID int } }
}

func startWorkload(t *testing.T, db *mysqld.Server, seed uint64) *workload {
	db.Exec(t, `CREATE DATABASE shop;
		CREATE TABLE shop.entry (id INT PRIMARY KEY, note VARCHAR(20) DEFAULT 'private', stars CHAR(3) DEFAULT '***', padding TEXT);
		CREATE TABLE shop.item (id INT PRIMARY KEY, sold INT)`)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	w := &workload{t: t, db: db, random: rand.New(rand.NewPCG(seed, 1)), stop: func() { cancel(); running.Wait() }}
	t.Cleanup(w.stop)
	running.Go(func() {
		for {
			select {
			case <-time.After(writeInterval):
				w.write(2)
			case <-ctx.Done():
				return
			}
		}
	})
	return w
}

// write commits so many entries, and returns the number of the last.
func (w *workload) write(count int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.commit(count, 0)
	return w.rows
}

func (w *workload) commit(count, padding int) {
	var values []string
	for range count {
		w.rows++
		values = append(values, fmt.Sprintf("(%d, REPEAT('x', %d))", w.rows, padding))
	}
	sql := fmt.Sprintf(`BEGIN; INSERT shop.item (id, sold) VALUES (%d, 0) ON DUPLICATE KEY UPDATE sold = sold + 1;
		INSERT shop.entry (id, padding) VALUES %s; DELETE FROM shop.item WHERE id = %d; COMMIT`, w.random.IntN(8), strings.Join(values, ","), w.random.IntN(24))
	if w.random.IntN(40) == 0 {
		if w.wide = !w.wide; w.wide {
			sql += fmt.Sprintf("; ALTER TABLE shop.item ADD shelf INT DEFAULT %d AFTER id, ALGORITHM = COPY", w.rows)
		} else {
			sql += "; ALTER TABLE shop.item DROP shelf, ALGORITHM = COPY"
		}
	}
	if _, err := w.db.DB().Exec(sql); err != nil {
		w.t.Errorf("the workload: %v", err)
	}
}

func (w *workload) writeBytes(size int) {
	const padding = 4 << 10
	w.mu.Lock()
	defer w.mu.Unlock()
	w.commit(size/padding, padding)
}

// verdict says how the stream differs from each change once and in order, folding to the source's tables.
func (r *rig) verdict() (changes int, err error) {
	r.load.stop()
	r.streamInfo()
	db, next := r.dbs[r.primary], 1
	tables := fold.New(r.t, db)
	tables.Expect = func(_, table string, row fold.Row) {
		if table == "entry" {
			row["note"] = fold.Text("***")
		}
	}
	judge := func(m gateway.Message) error {
		if reason := m.Header.Get("Sluice-Replay"); reason != "" {
			return errors.New("it is marked as a repeat: " + reason)
		}
		var e entries
		if m.Subject == "cdc.shop.shop.entry" {
			check(r.t, json.Unmarshal(m.Data, &e))
		}
		for _, row := range e.Rows {
			if row.After.ID != next {
				return fmt.Errorf("entry %d stands where %d should", row.After.ID, next)
			}
			next++
		}
		return tables.Apply(m.Data)
	}
	gateway.ConsumeAll(r.t, r.js, db, "shop", "cdc.shop", func(m gateway.Message) {
		if err == nil {
			if err = judge(m); err != nil {
				err = fmt.Errorf("message %d (%v): %w", m.Sequence, m.Header, err)
			}
		}
	})
	if err != nil {
		return tables.Changes, err
	}
	return tables.Changes, tables.Compare("shop")
}
