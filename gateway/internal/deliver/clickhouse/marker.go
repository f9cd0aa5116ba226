package clickhouse

import (
	"context"
	"errors"
	"strconv"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
)

// Each sink has a claim and a marker in this table. Merges leave only the highest version of each.
const markerTable = "(owner String, kind String, version UInt64, position String) ENGINE = ReplacingMergeTree(version) ORDER BY (owner, kind)"

func (c *target) Claim(ctx context.Context, version uint64) error {
	columns, err := c.columns(ctx, c.markers)
	if err == nil && len(columns) == 0 {
		err = c.create(ctx, c.markers, markerTable)
	}
	if err == nil {
		err = c.store(ctx, "claim", sink.Marker{Version: version})
	}
	if err != nil {
		return err
	}
	c.claim, c.latest = version, version
	return c.checkClaim(ctx)
}

func (c *target) Marker(ctx context.Context) (sink.Marker, error) {
	m, err := c.readMarker(ctx)
	if err == nil && c.marker == nil {
		c.marker = &m
	}
	return m, err
}

func (c *target) Commit(ctx context.Context, m sink.Marker) error {
	stored, err := c.readMarker(ctx)
	if err != nil {
		return err
	}
	if c.marker != nil && stored != *c.marker {
		return errors.New("the sink's marker has changed in the target, which may have lost data")
	}
	c.marker = &m
	return c.store(ctx, "marker", m)
}

// checkClaim comes before each change to the target. For one that is already on its way, the rows' versions decide.
func (c *target) checkClaim(ctx context.Context) error {
	_, err := c.readMarker(ctx)
	return err
}

// readMarker fails if this connection has claimed, and a later one has too.
func (c *target) readMarker(ctx context.Context) (m sink.Marker, err error) {
	rows, err := c.texts(ctx, "FROM "+quoteTable(c.markers)+" FINAL WHERE owner = "+quoteText(c.options.Owner), "kind", "version", "position")
	if number := code(err); number == unknownTable || number == unknownDatabase {
		return m, nil
	}
	for _, row := range rows {
		switch version, _ := strconv.ParseUint(row[1], 10, 64); {
		case row[0] == "marker":
			m = sink.Marker{Version: version, Position: row[2]}
		case c.claim != 0 && version > c.claim:
			return m, errors.New("another gateway has taken over the sink's target")
		}
	}
	return m, err
}

func (c *target) store(ctx context.Context, kind string, m sink.Marker) error {
	return c.exec(ctx, "INSERT INTO %s (owner, kind, version, position) VALUES (%s, '%s', %d, %s)",
		quoteTable(c.markers), quoteText(c.options.Owner), kind, m.Version, quoteText(m.Position))
}
