package e2e

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/sqlgen"
)

func TestChangesMadeWhileDownFoldToWhatSelectReturns(t *testing.T) {
	eachGTIDMode(t, func(t *testing.T, db *mysqld.Server) {
		g := gateway.New(t)
		g.Instance("shop", "source: {url: '"+db.URL()+"'}")
		g.StartReady()
		random, err := sqlgen.New(t.Context(), db.DB(), sqlgen.Options{Seed: 7, Everyday: true, DDLPercent: 15})
		requireNoError(t, err)
		defer random.Close()
		for _, end := range []func(){g.Stop, g.Kill, g.Kill} {
			end()
			requireNoError(t, random.Run(t.Context(), 80))
			g.StartReady()
		}
		if folded := requireFolds(t, gateway.Connect(t, g.NATS), db, "shop"); folded.Changes < 100 {
			t.Errorf("only %d rows changed", folded.Changes)
		}
	})
}

// Each of the two modes takes half of the fifty kills.
func TestKillsUnderLoadLeaveEveryRowOnceAndInOrder(t *testing.T) {
	eachGTIDMode(t, func(t *testing.T, db *mysqld.Server) {
		l, g, random := newLedger(t, db, "shop"), gateway.New(t), rand.New(rand.NewPCG(1, 2))
		shareCompiled(t, g)
		l.published = "***"
		l.configure(g, l.url(), "plugins: [{use: mask, with: {columns: {'shop.entry.note': redact}}}]",
			"outputs: [{rows_per_message: 1}, {prefix: bulk.shop, rows_per_message: 70}]")
		g.StartReady()
		js := gateway.Connect(t, g.NATS)
		for range scaled(15, 25) {
			stored := max(l.storedMessages(js, "cdc.shop"), 0)
			sizes := slices.Repeat([]int{1, 3, 1, 100}, 3)
			if l.rows-stored < 3000 {
				sizes = append(sizes, 12000)
			}
			written := make(chan error, 1)
			go func(sql string) {
				_, err := db.DB().Exec(sql)
				written <- err
			}(l.statements(sizes...))
			l.awaitMessages(js, stored+random.IntN(1000))
			g.Kill()
			js.Conn().Close()
			requireNoError(t, <-written)
			g.Start()
			js = gateway.Connect(t, g.NATS)
		}
		l.requireFrom(js, 1, "bulk.shop")
		cut := cutTransactions(t, g.Admin())
		if t.Logf("%d kills fell inside a transaction", cut); cut == 0 {
			t.Error("so the test shows little")
		}
	})
}

// cutTransactions counts the restarts that found a transaction stored in part.
func cutTransactions(t *testing.T, js jetstream.JetStream) (count int) {
	s, err := js.Stream(t.Context(), "SLUICE_shop")
	requireNoError(t, err)
	for next := uint64(2); ; {
		fence, err := s.GetMsg(t.Context(), next, jetstream.WithGetMsgSubject("_sluice.shop.log.fence"))
		if err != nil {
			return count
		}
		next = fence.Sequence + 1
		if after, err := s.GetMsg(t.Context(), next); err == nil && strings.Contains(string(after.Data), `"cuts"`) {
			count++
		}
	}
}

func TestCuttingTheTailOffTheStreamLosesNothing(t *testing.T) {
	t.Parallel()
	l, g := newLedger(t, mysqld.New(t, mysqld.Options{}), "shop"), gateway.New(t)
	l.replay = "recovery"
	l.configure(g, l.url(), rowByRow)
	g.StartReady()
	blocks := func() []string {
		files, err := filepath.Glob(filepath.Join(g.Dir, "data/nats/jetstream/$G/streams/SLUICE_shop/msgs/*.blk"))
		requireNoError(t, err)
		return files
	}
	for i, lostPercent := range []int64{1, 10, 60, 30} {
		l.write(1, 400, 1, 1)
		l.awaitMessages(gateway.Connect(t, g.NATS), l.rows)
		[]func(){g.Stop, g.Kill}[i%2]()
		// The server begins a new block after a loss, so the last round opens a gap in the middle.
		block := slices.Max(blocks())
		if i == 3 {
			block = slices.Min(blocks())
		}
		info, err := os.Stat(block)
		requireNoError(t, err)
		requireNoError(t, os.Truncate(block, info.Size()*(100-lostPercent)/100))
		g.StartReady()
	}
	l.requireFrom(gateway.Connect(t, g.NATS), 1)

	g.Stop()
	for _, block := range blocks() {
		requireNoError(t, os.Truncate(block, 0))
	}
	g.Start()
	g.WaitLog("once held messages and has lost its cursor")
}
