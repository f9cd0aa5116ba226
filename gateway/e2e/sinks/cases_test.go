package sinks

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// Each case runs on the first server that takes it.
func holdsEveryCase(r *rig) {
	files, err := filepath.Glob("../../testdata/cases/*.sql")
	if err != nil || len(files) == 0 {
		r.t.Fatalf("no cases: %v", err)
	}
	versions := []string{r.db.Version}
	if testAll() {
		versions = append(versions, "9", mysqld.MariaDB)
	}
	for _, version := range versions {
		var cases []*sqlCase
		files = slices.DeleteFunc(files, func(file string) bool {
			script, err := os.ReadFile(file)
			check(r.t, err)
			runs := slices.Contains(strings.Fields(strings.Split(string(script), "\n")[1]), version)
			if runs {
				cases = append(cases, &sqlCase{file: filepath.Base(file), parts: splitCase(string(script))})
			}
			return runs
		})
		if len(cases) > 0 {
			r.t.Run(version, func(t *testing.T) { r.withOwnSource(t, version, `c_\d\d_.*`).runCases(cases) })
		}
	}
}

// withOwnSource returns a rig with the same target, for statements that other scenarios should not meet.
func (r *rig) withOwnSource(t *testing.T, version, databases string) *rig {
	db := mysqld.New(t, mysqld.Options{Version: version, ServerID: 8})
	return &rig{
		Gateway: gateway.New(t), t: t, name: r.name + "-" + strings.ReplaceAll(db.Version, ".", ""), kind: r.kind, target: r.target,
		db: db, conn: session(t, db), databases: databases, provided: r.provided, compared: map[schema.Name]*abi.Table{},
	}
}

// sqlCase is a script in parts, which are in turn DDL and other statements.
type sqlCase struct {
	file  string
	parts [][]string
}

var (
	comment   = regexp.MustCompile(`(?m)^-- .*\n`)
	statement = regexp.MustCompile(`(?s)DELIMITER //\n(.*?)//\nDELIMITER ;\n|(.*?);\n`)
	isDDL     = regexp.MustCompile(`^(/\*!\d+ |SET STATEMENT .* FOR )?(CREATE|ALTER|DROP|RENAME|TRUNCATE|USE|EXECUTE) `)
)

func splitCase(script string) (parts [][]string) {
	parts = [][]string{nil}
	for _, match := range statement.FindAllStringSubmatch(comment.ReplaceAllString(script, ""), -1) {
		text := match[1] + match[2]
		if inDDL := len(parts)%2 == 1; isDDL.MatchString(text) != inDDL && (!inDDL || !strings.HasPrefix(text, "SET ")) {
			parts = append(parts, nil)
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], text)
	}
	return parts
}

// runCases runs the cases twice. What the first run leaves is copied. The second is followed, and compared after
// each part: otherwise the copies that DDL causes would hide what the sink makes of the changes.
func (r *rig) runCases(cases []*sqlCase) {
	r.runSideBySide(cases, func(int) {
		for _, name := range r.tableNames(r.db) {
			r.provideFor(name)
		}
	})
	// These tables last only within a part.
	for database, names := range map[string][]string{"c_13_online": {"_orders_del", "_orders_old"}, "c_14_rename": {"tmp", "words"}} {
		for _, name := range names {
			r.provideFor(schema.Name{Schema: database, Table: name})
		}
	}
	r.Env = []string{"TZ=Asia/Kathmandu", "LC_ALL=tr_TR.UTF-8"}
	r.begin(r.sink())
	r.awaitEqual("the first copy")
	r.runSideBySide(cases, func(part int) { r.awaitEqual(fmt.Sprint("part ", part+1, " of each case")) })
}

func (r *rig) runSideBySide(cases []*sqlCase, afterPart func(int)) {
	conns, longest := make([]*sql.Conn, len(cases)), 0
	for i, c := range cases {
		conns[i], longest = session(r.t, r.db), max(longest, len(c.parts))
	}
	for part := range longest {
		for i, c := range cases {
			if part < len(c.parts) {
				r.runPart(conns[i], c.file, c.parts[part])
			}
		}
		afterPart(part)
	}
}

func (r *rig) runPart(conn *sql.Conn, file string, statements []string) {
	for _, text := range statements {
		// ALTER TABLE ... NOWAIT fails while another connection reads the table.
		r.await("a free table", func() error {
			_, err := conn.ExecContext(r.t.Context(), text)
			if err != nil && !strings.Contains(err.Error(), "Error 1205") {
				r.t.Fatalf("%s: %s: %v", file, text, err)
			}
			return err
		})
	}
}
