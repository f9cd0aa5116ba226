package sinks

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/mirror"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/targets"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
)

// slowCopy makes a copy of the accounts last longer than a test waits, so that a fault can strike in its middle.
const slowCopy = "snapshot: {chunk_rows: 1, rows_per_second: 1}"

func (l *ledger) awaitMiddleOfCopy() {
	l.t.Helper()
	l.awaitStatus("copy", "the middle of a copy", func(s mirror.Status) bool {
		return s.Copy != nil && s.Copy.Table.Table == "account" && s.Copy.Rows > 0 && s.Copy.Rows < accounts
	})
}

func survivesKills(r *rig) {
	l := r.newLedger()
	l.start()
	r.begin(r.sink(), slowCopy)
	l.awaitMiddleOfCopy()
	r.Kill()
	// One of these rows has been copied, and the other has not.
	r.exec(fmt.Sprintf("UPDATE account SET note = 'while down' WHERE id IN (1, %d)", accounts))
	r.begin(r.sink(), "snapshot: {chunk_rows: 30}")
	l.awaitWhole()
	for range 3 {
		r.Kill()
		r.Start()
		l.awaitFlow()
	}
	l.finish()
}

func survivesFailoverAndAFrozenLeader(r *rig) {
	broker, network := gateway.StartNATS(r.t, &server.Options{}), r.newLink(0)
	var pair [2]*gateway.Gateway
	for i := range pair {
		pair[i] = gateway.New(r.t, "nats: {url: '"+broker.ClientURL()+"'}")
		pair[i].Instance(r.name, r.definition("sinks: {copy: {"+network.settings+"}}")...)
		pair[i].StartReady()
	}
	// roles waits for a leader and a standby. The rig then asks the standby, which outlives the fault.
	roles := func() (leader *gateway.Gateway) {
		r.await("a leader and a standby", func() error {
			for i, g := range pair {
				_, own := g.Get("/readyz/" + r.name)
				if _, other := pair[1-i].Get("/readyz/" + r.name); strings.Contains(own, "streaming") && strings.Contains(other, "standby") {
					leader, r.Gateway = g, pair[1-i]
					return nil
				}
			}
			return errors.New("there is none")
		})
		return leader
	}
	leader := roles()
	l := r.startLedger()
	leader.Kill()
	l.awaitFlow()
	leader.Start()
	leader = roles()
	l.awaitFlow()

	// The leader freezes with a write on its way, which arrives after the next leader has changed the same rows.
	late := r.setTrap(network, "late-write")
	r.exec(fmt.Sprintf(`BEGIN; UPDATE account SET counter = 1, note = 'late-write' WHERE id = %d;
		INSERT account VALUES (500, 1, 0, 'late-write'); COMMIT`, accounts))
	r.await("the write to be on its way", func() error {
		if !late.sprung.Load() {
			return errors.New("no request to the target has its text")
		}
		return nil
	})
	check(r.t, leader.Process().Signal(syscall.SIGSTOP))
	l.awaitFlow()
	r.exec(fmt.Sprintf("BEGIN; UPDATE account SET counter = 2, note = NULL WHERE id = %d; DELETE FROM account WHERE id = 500; COMMIT", accounts))
	l.awaitFlow()
	l.awaitFlow()
	late.release()
	gateway.Eventually(r.t, "the target to answer the late write", late.answered.Load)
	check(r.t, leader.Process().Signal(syscall.SIGCONT))
	roles()
	l.finish()
}

// The reader fails if an account is ever missing. The target is so far away that new changes always wait when a write ends.
func staysReadableWhileCopied(r *rig) {
	r.begin("sinks: {copy: {"+r.newLink(writeInterval).settings+"}}", "snapshot: {chunk_rows: 80}")
	l := r.startLedger()
	before := r.awaitFollowing()
	r.command("sink", "recopy", "copy")
	r.awaitStatus("copy", "another copy", func(s mirror.Status) bool {
		return s.Counters.Copied >= before.Counters.Copied+accounts-busyAccounts && s.State == mirror.Following
	})
	// The second of these makes some kinds build the table anew.
	for _, change := range []string{"ADD extra INT DEFAULT 7", "MODIFY extra VARCHAR(9) DEFAULT '7'"} {
		r.exec("ALTER TABLE account " + change)
		l.awaitFlow()
		l.stopWrites()
		r.awaitEqual(change)
		l.resumeWrites()
	}
	l.finish()
}

func refillsAnEmptiedTable(r *rig) {
	r.refill(func(target targets.Server) error { return target.Empty(r.t.Context(), r.table("account")) })
}

func refillsAWipedTarget(r *rig) {
	r.refill(func(target targets.Server) error { return target.Wipe(r.t.Context()) })
}

func (r *rig) refill(damage func(targets.Server) error) {
	r.begin(r.sink())
	l := r.startLedger()
	l.locked(func() {
		l.partial = true
		check(r.t, damage(r.target))
	})
	l.awaitWhole()
	l.finish()
}

func survivesARestartOfTheTarget(r *rig) {
	r.begin(r.sink())
	l := r.startLedger()
	// A target may show a write before it is durable. So the reader rests from a point that two later writes have followed.
	l.locked(func() {
		for range 2 {
			want := l.committed.Load() + 2
			r.await("a later write", func() error {
				rows, err := r.target.Rows(r.t.Context(), l.account)
				if !slices.ContainsFunc(rows, func(row targets.Row) bool { return number(row, "counter") >= want }) {
					err = errors.Join(err, errors.New("it is not there"))
				}
				return err
			})
		}
		r.target.Kill()
		defer func() { check(r.t, r.target.Restart()) }()
		r.awaitStatus("copy", "the sink to notice", func(s mirror.Status) bool { return s.State == mirror.Retrying && s.Counters.Errors > 0 })
	})
	l.finish()
}

func failsAlone(r *rig) {
	const streamBytes = 1 << 20
	network := r.newLink(0)
	r.provide("page")
	r.exec("CREATE TABLE page (id INT PRIMARY KEY, body TEXT); INSERT page SELECT i, 'first' FROM " + numbers(100))
	r.begin(fmt.Sprintf("stream: {max_bytes: %d}", streamBytes), "sinks:",
		"  copy: {url: '"+r.target.URL()+`', tables: {exclude: ['down\.page']}}`,
		"  away: {"+network.settings+`, tables: {include: ['down\.page']}}`)
	l := r.startLedger()

	network.setCut(true)
	r.exec("DELETE FROM page WHERE id > 90; UPDATE page SET id = 200 WHERE id = 90")
	r.awaitStatus("away", "the sink to be down", func(s mirror.Status) bool { return s.State == mirror.Retrying && s.Reason != "" })
	for round := range 12 { // each is a quarter of the stream
		r.exec(fmt.Sprintf("UPDATE page SET body = REPEAT('%x', %d) WHERE id <= 50", round, streamBytes/4/100))
		l.awaitFlow()
	}
	r.await("the stream to be trimmed", func() error {
		if s, err := r.instance(); err != nil || s.State != status.Streaming || s.Stream == nil || s.Stream.TrimmedSince.IsZero() {
			return errors.Join(err, fmt.Errorf("the instance is %v, and its stream %+v", s.State, s.Stream))
		}
		return nil
	})
	r.awaitStatus("away", "the sink to show its lag", func(s mirror.Status) bool { return s.State == mirror.Retrying && s.LagSeconds > 0 })
	network.setCut(false)
	l.finish()
}
