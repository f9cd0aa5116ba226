package decode

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func mariaDBSamples() []sample {
	addresses := of("INET6", "'::ffff:192.0.2.1'", "'::192.0.2.1'", "'::ffff:0:0'", "'::fffe:1:1'")
	for zeros := range 256 {
		groups := make([]string, 8)
		for i := range groups {
			groups[i] = fmt.Sprintf("%x", (zeros>>i&1)*(0xa0+i))
		}
		addresses.values = append(addresses.values, "'"+strings.Join(groups, ":")+"'")
	}
	return []sample{
		addresses,
		of("INET4", "'0.0.0.0'", "'10.0.0.0'", "'255.1.2.32'"),
		of("UUID", "'123e4567-e89b-12d3-a456-426614174000'", "'00000000-0000-0000-0000-000000000000'",
			"'018f4567-e89b-72d3-a456-426614174020'", "'123e4567-e89b-42d3-0456-000000000000'"),
		of("JSON", `'{"b": 1.0,  "a":"😀"}'`),
		of("VARCHAR(254) COMPRESSED CHARSET latin1", "''", "'é'", "REPEAT('é',254)"),
		of("VARCHAR(255) COMPRESSED CHARSET latin1", "'é'", "REPEAT('é',255)"),
		of("VARBINARY(500) COMPRESSED", "REPEAT(X'00',500)"),
		of("TEXT COMPRESSED", "REPEAT('long é ',200)", "''"),
		of("TINYBLOB COMPRESSED", "REPEAT('b',200)", "'b'"),
	}
}

func (s source) testMariaDBTypes(t *testing.T) {
	s.check(t, "own", fill("own", mariaDBSamples()))
	s.check(t, "wrapped", "SET column_compression_zlib_wrap = ON;"+fill("wrapped", []sample{of("LONGTEXT COMPRESSED", "REPEAT('é',99999)")}))

	s.Exec(t, "SET GLOBAL log_bin_compress = ON")
	defer s.Exec(t, "SET GLOBAL log_bin_compress = OFF")
	_, events := s.check(t, "squeezed", fill("squeezed", s.stringSamples()))
	for _, kind := range []byte{166, 167} {
		if !slices.ContainsFunc(events, func(e event) bool { return e.kind == kind }) {
			t.Errorf("the server logged no event of type %d", kind)
		}
	}
}

func (s source) testOldTimes(t *testing.T) {
	s.Exec(t, "SET GLOBAL mysql56_temporal_format = OFF")
	defer s.Exec(t, "SET GLOBAL mysql56_temporal_format = ON")
	_, events := s.check(t, "old_times", fill("old_times", timeSamples()))
	if tm, _ := ParseTableMap(events[0].tableMap); !slices.Contains(tm.types, typeOldDateTime) {
		t.Error("the server did not use the old formats")
	}
}

func (s source) testSystemVersioning(t *testing.T) {
	const statements = `INSERT INTO versioned VALUES (1,1,'a'),(2,2,'b'); UPDATE versioned SET v = 10 WHERE id = 1;
		DELETE FROM versioned WHERE id = 2; DELETE HISTORY FROM versioned; REPLACE INTO versioned VALUES (1,11,'c');`
	table, _ := s.check(t, "versioned", "CREATE TABLE versioned (id INT PRIMARY KEY, v INT, url TEXT, UNIQUE (url)) WITH SYSTEM VERSIONING;"+statements)
	events := s.record(t, "SET binlog_row_image = MINIMAL; UPDATE versioned SET v = 12; DELETE FROM versioned;")
	var ops []string
	for _, c := range s.changes(t, table, events) {
		ops = append(ops, fmt.Sprint(c.op, " ", c.before[:min(1, len(c.before))]))
	}
	if !slices.Equal(ops, []string{"update [1]", "delete [1]"}) {
		t.Errorf("minimal images give %v", s.changes(t, table, events))
	}
}
