package baseline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice-cdc/sluice/schema"
)

const realSchemas = "NOT IN ('information_schema', 'performance_schema', 'sys')"

// labelScanLimit bounds the search of a table for one label, so that no table can hold up a start.
const labelScanLimit = time.Second

type loader struct {
	conn   *client.Conn
	server schema.Server
	// scanLimit is 0 for none.
	scanLimit time.Duration
}

// Load reads every database and table that the account can see. A table that cannot be read is unknown.
// DDL that runs meanwhile may be half seen, so the caller checks the binlog for it.
// The session is left in utf8mb4 with an empty sql_mode. Cancelling ctx closes conn.
func Load(ctx context.Context, conn *client.Conn) (catalog *schema.Catalog, err error) {
	err = withSession(ctx, conn, func(server schema.Server) error {
		changes, err := loadDatabases(conn)
		if err != nil {
			return err
		}
		tables, err := query(conn, "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES"+
			" WHERE TABLE_TYPE NOT IN ('VIEW', 'TEMPORARY') AND TABLE_SCHEMA "+realSchemas)
		if err != nil {
			return fmt.Errorf("list tables: %w", err)
		}
		l := loader{conn, server, labelScanLimit}
		for _, row := range tables {
			table, err := l.readTable(schema.Name{Schema: row[0], Table: row[1]})
			if err != nil {
				return err
			}
			if table != nil {
				changes = append(changes, schema.Change{Kind: schema.Create, Name: table.Name, Table: table})
			}
		}
		catalog = schema.NewCatalog(server).With(changes)
		return nil
	})
	return catalog, err
}

// LoadTable reads one table as Load does, but searches it for unsure labels however long that takes.
// It returns nil if the server has no such table.
func LoadTable(ctx context.Context, conn *client.Conn, catalog *schema.Catalog, name schema.Name) (table *schema.Table, err error) {
	if tracked := catalog.Table(name); tracked != nil {
		name = tracked.Name
	}
	err = withSession(ctx, conn, func(server schema.Server) error {
		table, err = (&loader{conn: conn, server: server}).readTable(name)
		return err
	})
	return table, err
}

// withSession makes SHOW CREATE TABLE print in full and in one way, whatever the server's defaults.
func withSession(ctx context.Context, conn *client.Conn, read func(schema.Server) error) (err error) {
	stop := context.AfterFunc(ctx, func() { _ = conn.Conn.Conn.Close() })
	defer func() {
		if !stop() {
			err = context.Cause(ctx)
		}
	}()
	if _, err := query(conn, "SET NAMES utf8mb4, sql_mode = '', sql_quote_show_create = ON, sql_select_limit = 18446744073709551615"); err != nil {
		return fmt.Errorf("set up the session: %w", err)
	}
	server, err := Describe(conn)
	if err != nil {
		return err
	}
	if !server.MariaDB && server.Version >= 80030 {
		if _, err := query(conn, "SET show_gipk_in_create_table_and_information_schema = ON"); err != nil {
			return fmt.Errorf("set up the session: %w", err)
		}
	}
	return read(server)
}

func loadDatabases(conn *client.Conn) ([]schema.Change, error) {
	rows, err := query(conn, "SELECT SCHEMA_NAME, DEFAULT_CHARACTER_SET_NAME FROM information_schema.SCHEMATA WHERE SCHEMA_NAME "+realSchemas)
	if err != nil {
		return nil, fmt.Errorf("list databases: %w", err)
	}
	var changes []schema.Change
	for _, row := range rows {
		database := &schema.Database{Charset: charsetName(row[1])}
		changes = append(changes, schema.Change{Kind: schema.Create, Name: schema.Name{Schema: row[0]}, Database: database})
	}
	return changes, nil
}

// lastingRefusals are the errors that concern one table, and that asking again would not cure.
var lastingRefusals = []uint16{
	mysql.ER_TABLEACCESS_DENIED_ERROR, mysql.ER_DBACCESS_DENIED_ERROR, mysql.ER_UNKNOWN_STORAGE_ENGINE,
	mysql.ER_NOT_FORM_FILE, mysql.ER_CRASHED_ON_USAGE, mysql.ER_CRASHED_ON_REPAIR, mysql.ER_FILE_NOT_FOUND,
	mysql.ER_CANT_OPEN_FILE, mysql.ER_GET_ERRNO, mysql.ER_NOT_KEYFILE, mysql.ER_TABLESPACE_MISSING,
	tableCorrupt, mysql.ER_TABLE_NEEDS_UPGRADE, mysql.ER_WRONG_MRG_TABLE, mysql.ER_WRONG_TABLE_NAME,
	mysql.ER_WRONG_DB_NAME, mysql.ER_CONNECT_TO_FOREIGN_DATA_SOURCE, notInEngine,
}

const (
	tableCorrupt = 1877
	notInEngine  = 1932 // MariaDB only
)

func (l *loader) readTable(name schema.Name) (*schema.Table, error) {
	rows, err := query(l.conn, "SHOW CREATE TABLE "+quoteTable(name))
	if refusal, ok := errors.AsType[*mysql.MyError](err); ok {
		if refusal.Code == mysql.ER_NO_SUCH_TABLE || refusal.Code == mysql.ER_BAD_DB_ERROR {
			return nil, nil
		}
		if slices.Contains(lastingRefusals, refusal.Code) {
			return &schema.Table{Name: name, Unknown: "the server would not show it: " + refusal.Message}, nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("read the definition of %s: %w", name, err)
	}
	if len(rows) != 1 || len(rows[0]) < 2 {
		return nil, fmt.Errorf("read the definition of %s: the server's answer has none", name)
	}
	_, result := schema.NewCatalog(l.server).Apply(schema.Statement{SQL: rows[0][1], DefaultSchema: name.Schema, ServerWritten: true})
	if len(result.Changes) == 0 {
		return nil, nil // a view
	}
	table := result.Changes[0].Table
	return table, l.settleLabels(table)
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func quoteTable(name schema.Name) string { return quote(name.Schema) + "." + quote(name.Table) }
