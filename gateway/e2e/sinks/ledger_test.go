package sinks

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/targets"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

const (
	// The first busyAccounts of the accounts are written all the time, and the others rest.
	accounts, busyAccounts = 200, 10
	openingBalance         = 1000
	// A ticket is a row of account with no balance. It has the id firstTicket + n, and is deleted ticketLife transactions later.
	firstTicket, ticketLife = 1000, 20
	writeInterval           = 15 * time.Millisecond
)

// ledger writes steadily to the source, while a reader watches the target.
//
// Transaction n moves money between two accounts, sets their counters to n, adds a ticket, deletes an older one,
// and adds n to the journal, which has no key.
type ledger struct {
	*rig
	account, journal *abi.Table
	committed        atomic.Int64
	stopWrites       func()

	// mu is held during each look at the target, and guards what follows.
	mu sync.Mutex
	// partial allows rows to be missing, while the target is being filled.
	partial bool
	// counters holds the highest counter seen of each row, and gone the tickets whose deletion was seen.
	counters map[int64]int64
	gone     map[int64]bool
	entries  int
	// newest is the highest counter of all, and fault the first thing that was wrong.
	newest int64
	fault  error
}

// newLedger makes the tables. Its reader allows rows to be missing until awaitWhole.
func (r *rig) newLedger() *ledger {
	r.provide("account")
	r.exec(fmt.Sprintf(`CREATE TABLE account (id INT PRIMARY KEY, counter BIGINT NOT NULL, balance BIGINT NOT NULL, note VARCHAR(40));
		INSERT account SELECT i, 0, %d, NULL FROM %s`, openingBalance, numbers(accounts)))
	r.exec("CREATE TABLE journal (n BIGINT NOT NULL)")
	tables := r.selectTables(r.db)
	return &ledger{
		rig: r, account: named(tables, "account").shape, journal: named(tables, "journal").shape,
		partial: true, counters: map[int64]int64{}, gone: map[int64]bool{},
	}
}

// startLedger needs a gateway that runs.
func (r *rig) startLedger() *ledger {
	r.t.Helper()
	l := r.newLedger()
	r.awaitEqual("making the ledger")
	l.partial = false
	l.start()
	l.awaitFlow()
	return l
}

// repeat runs work until it is stopped or the test ends.
func (l *ledger) repeat(interval time.Duration, work func()) (stop func()) {
	stopped := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(interval):
				work()
			}
		}
	})
	stop = sync.OnceFunc(func() { close(stopped); running.Wait() })
	l.t.Cleanup(stop)
	return stop
}

// start begins the writes and the reader, which goes on to the end of the test.
func (l *ledger) start() {
	l.repeat(pollInterval, l.look)
	l.resumeWrites()
}

func (l *ledger) resumeWrites() {
	conn := session(l.t, l.db)
	l.stopWrites = l.repeat(writeInterval, func() {
		n := l.committed.Load() + 1
		_, err := conn.ExecContext(context.Background(), fmt.Sprintf(`USE %s; BEGIN;
			UPDATE account SET counter = %[2]d, balance = balance - %[2]d WHERE id = %[3]d;
			INSERT account (id, counter, balance) VALUES (%[5]d, %[2]d, 0); INSERT journal VALUES (%[2]d); DELETE FROM account WHERE id = %[6]d;
			UPDATE account SET counter = %[2]d, balance = balance + %[2]d WHERE id = %[4]d; COMMIT`,
			l.name, n, 1+n%busyAccounts, 1+(n+3)%busyAccounts, firstTicket+n, firstTicket+n-ticketLife))
		if err != nil {
			l.t.Errorf("transaction %d: %v", n, err)
		}
		l.committed.Store(n)
	})
}

// look reads the target once. A read that fails shows nothing, but a target that is whole must be readable.
func (l *ledger) look() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fault != nil {
		return
	}
	rows, err := l.target.Rows(context.Background(), l.account)
	if err == nil {
		l.fault = l.checkAccounts(rows)
	}
	if err == nil && l.fault == nil && l.transactional() {
		if rows, err = l.target.Rows(context.Background(), l.journal); err == nil {
			l.fault = l.checkJournal(rows)
		}
	}
	if err != nil && !l.partial {
		l.fault = fmt.Errorf("the target could not be read: %w", err)
	}
}

func number(row targets.Row, column string) int64 {
	if row[column] == nil {
		return -1
	}
	n, _ := strconv.ParseInt(*row[column], 10, 64)
	return n
}

func (l *ledger) checkAccounts(rows []targets.Row) error {
	var sum int64
	present := map[int64]bool{}
	for _, row := range rows {
		id, counter := number(row, "id"), number(row, "counter")
		switch {
		case l.gone[id]:
			return fmt.Errorf("row %d was deleted and has returned", id)
		case counter < l.counters[id]:
			return fmt.Errorf("the counter of row %d went back from %d to %d", id, l.counters[id], counter)
		}
		present[id], l.counters[id], l.newest = true, counter, max(l.newest, counter)
		sum += number(row, "balance")
	}
	if l.partial {
		return nil
	}
	for id := range l.counters {
		if !present[id] && id > accounts {
			l.gone[id] = true
		}
	}
	for id := range int64(accounts) {
		if !present[id+1] {
			return fmt.Errorf("row %d was never deleted, but is not among the target's %d rows", id+1, len(rows))
		}
	}
	if l.transactional() && sum != accounts*openingBalance {
		return fmt.Errorf("the balances add up to %d, so the target shows a part of a transaction", sum)
	}
	return nil
}

func (l *ledger) checkJournal(rows []targets.Row) error {
	seen := map[int64]bool{}
	for _, row := range rows {
		n := number(row, "n")
		if seen[n] {
			return fmt.Errorf("the journal has transaction %d twice", n)
		} else if !l.partial && n > int64(len(rows)) {
			return fmt.Errorf("the journal has transaction %d, but only %d rows", n, len(rows))
		}
		seen[n] = true
	}
	if !l.partial && len(rows) < l.entries {
		return fmt.Errorf("the journal went back from %d rows to %d", l.entries, len(rows))
	}
	l.entries = len(rows)
	return nil
}

// locked runs f between two looks.
func (l *ledger) locked(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

// awaitFlow waits until the reader has seen a transaction that is yet to begin.
func (l *ledger) awaitFlow() {
	l.t.Helper()
	want := l.committed.Load() + 2
	l.await("changes to flow", func() (err error) {
		l.t.Helper()
		l.mu.Lock()
		defer l.mu.Unlock()
		if check(l.t, l.fault); l.newest < want {
			err = fmt.Errorf("the target has transaction %d, and not %d", l.newest, want)
		}
		return err
	})
}

// awaitWhole waits, while the writes go on, until the target has every account and the sink has nothing left to copy.
func (l *ledger) awaitWhole() {
	l.t.Helper()
	l.await("every account", func() error {
		rows, err := l.target.Rows(l.t.Context(), l.account)
		count := 0
		for _, row := range rows {
			if number(row, "id") <= accounts {
				count++
			}
		}
		if count < accounts {
			err = errors.Join(err, fmt.Errorf("the target has %d accounts", count))
		}
		return err
	})
	l.awaitFollowing()
	l.awaitFlow()
	l.locked(func() { l.partial = false })
	l.awaitFlow()
}

// finish stops the writes, and requires an equal target that never went back.
func (l *ledger) finish() {
	l.t.Helper()
	l.awaitFlow()
	l.stopWrites()
	l.awaitEqual("the last write")
	l.look()
	l.locked(func() { check(l.t, l.fault) })
}
