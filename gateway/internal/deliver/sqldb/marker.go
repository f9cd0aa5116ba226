package sqldb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// markers has a row for each sink. It is updated in the transaction of the rows that it stands for.
var markers = &sink.Table{
	Target: schema.Name{Schema: "_sluice", Table: "sinks"},
	Key:    []int{0},
	Columns: []sink.Column{
		sink.NewColumn(abi.Column{Name: "owner", Type: "varchar(160)", Kind: abi.Text}),
		sink.NewColumn(abi.Column{Name: "claim", Type: "bigint", Kind: abi.Int}),
		sink.NewColumn(abi.Column{Name: "version", Type: "bigint", Kind: abi.Int}),
		sink.NewColumn(abi.Column{Name: "position", Type: "varchar(64)", Kind: abi.Text}),
	},
}

const lockInterval = 50 * time.Millisecond

// readMarker returns zeros if the table or the sink's row is missing.
func (s *target) readMarker(ctx context.Context) (claim uint64, m sink.Marker, err error) {
	t, err := s.plan(ctx, markers)
	if err != nil || t.found == nil {
		return 0, m, err
	}
	err = s.db.read(ctx, t, t.columns[1:], []sink.Row{{{Text: s.options.Owner}}}, func(row sink.Row) error {
		var claimErr, versionErr error
		claim, claimErr = strconv.ParseUint(row[0].Text, 10, 64)
		m.Version, versionErr = strconv.ParseUint(row[1].Text, 10, 64)
		m.Position = row[2].Text
		return cmp.Or(claimErr, versionErr)
	})
	return claim, m, err
}

// Claim ends the connection of the former leader, which rolls back its open transaction.
func (s *target) Claim(ctx context.Context, version uint64) error {
	for taken := false; ; {
		// The look after the lock is the one that counts. Those before it spare the connection of a newer leader.
		claim, m, err := s.readMarker(ctx)
		switch {
		case err != nil:
			return err
		case claim > version:
			return errors.New("a newer leader has claimed the target")
		case taken:
			if err := s.Prepare(ctx, markers); err != nil {
				return err
			}
			s.claim = version
			row := sink.Row{{Text: s.options.Owner}, {Text: fmt.Sprint(version)}, {Text: fmt.Sprint(m.Version)}, {Text: m.Position}}
			return s.db.put(ctx, s.tables[markers], []sink.Row{row})
		}
		if taken, err = s.db.lock(ctx, "sluice:"+digest(s.options.Owner)); err != nil {
			return fmt.Errorf("end the connection of the former leader: %w", err)
		} else if !taken {
			time.Sleep(lockInterval)
		}
	}
}

func (s *target) Marker(ctx context.Context) (sink.Marker, error) {
	_, m, err := s.readMarker(ctx)
	if err == nil && s.marker == nil {
		s.marker = &m
	}
	return m, err
}

func (s *target) Commit(ctx context.Context, m sink.Marker) error {
	if s.marker == nil {
		if _, err := s.Marker(ctx); err != nil {
			return err
		}
	}
	if err := s.begin(ctx); err != nil {
		return err
	}
	literal := s.db.literal
	matched, err := s.db.exec(ctx, fmt.Sprintf(
		"UPDATE _sluice.sinks SET version = %d, %[2]s = %s WHERE owner = %s AND claim = %d AND version = %d AND %[2]s = %[7]s",
		m.Version, s.db.quote("position"), literal(m.Position), literal(s.options.Owner), s.claim, s.marker.Version, literal(s.marker.Position)))
	if err != nil {
		return err
	} else if matched != 1 {
		return errors.New("the marker in _sluice.sinks has changed: the target was emptied or restored, or has a newer leader")
	}
	_, err = s.db.exec(ctx, "COMMIT")
	s.written, s.marker = nil, &m
	return err
}
