package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/fold"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/targets"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// sinkTrial gives lines of the report for the same rows: as a backlog in the stream, as one in the binlog, and as a first copy.
type sinkTrial struct {
	name  string
	rows  int
	kinds []targets.Kind
	// down, if set, is the kind of one more sink, whose server is killed. Such a trial is for memory, and has no loader.
	down *targets.Kind
}

func measureSinks(ctx context.Context, selected *regexp.Regexp) (results []*result, err error) {
	var trials []sinkTrial
	for _, kind := range targets.All {
		trial := sinkTrial{name: kind.Name + " sink", rows: *rows / 2, kinds: []targets.Kind{kind}}
		if kind.Name == targets.OpenSearch.Name || kind.Name == targets.Solr.Name {
			trial.rows /= 5
		}
		trials = append(trials, trial)
	}
	trials = append(trials, sinkTrial{"three sinks with one down", *rows / 2, []targets.Kind{targets.Redis, targets.MySQL}, &targets.Redis})
	for _, trial := range trials {
		measured, err := trial.measure(ctx, selected)
		if err != nil {
			return results, fmt.Errorf("%s: %w", trial.name, err)
		}
		results = append(results, measured...)
	}
	if !selected.MatchString(againstReplica.name) {
		return results, nil
	}
	fmt.Fprintln(os.Stderr, "measuring:", againstReplica.name)
	r := &result{workload: againstReplica}
	for range *runs {
		if err := raceReplica(ctx, r); err != nil {
			return results, fmt.Errorf("%s: %w", r.name, err)
		}
	}
	return append(results, r), nil
}

func (t sinkTrial) measure(ctx context.Context, selected *regexp.Regexp) (results []*result, err error) {
	line := func(name string) *result {
		r := &result{workload: workload{name: t.name + ", " + name}}
		if !selected.MatchString(r.name) || t.down != nil && name == inStream {
			return nil
		}
		if t.down == nil {
			r.against.name, r.target = "a bulk loader", 0.7
		}
		fmt.Fprintln(os.Stderr, "measuring:", r.name)
		results = append(results, r)
		return r
	}
	run := sinkRun{sinkTrial: t, inStream: line(inStream), inBinlog: line("from the binlog"), firstCopy: line("first copy")}
	if len(results) == 0 {
		return nil, nil
	}
	for _, kind := range t.kinds {
		server, remove, err := startTarget(kind)
		if err != nil {
			return nil, err
		}
		defer remove()
		run.servers = append(run.servers, server)
	}
	for n := range *runs {
		if run.compares = n == 0; err == nil {
			err = run.once(ctx)
		}
	}
	return results, err
}

func startTarget(kind targets.Kind) (server targets.Server, remove func(), err error) {
	dir, err := os.MkdirTemp("", "sluice-bench-")
	if err != nil {
		return nil, nil, err
	}
	if server, err = kind.Start(dir); err != nil {
		return nil, nil, errors.Join(err, os.RemoveAll(dir))
	}
	return server, func() { server.Close(); _ = os.RemoveAll(dir) }, nil
}

// sinkRun is a trial with its servers. A line that was not chosen is nil.
type sinkRun struct {
	sinkTrial
	inStream, inBinlog, firstCopy *result
	servers                       []targets.Server
	compares                      bool
}

const sinkDatabase, inStream = "large", "from the stream"

func plainShape(name string) *abi.Table {
	return &abi.Table{Schema: sinkDatabase, Name: name, Key: []int{0}, Columns: []abi.Column{
		{Name: "id", Type: "int", Kind: abi.Int}, {Name: "k", Type: "int", Kind: abi.Int},
		{Name: "c", Type: "char(120)", Kind: abi.Text}, {Name: "pad", Type: "char(60)", Kind: abi.Text},
	}}
}

