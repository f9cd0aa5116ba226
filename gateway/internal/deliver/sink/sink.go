// Package sink states what a kind of sink must do, and holds what the kinds share: tables, rows, IDs and names.
//
// A kind only maps types, makes tables and writes batches. Package mirror decides what to write and when.
// It never asks a target to store a row as it was before one that it has already asked for.
package sink

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/schema"
)

// Kind checks a sink's settings, and returns a target that is not connected yet.
type Kind func(Options) (Target, error)

// Options is what a kind is given.
type Options struct {
	conf.Sink
	// Owner names this sink's marker in the target. It has at most 160 letters, digits, dots, - and _.
	Owner string
	// Dial must open every connection to the target. Such a connection sends nothing once another gateway may lead.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Sources are the instance's servers, and Captures tells which of their tables it reads.
	Sources  map[string]conf.Source
	Captures func(schema.Name) bool
	Log      *slog.Logger
}

// ClientTLS reads the certificates for one connection. It returns nil unless the scheme or the tls block asks for TLS.
func (o *Options) ClientTLS(byScheme bool) (*tls.Config, error) {
	if !byScheme && o.TLS == (conf.TLS{}) {
		return nil, nil
	}
	if o.TLS.Mode != "" {
		return nil, errors.New("tls.mode is only for MySQL and PostgreSQL: remove it, and name the server's authority in tls.ca")
	}
	return o.TLS.Client()
}

// Target is a system that holds copies of tables. One goroutine calls its methods.
//
// After any error the caller closes the target, and starts over with Connect. An error from fault.Haltf is one that needs
// an operator, such as a wrong password. No error may hold a password.
type Target interface {
	// Name returns where a table goes, following the template or without one the kind's default. It does not connect.
	Name(table schema.Name, template string) (schema.Name, error)
	// ID returns the text that identifies a row in a table of the target. Most kinds return JoinKey. It does not connect.
	ID(t *Table, row Row) string

	// Connect reads the password and the certificates, and logs in. It changes nothing.
	Connect(ctx context.Context) (Traits, error)
	// Close follows each Connect that succeeded. It rolls back what was not committed.
	Close()

	// Permitted reports what the login lacks to keep these tables and the marker, as far as the target can tell. It changes nothing.
	Permitted(ctx context.Context, tables []*Table) error
	// Inspect looks at a table. It halts if that cannot hold a column, or without TakeOver if it has another Owner's mark.
	// It changes nothing, and is called every few seconds.
	Inspect(ctx context.Context, t *Table) (Layout, error)
	// Occupied reports for each table whether it holds a row. One that does not exist holds none.
	Occupied(ctx context.Context, tables []*Table) ([]bool, error)

	// Claim makes the target refuse the writes of all that claimed with a lower version, and frees what they have locked.
	// It fails if a higher version has claimed. It leaves the marker as it is.
	Claim(ctx context.Context, version uint64) error
	// Marker returns what Commit last stored under the Owner, or the zero Marker.
	Marker(ctx context.Context) (Marker, error)
	// Prepare creates a table, which it marks with the Owner, or what a table lacks. It comes on each connection before the first Write, Get or Scan with
	// that *Table, and never if Inspect asked for a Rebuild. It must not end an open transaction.
	Prepare(ctx context.Context, t *Table) error
	// Write stores changes, and returns in any order those that the target cannot hold. The others are stored all the same.
	// The version is above the claim's, grows with each call, and is below 2^53.
	//
	// Unless the target is Transactional, no two changes are of one row, and what is stored outlasts a crash of the target.
	Write(ctx context.Context, version uint64, changes []Change) ([]Refusal, error)
	// Commit stores the marker, and in a Transactional target all that was written with it.
	// It fails if the target no longer has the marker that Marker returned first, or that Commit stored last.
	Commit(ctx context.Context, m Marker) error

	// Get returns the row of each ID, or nil, and sees all that was written. It is not called for a table without a key.
	// A column is Absent if the stored row lacks it or has something there that Write would not have stored.
	Get(ctx context.Context, t *Table, ids []string) ([]Row, error)
	// Scan visits the ID of each row, in any order and in bounded memory. Write must be able to delete by each of them.
	// In a table with a key it may repeat one. Visit does not call the target.
	Scan(ctx context.Context, t *Table, visit func(id string) error) error
	// Drop removes an Own table or its Shadow, if that exists.
	Drop(ctx context.Context, t *Table) error
}

// Transactional is a Target that shows nothing of its writes before Commit. It applies changes in their order,
// and takes tables without a key. Of equal rows in such a table, a delete removes one.
type Transactional interface {
	Target
	// Clear deletes all rows of a table in the open transaction.
	Clear(ctx context.Context, t *Table) error
}

// Rebuilder is a Target whose Inspect may ask for a Rebuild.
type Rebuilder interface {
	Target
	// Swap puts a Shadow in place of its table, in one step if the target can. No transaction is open.
	Swap(ctx context.Context, shadow *Table) error
}

// Traits says how a target differs from one that keeps whole rows and a marker.
type Traits struct {
	// Unmarked says that the target has no place for a marker. Marker and Commit are then not called.
	Unmarked bool
	// Expires says that rows vanish by themselves, so that a missing one is no fault.
	Expires bool
	// Invalidates says that the rows are another program's, and are only ever deleted.
	Invalidates bool
	// FewWrites says that each Write is costly however small, so that changes are gathered for a moment.
	FewWrites bool
}

// Layout is how a table stands in the target.
type Layout struct {
	// Exists is false if Prepare would create the table. It is true in a target that has no tables to create.
	Exists bool
	// Rebuild says that an Own table cannot take its new columns in place. Its rows are then copied into a Shadow.
	Rebuild bool
	// Foreign says that an Own table lacks the mark that Prepare gave it, and so is one that the user has put in its place.
	// Nothing else about it is looked at then.
	Foreign bool
	// Plan says in one line what Prepare would create or change, and is empty if nothing.
	Plan string
}

// Marker tells how far a target has come. It shows a target that was emptied or restored.
type Marker struct {
	Version uint64
	// Position has at most 64 ASCII characters.
	Position string
}

// Change stores or deletes one row.
type Change struct {
	Table *Table
	// ID is empty when a row is added to a table without a key.
	ID string
	// Row replaces the whole row, and has no Absent column. It is nil for a delete.
	Row Row
}

// Refusal is a change that a target cannot store. Trying again would not help.
type Refusal struct {
	// Index is the change's place among those given to Write.
	Index int
	// Column is empty if the target does not tell.
	Column string
	Reason error
}

// Latest returns the places of the changes that no later one makes needless, in order.
// All changes to a table without a key are among them.
func Latest(changes []Change) []int {
	type row struct {
		table *Table
		id    string
	}
	seen, places := make(map[row]struct{}, len(changes)), make([]int, len(changes))
	first := len(changes)
	for i := len(changes) - 1; i >= 0; i-- {
		c, count := &changes[i], len(seen)
		if seen[row{c.Table, c.ID}] = struct{}{}; len(seen) > count || len(c.Table.Key) == 0 {
			first--
			places[first] = i
		}
	}
	return places[first:]
}

// ByTable returns the tables of some changes as they first appear, and the places of each one's changes.
func ByTable(changes []Change) (tables []*Table, places map[*Table][]int) {
	places = map[*Table][]int{}
	for i, c := range changes {
		if places[c.Table] == nil {
			tables = append(tables, c.Table)
		}
		places[c.Table] = append(places[c.Table], i)
	}
	return tables, places
}
