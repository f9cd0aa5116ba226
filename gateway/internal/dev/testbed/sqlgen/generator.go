// Package sqlgen runs seeded random DDL and DML on a real server.
//
// It keeps no model: it asks the server what is there, and lets the server refuse what is not valid.
package sqlgen

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/simplifiedchinese"
)

// Options says what to generate. The same options on the same server give the same statements.
type Options struct {
	Seed uint64
	// Everyday keeps to the DDL that applications commonly run: plain names, common types, a primary key
	// on every table, one database and the default session.
	Everyday bool
	// Related adds foreign keys between the tables, and more collations. DML still runs without foreign_key_checks.
	Related bool
	// Database begins the names of the databases that the generator owns. The default is "gen".
	Database string
	// DDLPercent is the share of DDL in Step and Run. The default is 20, and a negative one means none.
	DDLPercent int
	// BeforeDDL, if set, runs before each DDL step.
	BeforeDDL func()
}

// Step is a statement that was sent.
type Step struct {
	SQL string
	DDL bool
	// Refusal is the server's error, if it did not run the statement.
	Refusal error
}

// Generator holds one connection. It is not safe for concurrent use.
type Generator struct {
	options Options
	conn    *sql.Conn
	random  *rand.Rand
	mariadb bool
	version int
	// current is the default database, and mode the sql_mode of the statement being made.
	current, mode string
	tables        []*table
	serial        int
	// tidying is a statement that must come next.
	tidying string
}

// New takes a connection from db, which must speak utf8mb4 as an administrator, and creates the databases.
func New(ctx context.Context, db *sql.DB, options Options) (*Generator, error) {
	if options.Database == "" {
		options.Database = "gen"
	}
	if options.DDLPercent == 0 {
		options.DDLPercent = 20
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	g := &Generator{options: options, conn: conn, random: rand.New(rand.NewPCG(options.Seed, 0)), current: options.Database}
	if err = errors.Join(g.readVersion(ctx), g.resetSession(ctx), g.refresh(ctx)); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// Close discards the connection, so that its session's settings reach no other user of the pool.
func (g *Generator) Close() {
	_ = g.conn.Raw(func(any) error { return driver.ErrBadConn })
}

// Databases names the databases that the generator writes to.
func (g *Generator) Databases() []string {
	if g.options.Everyday {
		return []string{g.options.Database}
	}
	return []string{g.options.Database, g.options.Database + "_B"}
}

// TableNames lists the names that a table may get in each of the databases.
func (g *Generator) TableNames() []string {
	names := append([]string{"spare"}, plainTables...)
	if g.options.Everyday {
		return names
	}
	return append(names, oddTables...)
}

// Run takes steps until the server has accepted count of them.
func (g *Generator) Run(ctx context.Context, count int) error {
	for count > 0 {
		step, err := g.Step(ctx)
		if err != nil {
			return err
		}
		if step.Refusal == nil {
			count--
		}
	}
	return nil
}

// Step sends one statement, or one transaction. An error means that the connection failed.
func (g *Generator) Step(ctx context.Context) (Step, error) {
	if g.chance(g.options.DDLPercent) {
		return g.DDL(ctx)
	}
	return g.DML(ctx)
}

// DDL sends one statement that is not DML.
func (g *Generator) DDL(ctx context.Context) (Step, error) {
	if g.options.BeforeDDL != nil {
		g.options.BeforeDDL()
	}
	subject, other, err := g.chooseTables(ctx)
	if err != nil {
		return Step{}, err
	}
	settings := g.chooseSession()
	step := Step{SQL: g.ddl(subject, other), DDL: true}
	if g.mysqlSince(80030) {
		// With a generated key, the logged statement no longer tells which indexes were made for a foreign key.
		settings += fmt.Sprint(", sql_generate_invisible_primary_key = ", g.rarely(25) && !strings.Contains(step.SQL, "REFERENCES"))
	}
	if step.SQL != g.tidying && g.checksKeys(step.SQL) {
		settings += ", foreign_key_checks = ON"
	}
	text, names := g.encode(step.SQL)
	if _, err := g.conn.ExecContext(ctx, "SET NAMES "+names+", "+settings); err != nil {
		return step, err
	}
	if err := errors.Join(g.send(ctx, &step, text), g.resetSession(ctx)); err != nil {
		return step, err
	}
	// A refused ALTER changes nothing, which cannot be said of DROP or of CREATE OR REPLACE.
	if step.Refusal != nil && strings.HasPrefix(step.SQL, "ALTER") {
		return step, nil
	}
	return step, g.refresh(ctx)
}

// DML sends one INSERT, REPLACE, UPDATE or DELETE, or a transaction of them. With no table yet, it makes one.
func (g *Generator) DML(ctx context.Context) (Step, error) {
	if len(g.tables) == 0 {
		return g.DDL(ctx)
	}
	if !g.chance(15) {
		statement, err := g.dml(ctx)
		if err != nil {
			return Step{}, err
		}
		step := Step{SQL: statement}
		return step, g.send(ctx, &step, statement)
	}
	statements := []string{"BEGIN"}
	for range g.between(2, 5) {
		statement, err := g.dml(ctx)
		if err != nil {
			return Step{}, err
		}
		statements = append(statements, statement)
	}
	statements = append(statements, g.pick("COMMIT", "COMMIT", "COMMIT", "ROLLBACK"))
	step := Step{SQL: strings.Join(statements, "; ")}
	for _, statement := range statements {
		if err := g.send(ctx, &step, statement); err != nil {
			return step, err
		}
	}
	return step, nil
}

func (g *Generator) send(ctx context.Context, step *Step, text string) error {
	_, err := g.conn.ExecContext(ctx, text)
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		step.Refusal = refusal
	} else if err != nil {
		return fmt.Errorf("%s: %w", step.SQL, err)
	}
	return nil
}

func (g *Generator) chooseSession() (settings string) {
	g.mode = "STRICT_ALL_TABLES"
	if g.rarely(30) {
		g.mode = g.pick("", "", "ANSI_QUOTES", "ANSI", "NO_BACKSLASH_ESCAPES", "REAL_AS_FLOAT", "TRADITIONAL", g.onMariaDB("ORACLE"), g.onMariaDB("MAXDB"))
	}
	settings = "sql_mode = '" + g.mode + "'"
	if g.options.Everyday {
		return settings
	}
	settings += ", character_set_server = " + g.pick("latin1", "utf8mb4", "gbk")
	if g.related(30) {
		settings += ", collation_server = " + g.pick("utf8mb4_unicode_ci", "latin1_bin", "utf8_general_ci")
	}
	if g.options.Related {
		settings += when(g.mysqlSince(80011), ", default_collation_for_utf8mb4 = "+g.pick("utf8mb4_0900_ai_ci", "utf8mb4_general_ci"))
	}
	// MySQL 5.7 does not always log this setting.
	if g.version >= 80000 {
		settings += ", explicit_defaults_for_timestamp = " + g.pick("ON", "ON", "OFF")
	}
	if g.mariadb {
		settings += ", system_versioning_alter_history = KEEP"
	}
	return settings
}

var clientCharsets = map[string]encoding.Encoding{
	"latin1": charmap.Windows1252, "gbk": simplifiedchinese.GBK, "cp932": japanese.ShiftJIS,
}

// encode now and then gives the statement in an old client's character set.
func (g *Generator) encode(statement string) (text, names string) {
	if names = g.pick("latin1", "gbk", "cp932"); g.rarely(15) {
		if text, err := clientCharsets[names].NewEncoder().String(statement); err == nil {
			return text, names
		}
	}
	return statement, "utf8mb4"
}
