package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// ledger is a table of rows numbered in commit order, each knowing the bounds of its transaction,
// so that a stream shows at a glance what is lost, repeated or out of place. Its database and its
// instance have its name.
type ledger struct {
	t    *testing.T
	db   *mysqld.Server
	name string
	rows int
	// note is what each row carries, and published what the plugins make of it.
	note, published string
	// replay, if set, is the Sluice-Replay that its messages may have.
	replay string
}

func newLedger(t *testing.T, db *mysqld.Server, name string) *ledger {
	db.Exec(t, "CREATE DATABASE "+name+"; CREATE TABLE "+name+".entry (id INT PRIMARY KEY, first INT, last INT, note TEXT)")
	return &ledger{t: t, db: db, name: name, note: "a private note", published: "a private note"}
}

// configure writes the instance. source is the inside of that block.
func (l *ledger) configure(g *gateway.Gateway, source string, lines ...string) {
	g.Instance(l.name, append(lines, "source: {"+source+"}", `tables: {include: ['`+l.name+`\.entry']}`)...)
}

func (l *ledger) url() string { return "url: '" + l.db.URL() + "'" }

// write commits one transaction of each size.
func (l *ledger) write(sizes ...int) {
	l.t.Helper()
	l.db.Exec(l.t, l.statements(sizes...))
}

func (l *ledger) statements(sizes ...int) string {
	var sql strings.Builder
	for _, size := range sizes {
		first, separator := l.rows+1, "INSERT INTO "+l.name+".entry VALUES "
		l.rows += size
		for id := first; id <= l.rows; id, separator = id+1, "," {
			fmt.Fprintf(&sql, "%s(%d,%d,%d,'%s')", separator, id, first, l.rows, l.note)
		}
		sql.WriteByte(';')
	}
	return sql.String()
}

type ledgerMessage struct {
	Txn struct {
		Row  int
		Last bool
	}
	Rows []struct {
		After struct {
			ID, First, Last int
			Note            string
		}
	}
}

// checker returns a visitor that requires the rows from one on, once and in order, and asks for more until it has all.
func (l *ledger) checker(from int) func(gateway.Message) bool {
	next := from
	return func(stored gateway.Message) bool {
		l.t.Helper()
		var m ledgerMessage
		if err := json.Unmarshal(stored.Data, &m); err != nil || cmp.Or(stored.Header.Get("Sluice-Replay"), l.replay) != l.replay {
			l.t.Fatalf("message %d with header %v: %v", stored.Sequence, stored.Header, err)
		}
		for i, row := range m.Rows {
			r := row.After
			if r.ID != next || r.Note != l.published || m.Txn.Row+i != r.ID-r.First || i == len(m.Rows)-1 && m.Txn.Last != (r.ID == r.Last) {
				l.t.Fatalf("message %d, %+v: row %d is %.80v, want id %d", stored.Sequence, m.Txn, i, fmt.Sprintf("%+v", r), next)
			}
			next++
		}
		return next <= l.rows
	}
}

// requireFrom writes one more row, behind which no repeat can hide, and checks each output up to it.
func (l *ledger) requireFrom(js jetstream.JetStream, from int, prefixes ...string) {
	l.t.Helper()
	l.write(1)
	for _, prefix := range append(prefixes, "cdc."+l.name) {
		gateway.Consume(l.t, js, l.name, prefix+".>", l.checker(from))
	}
}

// storedMessages counts the messages under a prefix, or returns -1 if NATS does not tell.
func (l *ledger) storedMessages(js jetstream.JetStream, prefix string) int {
	s, err := js.Stream(l.t.Context(), "SLUICE_"+l.name)
	if err != nil {
		return -1
	}
	subject := prefix + "." + l.name + ".entry"
	info, err := s.Info(l.t.Context(), jetstream.WithSubjectFilter(subject))
	if err != nil {
		return -1
	}
	return int(info.State.Subjects[subject])
}

// awaitMessages waits until the default output has so many messages.
func (l *ledger) awaitMessages(js jetstream.JetStream, count int) {
	l.t.Helper()
	gateway.Eventually(l.t, fmt.Sprint(count, " messages"), func() bool { return l.storedMessages(js, "cdc."+l.name) >= count })
}

const rowByRow = "outputs: [{rows_per_message: 1}]"

func eachGTIDMode(t *testing.T, test func(*testing.T, *mysqld.Server)) {
	t.Parallel()
	for name, noGTID := range map[string]bool{"with GTIDs": false, "without GTIDs": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, mysqld.New(t, mysqld.Options{NoGTID: noGTID}))
		})
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
