package mirror

import (
	"context"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/change/spill"
)

// rowsAtOnce is how many rows a sweep deletes, or a verification reads, in one call.
const rowsAtOnce = 10_000

// What a job notes about an ID.
var (
	inSource, leftSource, inTarget = []byte{0}, []byte{1}, []byte{2}
)

// saw notes a change that came while the job ran.
func (j *job) saw(e *entry) {
	keyless := len(e.table.layout.Key) == 0
	switch {
	case j.seen == nil, keyless && !j.hasRead(*e.origin):
	case !e.deletes:
		j.seen.Add(e.id, inSource)
	case keyless:
		j.seen.Add(e.id, leftSource)
	}
}

// sweep finds the target's rows that the job has not seen, and so the source lacks. A copy deletes them, and a verification reports them.
// In a table without a key, it compares how many there are of each row. The sink's changes wait meanwhile.
func (s *session) sweep(ctx context.Context, t *table, j *job) error {
	if err := s.prepare(ctx, t); err != nil || t.job != j {
		return err
	}
	seen, keyless := j.seen, len(t.layout.Key) == 0
	j.seen = nil // what follows uses it up
	defer seen.Close()
	done := s.allow(longCallTimeout)
	err := s.target.Scan(ctx, &t.layout.Table, func(id string) error {
		seen.Add(id, inTarget)
		return seen.Err
	})
	if done(); err != nil {
		return err
	}
	v := j.verification
	var extra []entry
	err = seen.Each(ctx, func(group spill.Group) error {
		counts := map[string][3]int{}
		err := group(func(id string, note []byte) {
			count := counts[id]
			count[note[0]]++
			counts[id] = count
		})
		for id, count := range counts {
			surplus := count[inTarget[0]] - count[inSource[0]] + count[leftSource[0]]
			if !keyless {
				surplus = min(count[inTarget[0]], 1) - min(count[inSource[0]], count[inTarget[0]], 1)
			}
			if v != nil && surplus != 0 {
				v.differ(t.layout.describe(id, nil), surplus > 0, nil)
			}
			if surplus > 0 && (v == nil || v.repair && !keyless) {
				extra = append(extra, slices.Repeat([]entry{{table: t, id: id, deletes: true}}, surplus)...)
			}
			if len(extra) >= rowsAtOnce && err == nil {
				err, extra = s.store(ctx, extra), nil
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.store(ctx, extra)
}
