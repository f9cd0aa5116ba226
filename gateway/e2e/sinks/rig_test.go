package sinks

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/mirror"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/targets"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// pollInterval keeps the test's own questions from loading the servers.
const pollInterval = 40 * time.Millisecond

// rig is a source, a gateway and a target. The gateway's instance has a sink named copy.
type rig struct {
	*gateway.Gateway
	t      *testing.T
	name   string
	kind   targets.Kind
	target targets.Server
	db     *mysqld.Server
	conn   *sql.Conn
	// databases is an RE2 pattern for those that the instance captures.
	databases string
	// expect turns the source's tables into what the target should hold.
	expect func([]*table) []*table
	// excused, if set, tells whether a table may differ.
	excused func(*table) bool
	// compared holds the last shape of each table that was ever compared, and provided those that the target is ready for.
	compared map[schema.Name]*abi.Table
	provided map[schema.Name]bool
}

func newRig(t *testing.T, shared *servers, name string) *rig {
	r := &rig{t: t, name: name, kind: shared.kind, databases: name, provided: map[schema.Name]bool{}, compared: map[schema.Name]*abi.Table{}}
	var err error
	r.target, err = shared.target()
	check(t, err)
	r.db, err = shared.source()
	check(t, err)
	r.conn = session(t, r.db)
	r.exec("CREATE DATABASE " + name + "; USE " + name)
	r.Gateway = gateway.New(t)
	return r
}

// session returns a connection whose settings reach no other user of the pool.
func session(t *testing.T, db *mysqld.Server) *sql.Conn {
	conn, err := db.DB().Conn(t.Context())
	check(t, err)
	t.Cleanup(func() { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) })
	return conn
}

func (r *rig) exec(statements string) {
	r.t.Helper()
	if _, err := r.conn.ExecContext(r.t.Context(), statements); err != nil {
		r.t.Fatalf("%.200s: %v", statements, err)
	}
}

// numbers is a table of the numbers i from 1 to count, which is at most 1000.
func numbers(count int) string {
	return fmt.Sprintf("(WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) SELECT i FROM n) numbers", count)
}

func (r *rig) transactional() bool { return r.kind.Name == "mysql" || r.kind.Name == "postgres" }

func (r *rig) table(name string) schema.Name { return schema.Name{Schema: r.name, Table: name} }

// provide does for tables of the scenario's database what a user must do before a sink can write them.
func (r *rig) provide(tables ...string) {
	r.t.Helper()
	for _, name := range tables {
		r.provideFor(r.table(name))
	}
}

func (r *rig) provideFor(name schema.Name) {
	r.t.Helper()
	if !r.provided[name] {
		check(r.t, r.target.Provide(r.t.Context(), name))
		r.provided[name] = true
	}
}

// sink is the line that defines the sink, with further settings.
func (r *rig) sink(settings ...string) string {
	return "sinks: {copy: {" + strings.Join(append(settings, "url: '"+r.target.URL()+"'"), ", ") + "}}"
}

func (r *rig) definition(lines ...string) []string {
	return append(lines, "source: {url: '"+r.db.URL()+"'}", r.captured())
}

func (r *rig) captured() string {
	pattern := `'(?:` + r.databases + `)\..*'`
	return "tables: {include: [" + pattern + "], optional: [" + pattern + "]}"
}

// define writes the instance's file, which a running gateway takes up.
func (r *rig) define(lines ...string) { r.Instance(r.name, r.definition(lines...)...) }

func (r *rig) begin(lines ...string) {
	r.t.Helper()
	r.define(lines...)
	r.StartReady()
}

// await waits until a condition returns nil, and otherwise fails with what it last returned.
func (r *rig) await(what string, condition func() error) {
	r.t.Helper()
	deadline := time.Now().Add(gateway.Patience)
	for err := condition(); err != nil; err = condition() {
		if time.Now().After(deadline) {
			s, _ := r.status("copy")
			shown, _ := json.Marshal(s)
			r.t.Fatalf("waited in vain for %s: %v\nthe sink: %s", what, err, shown)
		}
		time.Sleep(pollInterval)
	}
}

func (r *rig) instance() (s status.Instance, err error) {
	if err = r.API("/instances/"+r.name, &s); err == nil && (s.State == status.Halted || s.Refused != "") {
		r.t.Fatalf("the instance is %v: %s%s", s.State, s.Reason, s.Refused)
	}
	return s, err
}

func (r *rig) status(sink string) (mirror.Status, error) {
	s, err := r.instance()
	if i := slices.IndexFunc(s.Sinks, func(s mirror.Status) bool { return s.Name == sink }); i >= 0 {
		return s.Sinks[i], nil
	}
	if err == nil {
		err = fmt.Errorf("the status has no sink %s", sink)
	}
	return mirror.Status{}, err
}

func (r *rig) awaitStatus(sink, what string, holds func(mirror.Status) bool) (s mirror.Status) {
	r.t.Helper()
	r.await(what, func() (err error) {
		if s, err = r.status(sink); err == nil && !holds(s) {
			err = fmt.Errorf("%s is %s", sink, s.State)
		}
		return err
	})
	return s
}

// awaitHalt waits for the sink to halt, and requires that its reason has the texts.
func (r *rig) awaitHalt(texts ...string) {
	r.t.Helper()
	s := r.awaitStatus("copy", "a halt", func(s mirror.Status) bool { return s.State == mirror.Halted })
	for _, text := range texts {
		if !strings.Contains(s.Reason, text) {
			r.t.Errorf("the reason for the halt lacks %q: %s", text, s.Reason)
		}
	}
}

func (r *rig) awaitFollowing() mirror.Status {
	r.t.Helper()
	return r.awaitStatus("copy", "the sink to follow", func(s mirror.Status) bool { return s.State == mirror.Following })
}

func (r *rig) command(args ...string) string {
	r.t.Helper()
	output, err := r.Run(args...)
	if err != nil {
		r.t.Fatalf("sluice %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return output
}
