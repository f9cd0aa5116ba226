package views

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/view"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/fold"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

// binlogEnd returns a test of whether a position has passed all that the source has logged by now.
func (r *rig) binlogEnd() func(position string) bool {
	logs := r.oracle.query("SHOW BINARY LOGS")
	last := logs[len(logs)-1]
	end, err := strconv.Atoi(string(last["File_size"]))
	check(r.t, err)
	return func(position string) bool {
		file, digits, _ := strings.Cut(position, ":")
		offset, _ := strconv.Atoi(digits)
		return fold.Text(file) > last["Log_name"] || fold.Text(file) == last["Log_name"] && offset >= end
	}
}

// currency returns a test of whether the status says that the views have all that is committed by now.
func (r *rig) currency() func() bool {
	passed := r.binlogEnd()
	return func() bool {
		s := r.status()
		return passed(s.Position) && len(s.Views) == len(r.views) && !slices.ContainsFunc(s.Views, func(v view.Status) bool {
			if v.State == view.Stopped {
				r.t.Fatalf("%v has stopped: %s\n%s", v.Name, v.Reason, r.sql(v.Name.Table))
			}
			return v.State != view.Current
		})
	}
}

// comparison runs the queries, and returns a function that reads the stream and tells how it differs from them.
func (r *rig) comparison() func() error {
	r.t.Helper()
	selected := map[string][]fold.Row{}
	for name := range r.views {
		selected[name] = r.oracle.query(r.sql(name))
	}
	return func() (err error) {
		r.read()
		for name, rows := range selected {
			if difference := r.replica(name).differs(rows); difference != nil {
				err = errors.Join(err, fmt.Errorf("%s: %s\n%w", name, r.sql(name), difference))
			}
		}
		return err
	}
}

// settle waits until the status says that the views are current, and requires that they then equal their queries.
func (r *rig) settle() {
	r.t.Helper()
	r.Await("the views to be current", r.currency())
	check(r.t, r.onceStored(r.comparison()))
}

// onceStored compares again after the next checkpoint if there is a difference. The status is ahead of the stream by what NATS has yet to acknowledge.
func (r *rig) onceStored(differs func() error) error {
	r.t.Helper()
	if differs() == nil {
		return nil
	}
	js, passed := r.jetStream(), r.binlogEnd()
	r.Await("a checkpoint of current views", func() bool {
		cursors, err := stream.Cursors(r.t.Context(), js, "shop")
		c := cursors["shop"]
		return err == nil && c != nil && passed(c.Position.Point.String()) &&
			!slices.ContainsFunc(view.Statuses(c.Views), func(v view.Status) bool { return v.State != view.Current })
	})
	return differs()
}

// step runs statements, and waits until the views equal their queries. It is quicker than settle, since the status comes later than the rows.
func (r *rig) step(statements string) {
	r.t.Helper()
	r.exec(statements)
	r.awaitEqual(statements)
}

func (r *rig) awaitEqual(after string) {
	r.t.Helper()
	current, differs := r.currency(), r.comparison()
	r.Await("the views to equal their queries", func() bool {
		if !current() {
			return differs() == nil
		}
		if err := r.onceStored(differs); err != nil {
			r.t.Fatalf("after %s\n%v", after, err)
		}
		return true
	})
}
