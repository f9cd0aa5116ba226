// Package clickhouse keeps ReplacingMergeTree tables equal to a sink's tables, through ClickHouse's HTTP interface.
//
// Each change is an inserted row with a version, and a delete is one with _deleted set. So a late write never wins.
package clickhouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink/httpapi"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/schema"
)

type target struct {
	options sink.Options
	markers schema.Name
	connection
}

// connection holds what lasts from Connect to Close.
type connection struct {
	client *httpapi.Client
	// release is the server's version, with 2208 for 22.8.
	release int
	zone    string
	// claim is the version that was claimed, and latest the highest that was claimed or written.
	claim, latest uint64
	// marker is what the target should hold, once that is known.
	marker *sink.Marker
	// offsets holds what is added to the versions of a table's rows.
	offsets map[schema.Name]uint64
}

// New is a sink.Kind.
func New(o sink.Options) (sink.Target, error) {
	if len(o.Endpoint.Query) > 0 || strings.Contains(o.Endpoint.Path, "/") {
		return nil, errors.New("url: expected clickhouse://host:8123 or clickhouse://host:8123/database, without options")
	}
	return &target{options: o, markers: schema.Name{Schema: cmp.Or(o.Endpoint.Path, "_sluice"), Table: "_sluice_markers"}}, nil
}

func (c *target) Name(table schema.Name, template string) (schema.Name, error) {
	name, err := sink.ExpandPair(cmp.Or(template, "{table}"), cmp.Or(c.options.Endpoint.Path, "{schema}"), table)
	if err == nil && (slices.Contains([]string{"system", "information_schema", "INFORMATION_SCHEMA"}, name.Schema) || strings.HasPrefix(name.Table, "_sluice_")) {
		err = fmt.Errorf("the name %s is kept for ClickHouse's or Sluice's own use; give the table another target under mappings", name)
	}
	return name, err
}

func (c *target) ID(t *sink.Table, row sink.Row) string { return sink.JoinKey(t, row) }

func (c *target) Connect(ctx context.Context) (sink.Traits, error) {
	port := "8123"
	if c.options.Endpoint.Scheme == "clickhouse+https" || c.options.TLS != (conf.TLS{}) {
		port = "8443"
	}
	_, err := httpapi.Connect(&c.options, port, "", func(client *httpapi.Client) error {
		c.connection = connection{client: client, offsets: map[schema.Name]uint64{}}
		return c.greet(ctx)
	})
	return sink.Traits{FewWrites: true}, err
}

func (c *target) greet(ctx context.Context) error {
	rows, err := c.texts(ctx, "", "version()", "timezone()")
	if err != nil && !errors.Is(err, errBadReply) {
		return err
	}
	var major, minor int
	if len(rows) == 1 {
		_, _ = fmt.Sscanf(rows[0][0], "%d.%d", &major, &minor) // checked below
		c.release, c.zone = major*100+minor, rows[0][1]
	}
	if c.release < 1816 {
		return fault.Haltf("the server is not ClickHouse 18.16 or later; check that the URL names its HTTP port, which is 8123 by default")
	}
	return nil
}

// modern reports whether the server has Date32 and DateTime64 with their whole range, and the other things that came before those.
func (c *target) modern() bool { return c.release >= 2208 }

func (c *target) Close() { c.client.Close() }

func (c *target) Permitted(ctx context.Context, tables []*sink.Table) error {
	readOnly, err := c.texts(ctx, "FROM system.settings WHERE name = 'readonly' AND value != '0'", "value")
	if len(readOnly) > 0 {
		return fault.Haltf("the user may only read; give it a profile with readonly = 0")
	}
	if err != nil || c.release < 2501 { // an older server has no CHECK GRANT
		return err
	}
	var lacks []string
	for _, t := range append([]*sink.Table{{Target: c.markers}}, tables...) {
		needs, err := c.grants(ctx, t)
		if err != nil {
			return err
		}
		for _, grant := range needs {
			if reply, err := c.post(ctx, []byte("CHECK GRANT "+grant)); err != nil {
				return err
			} else if !strings.HasPrefix(string(reply), "1") && !slices.Contains(lacks, grant) {
				lacks = append(lacks, grant)
			}
		}
	}
	if len(lacks) > 0 {
		return fault.Haltf("the user lacks rights; grant it %s", strings.Join(lacks, "; "))
	}
	return nil
}

// grants lists the rights that a table needs.
func (c *target) grants(ctx context.Context, t *sink.Table) ([]string, error) {
	database := " ON " + quoteName(t.Target.Schema) + ".*"
	needs := []string{"SELECT, INSERT ON " + quoteTable(t.Target)}
	columns, err := c.columns(ctx, t.Target)
	switch {
	case err != nil:
		return nil, err
	case t.Own: // a rebuild makes a second table
		needs = []string{"SELECT, INSERT, CREATE TABLE, ALTER TABLE, DROP TABLE" + database}
	case len(columns) == 0:
		needs = append(needs, "CREATE TABLE ON "+quoteTable(t.Target))
	case t.Target != c.markers:
		needs = append(needs, "ALTER ADD COLUMN ON "+quoteTable(t.Target))
	}
	exists, err := c.hasDatabase(ctx, t.Target.Schema)
	if !exists {
		needs = append(needs, "CREATE DATABASE"+database)
	}
	return needs, err
}
