// Package sqldb keeps tables in MySQL, MariaDB and PostgreSQL.
//
// A target decides what to create, checks values, and finds the rows that a server refuses. Its dialect spells the statements.
package sqldb

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/mysqlconn"
	"github.com/sluice-cdc/sluice/schema"
)

// dialect is one connection to a kind of server. It never reconnects by itself, so ending it stops a former leader for good.
// Its errors are a *refusal if a row's values are the cause, and a halt if a privilege is missing.
type dialect interface {
	connect(ctx context.Context, l login) error
	close()
	exec(ctx context.Context, statement string) (matched int64, err error)
	// query reuses the row that it gives to visit.
	query(ctx context.Context, statement string, visit func(sink.Row) error) error
	// lock takes a lock for the life of the connection, or else ends the connection that has it.
	lock(ctx context.Context, name string) (taken bool, err error)

	// fit returns a name that the server accepts, and quote spells one in a statement, as literal does a text.
	fit(name string) string
	quote(name string) string
	literal(text string) string
	// types chooses the types of a table's columns, and tells whether a primary key can cover its key.
	types(t *sink.Table) (types []string, primary bool)
	describe(sqlType string) storage
	// look returns nil if there is no such table. It halts if the sink must not write to it.
	look(ctx context.Context, t *table) (*existing, error)
	// checkReferences halts if what the sink does to a table would harm others whose foreign keys refer to it.
	checkReferences(ctx context.Context, t *table) error
	permitted(ctx context.Context, t *table) error
	explain(t *table, err error) error
	create(ctx context.Context, t *table, comment string) error
	comment(ctx context.Context, t *table, text string) error
	alter(ctx context.Context, t *table) error
	drop(ctx context.Context, t *table) error
	swap(ctx context.Context, shadow, live *table) error

	// put inserts rows, and in a table with a unique key updates those that exist. No two have the same key.
	put(ctx context.Context, t *table, rows []sink.Row) error
	// remove deletes the rows of some keys. In a table without a key it deletes one row for each.
	remove(ctx context.Context, t *table, keys []sink.Row) error
	// read selects some columns of the rows of some keys, or of all rows if keys is nil.
	read(ctx context.Context, t *table, columns []*column, keys []sink.Row, visit func(sink.Row) error) error
	// store gives a value the spelling that put takes, and load undoes that.
	store(c *column, text string) string
	load(c *column, text string) string
}

// login is what a dialect needs to connect.
type login struct {
	address, password string
	tls               *tls.Config
	// plainWillDo allows a connection without TLS to a server that has none.
	plainWillDo bool
}

type target struct {
	options sink.Options
	db      dialect
	// The defaults for what the settings leave out.
	port, schema string
	*session
}

// session is what lasts as long as a connection.
type session struct {
	tables map[*sink.Table]*table
	// written holds the tables that the open transaction has changed. It is nil if none is open.
	written map[schema.Name]bool
	claim   uint64
	// marker is what the target should hold, or nil before the first look.
	marker *sink.Marker
}

func checkURL(o sink.Options, example string) error {
	switch e := o.Endpoint; {
	case len(e.Hosts) != 1:
		return fmt.Errorf("url: give one host, as in %s", example)
	case len(e.Query) > 0:
		return errors.New("url: it takes no options; use the keys beside it, such as tls.mode")
	case strings.Contains(e.Path, "/"):
		return fmt.Errorf("url: the path is the name of one database, as in %s", example)
	case o.User == "":
		return fmt.Errorf("url: no user is given; expected %s, or the user key", example)
	}
	return nil
}

func (s *target) Name(table schema.Name, template string) (schema.Name, error) {
	name, err := sink.ExpandPair(cmp.Or(template, "{table}"), s.schema, table)
	name = schema.Name{Schema: s.db.fit(name.Schema), Table: s.db.fit(name.Table)}
	if err == nil && name == markers.Target {
		err = fmt.Errorf("%s is where sinks keep their markers: exclude the table, or give it another target", name)
	}
	return name, err
}

func (s *target) ID(t *sink.Table, row sink.Row) string { return sink.JoinKey(t, row) }

func (s *target) Connect(ctx context.Context) (sink.Traits, error) {
	address, settings := s.options.Endpoint.Hosts[0], s.options.TLS
	if host := strings.TrimSuffix(address, ":"); strings.LastIndex(host, ":") <= strings.LastIndex(host, "]") {
		address = net.JoinHostPort(strings.Trim(host, "[]"), s.port)
	}
	if settings.CA != "" {
		settings.Mode = cmp.Or(settings.Mode, "verify_ca")
	}
	config, tlsErr := mysqlconn.TLSConfig(settings, address)
	password, err := s.options.CurrentPassword()
	if err := cmp.Or(tlsErr, err); err != nil {
		return sink.Traits{}, fault.Haltf("%v", err)
	}
	s.session = &session{tables: map[*sink.Table]*table{}}
	err = s.db.connect(ctx, login{address, string(password), config, cmp.Or(settings.Mode, "preferred") == "preferred"})
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		err = fault.Haltf("the certificate of %s is not trusted (%v): check tls.ca and tls.server_name", address, untrusted.Err)
	}
	return sink.Traits{}, err
}

func (s *target) Close() { s.db.close() }

func (s *target) begin(ctx context.Context) (err error) {
	if s.written == nil {
		s.written = map[schema.Name]bool{}
		_, err = s.db.exec(ctx, "BEGIN")
	}
	return err
}

// digest is a short name for a text.
func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// shorten cuts a name until it fits, and ends it with a digest so that it stays unlike all others.
func shorten(name string, fits func(string) bool) string {
	suffix := "_" + digest(name)[:8]
	letters := []rune(name)
	for !fits(string(letters) + suffix) {
		letters = letters[:len(letters)-1]
	}
	return string(letters) + suffix
}

// list joins what spell makes of each item.
func list[T any](items []T, separator string, spell func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = spell(item)
	}
	return strings.Join(parts, separator)
}

// queryAll returns a small result.
func queryAll(ctx context.Context, db dialect, statement string) (rows [][]string, err error) {
	err = db.query(ctx, statement, func(row sink.Row) error {
		texts := make([]string, len(row))
		for i, v := range row {
			texts[i] = v.Text
		}
		rows = append(rows, texts)
		return nil
	})
	return rows, err
}