func (r *sinkRun) once(ctx context.Context) error {
	db, err := startServer(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	b := plainBacklog(sinkDatabase, r.rows, 100, "InnoDB")
	if err := errors.Join(b.setUp(ctx, db), r.clear(ctx)); err != nil {
		return err
	}
	var urls []string
	for _, server := range r.servers {
		urls = append(urls, server.URL())
	}
	takeDown := func() {}
	if r.down != nil {
		server, remove, err := startTarget(*r.down)
		if err != nil {
			return err
		}
		defer remove()
		urls, takeDown = append(urls, server.URL()), server.Kill
	}

	// The lines of backlogs each begin with empty tables, and leave the rows that the first copy needs.
	samples, filled := map[*result]sample{}, false
	fill := func() error { takeDown(); filled = true; return b.fill() }
	for _, turn := range []struct {
		line  *result
		begin lead
	}{{r.inStream, fromStream(fill, b.rows)}, {r.inBinlog, fromBinlog(fill)}, {r.firstCopy, asNew}} {
		switch {
		case turn.line == nil:
			continue
		case turn.line == r.firstCopy && !filled:
			err = fill()
		case turn.line != r.firstCopy && filled:
			_, err = db.DB().ExecContext(ctx, "TRUNCATE "+b.name+".t; TRUNCATE "+b.name+".done")
		}
		if err == nil {
			samples[turn.line], err = timeSinks(ctx, b, urls, turn.begin, r.stored(ctx, b))
		}
		if err = r.check(ctx, b, err); err != nil {
			return err
		}
	}
	var loader sample
	if r.down == nil {
		loader, err = r.load(ctx, b)
	}
	for line, sluice := range samples {
		line.add(b.rows, sluice, loader)
	}
	return err
}

// stored tells when the sinks that are up have all of a backlog's rows. They count a row before it is committed,
// so the last one is looked for in the target.
func (r *sinkRun) stored(ctx context.Context, b *backlog) func(*gateway) bool {
	done := plainShape("done")
	done.Columns = done.Columns[:1]
	return func(g *gateway) bool {
		return g.sinksHave(len(r.servers), b.rows+1) && !slices.ContainsFunc(r.servers, func(server targets.Server) bool {
			rows, _ := server.Rows(ctx, done)
			return len(rows) == 0
		})
	}
}

// check follows a sink's turn, and leaves the targets empty.
func (r *sinkRun) check(ctx context.Context, b *backlog, err error) error {
	if err == nil && r.compares {
		var selected []fold.Row
		selected, err = fold.Select(ctx, b.db.DB(), b.name, "t")
		for _, server := range r.servers {
			copied, unread := server.Rows(ctx, plainShape("t"))
			err = errors.Join(err, unread, fold.CompareCopy(plainShape("t").Columns, copied, selected))
		}
	}
	return errors.Join(err, r.clear(ctx))
}

func (r *sinkRun) clear(ctx context.Context) (err error) {
	for _, server := range r.servers {
		err = errors.Join(err, server.Wipe(ctx))
		for _, table := range []string{"t", "done", "loaded"} {
			err = errors.Join(err, server.Provide(ctx, schema.Name{Schema: sinkDatabase, Table: table}))
		}
	}
	runtime.GC() // so that the bench's own garbage is collected in nobody's time
	return err
}

// load times the plain program. It has read the rows before its clock starts.
func (r *sinkRun) load(ctx context.Context, b *backlog) (sample, error) {
	const batchRows = 10_000
	selected, err := fold.Select(ctx, b.db.DB(), b.name, "t")
	if err != nil {
		return sample{}, err
	}
	rows := make([]targets.Row, len(selected))
	for i, row := range selected {
		rows[i] = targets.Row{}
		for name, value := range row {
			rows[i][name] = new(strings.TrimPrefix(string(value), `"`))
		}
	}
	batches := append(slices.Collect(slices.Chunk(rows, batchRows)), nil)
	runtime.GC()
	began := time.Now()
	err = r.servers[0].Load(ctx, plainShape("loaded"), func() (next []targets.Row) {
		next, batches = batches[0], batches[min(1, len(batches)-1):]
		return next
	})
	elapsed := time.Since(began)
	if err == nil && r.compares {
		var loaded []targets.Row
		if loaded, err = r.servers[0].Rows(ctx, plainShape("loaded")); err == nil && len(loaded) != b.rows {
			err = fmt.Errorf("the loader stored %d of %d rows", len(loaded), b.rows)
		}
	}
	return sample{elapsed: elapsed}, errors.Join(err, r.clear(ctx))
}
