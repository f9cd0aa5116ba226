package sqldb

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

// postgresSession fixes how values are spelled. Compiling a statement would take longer than running it.
const postgresSession = `SET client_encoding = UTF8; SET TimeZone = UTC; SET DateStyle = ISO; SET IntervalStyle = postgres;
	SET extra_float_digits = 3; SET bytea_output = hex; SET standard_conforming_strings = on; SET jit = off;
	SET default_transaction_isolation = 'read committed'; SET statement_timeout = 0; SET lock_timeout = '10s'`

// postgresBadValue has the starts of the codes for a bad value, a broken constraint, a row that is too large, and a trigger's objection.
var postgresBadValue = []string{"21", "22", "23", "54000", "54001", "P0001"}

type postgresDB struct {
	options sink.Options
	conn    *pgconn.PgConn
}

// NewPostgres is a sink.Kind.
func NewPostgres(o sink.Options) (sink.Target, error) {
	const example = "postgres://user:password@host:5432/database"
	if err := checkURL(o, example); err != nil {
		return nil, err
	} else if o.Endpoint.Path == "" {
		return nil, errors.New("url: name the database, as in " + example)
	}
	return &target{options: o, db: &postgresDB{options: o}, port: "5432", schema: "{schema}"}, nil
}

func (p *postgresDB) connect(ctx context.Context, l login) error {
	// The library takes what is not given from PG variables, so everything is given.
	config, err := pgconn.ParseConfig("host=localhost port=5432 sslmode=disable sslrootcert='' sslnegotiation=postgres target_session_attrs=any")
	if err != nil {
		return fault.Haltf("the gateway's environment has a PG variable that is not valid: unset it")
	}
	host, port, _ := net.SplitHostPort(l.address)
	number, _ := strconv.ParseUint(port, 10, 16)
	config.Host, config.Port, config.Database = host, uint16(number), p.options.Endpoint.Path
	config.User, config.Password, config.TLSConfig = p.options.User, l.password, l.tls
	config.DialFunc, config.RuntimeParams = p.options.Dial, map[string]string{"application_name": "sluice"}
	config.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
	p.conn, err = pgconn.ConnectConfig(ctx, config)
	lacksTLS := err != nil && strings.Contains(err.Error(), "server refused TLS") // the error has no type
	if lacksTLS && l.plainWillDo {
		config.TLSConfig = nil
		p.conn, err = pgconn.ConnectConfig(ctx, config)
	} else if lacksTLS {
		return fault.Haltf("PostgreSQL at %s does not offer TLS: turn it on there, or set tls.mode to preferred", l.address)
	}
	switch e, ok := errors.AsType[*pgconn.PgError](err); {
	case ok && e.Code == "3D000":
		return fault.Haltf("PostgreSQL at %s has no such database: run CREATE DATABASE %s OWNER %s", l.address, p.quote(config.Database), p.quote(config.User))
	case ok && (strings.HasPrefix(e.Code, "28") || e.Code == "42501"):
		return fault.Haltf("PostgreSQL at %s refused the login (%s): check the user and password, pg_hba.conf, and tls.mode", l.address, e.Message)
	case err != nil:
		return fmt.Errorf("connect to PostgreSQL at %s: %w", l.address, errors.Unwrap(err))
	}
	if _, err = p.exec(ctx, postgresSession); err != nil {
		p.close()
	}
	return err
}

func (p *postgresDB) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = p.conn.Close(ctx)
}

// exec runs several statements as one transaction, unless one is open.
func (p *postgresDB) exec(ctx context.Context, statement string) (int64, error) {
	results, err := p.conn.Exec(ctx, statement).ReadAll()
	if err != nil {
		return 0, err
	}
	return results[0].CommandTag.RowsAffected(), nil
}

func (p *postgresDB) query(ctx context.Context, statement string, visit func(sink.Row) error) error {
	return p.call(ctx, statement, nil, visit)
}

// call runs a statement whose parameters are in the binary format.
func (p *postgresDB) call(ctx context.Context, statement string, parameters [][]byte, visit func(sink.Row) error) error {
	result := p.conn.ExecParams(ctx, statement, parameters, nil, []int16{1}, nil)
	var row sink.Row
	for result.NextRow() {
		row = row[:0]
		for _, text := range result.Values() {
			if row = append(row, sink.Value{Text: string(text)}); text == nil {
				row[len(row)-1] = sink.Null
			}
		}
		if err := visit(row); err != nil {
			_, _ = result.Close()
			return err
		}
	}
	_, err := result.Close()
	return err
}

func (p *postgresDB) lock(ctx context.Context, name string) (bool, error) {
	sum := sha256.Sum256([]byte(name))
	high, low := binary.BigEndian.Uint32(sum[:])>>1, binary.BigEndian.Uint32(sum[4:])>>1
	rows, err := queryAll(ctx, p, fmt.Sprintf("SELECT pg_try_advisory_lock(%d, %d)", high, low))
	if err != nil || rows[0][0] == "t" {
		return err == nil, err
	}
	_, err = p.exec(ctx, fmt.Sprintf(`SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 2
		AND classid = %d AND objid = %d AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`, high, low))
	return false, err
}

// explain gives the error of a statement on a table its meaning.
func (p *postgresDB) explain(t *table, err error) error {
	switch e, ok := errors.AsType[*pgconn.PgError](err); {
	case !ok:
		return err
	case e.Code == "42501":
		return fault.Haltf("%s: the login must own %s to change it, and `sluice check` prints the GRANT for all else", e.Message, t.name)
	case e.Code == "42939":
		return fault.Haltf("%s: give %s another target", e.Message, t.name)
	case e.Code == "2BP01" || e.Code == "0A000":
		return fault.Haltf("%s: drop the views and foreign keys that use %s, and make them again once the sink has changed it", e.Message, t.name)
	case slices.ContainsFunc(postgresBadValue, func(start string) bool { return strings.HasPrefix(e.Code, start) }):
		return &refusal{e.ColumnName, err}
	}
	return err
}
