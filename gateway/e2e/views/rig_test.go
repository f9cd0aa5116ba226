package views

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/cascade"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/view"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/fold"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

// definition is a view's settings. In its SQL, "db." stands for the rig's database.
type definition struct {
	SQL  string   `json:"sql"`
	Key  []string `json:"key,omitempty"`
	Rate int      `json:"rows_per_second,omitempty"`
}

// rig is a gateway whose instance shop has views, and captures one database but for the tables named hidden*.
type rig struct {
	*gateway.Gateway
	session
	// source is what the gateway reads. The session writes to it, or to its primary.
	source   *mysqld.Server
	database string
	views    map[string]definition
	// settings are further lines of the instance.
	settings []string
	// watch, if set, sees each message, also those of tables.
	watch func(message)

	// nats is set if it is external.
	nats jetstream.JetStream

	oracle   session
	replicas map[string]*replica
	// stream is that of the running gateway, once it has been read, and next the first sequence that is not folded.
	stream jetstream.Stream
	next   uint64
}

func newRig(t *testing.T, db *mysqld.Server, database, statements string, views map[string]definition) *rig {
	t.Helper()
	r := &rig{Gateway: gateway.New(t), source: db, database: database, views: views, replicas: map[string]*replica{}, next: 1}
	r.session = connect(t, db, fmt.Sprintf("DROP DATABASE IF EXISTS %[1]s; CREATE DATABASE %[1]s CHARACTER SET utf8mb4; USE %[1]s; %s", database, statements))
	r.oracle = connect(t, db, "SET sql_mode = '', group_concat_max_len = 1000000")
	return r
}

func (r *rig) sql(name string) string {
	return strings.ReplaceAll(r.views[name].SQL, "db.", r.database+".")
}

// define writes the instance's file.
func (r *rig) define(g *gateway.Gateway) {
	views := map[string]definition{}
	for name, d := range r.views {
		d.SQL = r.sql(name)
		views[r.database+"."+name] = d
	}
	text, err := json.Marshal(views)
	check(r.t, err)
	g.Instance("shop", append(slices.Clone(r.settings), "source: "+r.source.URL(), "views: "+string(text),
		`tables: {include: ['`+r.database+`\..*'], exclude: ['.*\.hidden.*'], optional: ['`+r.database+`\..*']}`)...)
}

// begin starts the gateway, and requires each view's first snapshot. Later ones are counted from none.
func (r *rig) begin(settings ...string) {
	r.t.Helper()
	r.settings = settings
	r.define(r.Gateway)
	r.StartReady()
	r.Await("the foreign keys to be followed", func() bool {
		s := r.status().Cascades
		return s == nil || !slices.ContainsFunc(s.Keys, func(k cascade.Key) bool { return k.State != cascade.Followed && k.State != cascade.Logged })
	})
	r.settle()
	r.requireSnapshots(slices.Collect(maps.Keys(r.views))...)
}

func (r *rig) reload() {
	r.t.Helper()
	before := strings.Count(r.Log(), "reloaded")
	r.define(r.Gateway)
	r.Await("the reload", func() bool { return strings.Count(r.Log(), "reloaded") > before })
}

func (r *rig) restart() {
	r.t.Helper()
	r.Kill()
	r.stream = nil
	r.StartReady()
}

func (r *rig) instance() (s status.Instance) {
	if r.API("/instances/shop", &s) == nil && s.State == status.Halted {
		r.t.Fatal("the instance has halted: ", s.Reason)
	}
	return s
}

func (r *rig) status() status.Source { return append(r.instance().Sources, status.Source{})[0] }

func (r *rig) view(name string) view.Status {
	for _, v := range r.status().Views {
		if v.Name.Table == name {
			return v
		}
	}
	return view.Status{}
}

func (r *rig) replica(name string) *replica {
	if r.replicas[name] == nil {
		r.replicas[name] = &replica{rows: map[string]fold.Row{}}
	}
	return r.replicas[name]
}

func (r *rig) jetStream() jetstream.JetStream {
	if r.nats == nil {
		return r.Admin()
	}
	return r.nats
}

func (r *rig) openStream() jetstream.Stream {
	if r.stream == nil {
		opened, err := r.jetStream().Stream(r.t.Context(), stream.Name("shop"))
		check(r.t, err)
		r.stream = opened
	}
	return r.stream
}

// awaitCheckpoint waits for the next one. Without it, a restart would find the stale keys in the binlog again.
func (r *rig) awaitCheckpoint() {
	r.t.Helper()
	info, err := r.openStream().Info(r.t.Context())
	check(r.t, err)
	r.Await("a checkpoint", func() bool {
		last, err := r.openStream().GetLastMsgForSubject(r.t.Context(), "_sluice.shop.log.checkpoint")
		return err == nil && last.Sequence > info.State.LastSeq
	})
}

// each visits the stored messages under a prefix from a sequence on, and returns the sequence after them.
func (r *rig) each(prefix string, from uint64, visit func(data []byte) error) uint64 {
	r.t.Helper()
	for {
		stored, err := r.openStream().GetMsg(r.t.Context(), from, jetstream.WithGetMsgSubject(prefix+".>"))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return from
		}
		check(r.t, err)
		if err := visit(stored.Data); err != nil {
			r.t.Fatalf("message %d: %v\n%.1000s", stored.Sequence, err, stored.Data)
		}
		from = stored.Sequence + 1
	}
}

// read folds what the stream has gained.
func (r *rig) read() {
	r.t.Helper()
	r.next = r.each("cdc.shop", r.next, func(data []byte) error {
		var m message
		if err := json.Unmarshal(data, &m); err != nil {
			return err
		}
		if r.watch != nil {
			r.watch(m)
		}
		if _, isView := r.views[m.Table]; !isView {
			return nil
		}
		return r.replica(m.Table).apply(m)
	})
}

// requireSnapshots requires that just these views have had a snapshot since the last call, and each only one.
func (r *rig) requireSnapshots(names ...string) {
	r.t.Helper()
	for name := range r.views {
		c := r.replica(name)
		if len(c.snapshots) > 1 || (len(c.snapshots) == 1) != slices.Contains(names, name) {
			r.t.Errorf("%s had snapshots with the causes %q, and only %q should have one\n%s", name, c.snapshots, names, r.sql(name))
		}
		c.snapshots = nil
	}
}

func (r *rig) succeeds(command, want string) {
	r.t.Helper()
	if output, err := r.Run(strings.Fields(command)...); err != nil || !strings.Contains(output, want) {
		r.t.Fatalf("sluice %s: %v; want %q in\n%s", command, err, want, output)
	}
}
