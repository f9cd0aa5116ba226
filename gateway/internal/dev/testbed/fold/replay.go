package fold

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// replayServer returns the second server, on which DDL is run to learn what it does to stored rows.
// It is started on first use, so a stream without DDL costs no server.
func (f *Fold) replayServer() (server, error) {
	if f.replay.db == nil {
		options := mysqld.Options{Version: f.version, NoGTID: true, Args: []string{"--skip-log-bin"}}
		var folding string
		if err := f.source.db.QueryRowContext(f.source.ctx, "SELECT @@lower_case_table_names").Scan(&folding); err != nil {
			return server{}, err
		}
		if folding != "0" {
			options.Args = append(options.Args, "--lower-case-table-names="+folding)
		}
		f.replay = server{f.source.ctx, mysqld.New(f.tb, options).DB()}
	}
	for ; len(f.seeds) > 0; f.seeds = f.seeds[1:] {
		if _, err := f.replay.db.ExecContext(f.replay.ctx, "SET sql_mode = '', foreign_key_checks = 0;"+f.seeds[0]); err != nil {
			return server{}, fmt.Errorf("%s: %w", f.seeds[0], err)
		}
	}
	return f.replay, nil
}

// store copies a table to the replay server and reads it back, which fills in absent columns.
func (f *Fold) store(n name) error {
	replay, err := f.replayServer()
	if err != nil {
		return err
	}
	folded := f.tables[n]
	rows := folded.all()
	if err := replay.write(n, rows); err != nil {
		return fmt.Errorf("store %v: %w", n, err)
	}
	stored, err := replay.read(n)
	if err != nil {
		return err
	}
	// The server forgives 9.5 for 9.50, and that must not hide the mistake.
	unmatched := newTable(folded.key, slices.Clone(stored))
	slices.SortFunc(rows, func(a, b Row) int { return len(b) - len(a) })
	for _, row := range rows {
		if _, err := unmatched.take(row); err != nil {
			return fmt.Errorf("%v: a row is not spelled as SELECT spells it: %w", n, err)
		}
	}
	f.tables[n] = newTable(folded.key, stored)
	return nil
}

func (f *Fold) applyDDL(m *message) error {
	// A statement that touches several tables comes once for each.
	statement := m.Source.Name + m.Txn.ID + m.SQL
	if statement == f.lastStatement {
		return nil
	}
	f.lastStatement = statement
	replay, err := f.replayServer()
	if err != nil {
		return err
	}
	before, err := replay.tables()
	if err != nil {
		return err
	}
	for n, t := range f.tables {
		if before[n] && t.dirty && m.mayTouch(n) {
			if err := f.store(n); err != nil {
				return err
			}
		}
	}
	if err := replay.runDDL(m); err != nil {
		return fmt.Errorf("replay %q: %w", m.SQL, err)
	}
	return f.reload(m, before)
}

func (s server) runDDL(m *message) error {
	conn, err := s.db.Conn(s.ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// This fails for CREATE DATABASE, whose default schema is the one it is about to make.
	_, _ = conn.ExecContext(s.ctx, "USE "+quote(m.DefaultSchema))
	session := fmt.Sprintf("SET foreign_key_checks = 0, sql_mode = '%s', timestamp = %d.%06d", m.SQLMode, m.TS.Unix(), m.TS.Nanosecond()/1000)
	if _, err := conn.ExecContext(s.ctx, session); err != nil {
		return err
	}
	// MySQL logs CREATE TABLE ... SELECT with an ending that only a replica may run.
	if _, err := conn.ExecContext(s.ctx, strings.TrimSuffix(m.SQL, " START TRANSACTION")); err != nil {
		return err
	}
	_, err = conn.ExecContext(s.ctx, "SET sql_mode = DEFAULT, timestamp = DEFAULT")
	return err
}

// reload takes over what a statement left on the replay server.
func (f *Fold) reload(m *message, before map[name]bool) error {
	after, err := f.replay.tables()
	if err != nil {
		return err
	}
	for n := range before {
		if _, kept := after[n]; !kept {
			delete(f.tables, n)
		}
	}
	for n, compared := range after {
		if compared && (!before[n] || m.mayTouch(n)) {
			rows, err := f.replay.read(n)
			if err != nil {
				return err
			}
			f.tables[n] = newTable(nil, rows)
		}
	}
	return nil
}

// mayTouch judges by the statement's text rather than by what Sluice made of it. It errs towards yes.
func (m *message) mayTouch(n name) bool {
	mentions := func(word string) bool {
		word = strings.NewReplacer("`", "`+", `"`, `"+`).Replace(regexp.QuoteMeta(word))
		return regexp.MustCompile(`(?i)(^|[^a-z_])` + word + `(\W|$)`).MatchString(m.SQL)
	}
	if m.Table == "" {
		return n.schema == m.Schema
	}
	return (strings.EqualFold(n.schema, m.DefaultSchema) || mentions(n.schema)) && mentions(n.table)
}
