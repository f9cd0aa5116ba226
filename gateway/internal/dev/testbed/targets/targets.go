// Package targets starts the real servers that sinks write to, for tests and the bench.
// It reads them as a user's program would, and shares no code with the sinks.
package targets

import (
	"context"

	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// Kind is a server that can be started.
type Kind struct {
	Name string
	// Heavy servers run only in `make test-all`.
	Heavy bool
	// Start fetches the server if need be, and starts it on free ports of 127.0.0.1 with its files in dir.
	Start func(dir string) (Server, error)
}

// Row holds each column as a json message spells it, without quotes and with binary values as their bytes. NULL is nil.
// A JSON document may differ from the message's in spacing, in the order of keys and in how numbers are written.
type Row map[string]*string

// Server is a running target. Its methods may be called at once from several goroutines.
// They find a table under the name that a sink gives it by default.
type Server interface {
	// URL is a sink's url, with a login.
	URL() string
	// Kill ends the server as a crash would, and Restart starts it again with its files and ports.
	Kill()
	Restart() error
	// Close ends the server for good.
	Close()

	// Provide makes what a user must make before a sink can write a table, such as Solr's core. Most kinds need nothing.
	Provide(ctx context.Context, table schema.Name) error
	// Rows reads all rows of a table, and undoes the mapping that the manual gives for each type. A missing table has none.
	Rows(ctx context.Context, table *abi.Table) ([]Row, error)
	// Empty deletes all rows of a table and leaves all else, as an operator's slip would.
	Empty(ctx context.Context, table schema.Name) error
	// Wipe deletes all that any sink has stored, markers included.
	Wipe(ctx context.Context) error
	// Load stores rows as a plain program would, by the fastest bulk interface and with the types and durability that a sink uses.
	// It makes the table if that is missing. No key may be there already. It does not keep next's rows, and nil ends them.
	Load(ctx context.Context, table *abi.Table, next func() []Row) error
	// Picky prepares the table (id INT PRIMARY KEY, note VARCHAR(100)) as a user would, so that it refuses a row whose note
	// is not a number. It returns errors.ErrUnsupported if the target holds any text.
	Picky(ctx context.Context, table schema.Name) error
}

// All lists the kinds.
var All = []Kind{Redis, MySQL, Postgres, MongoDB, MongoDBReplicaSet, ClickHouse, ClickHouse18, OpenSearch, Solr}
