package decode

import (
	"maps"
	"regexp"
	"slices"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// Errors reach logs and alarms unmasked. Every byte of real rows is damaged in turn, and each error
// must be one of a few fixed sentences, so that no spelling of a value can be in it.
func TestErrorsNeverQuoteRowData(t *testing.T) {
	fixed := regexp.MustCompile(`^(column [a-z]+: )?[a-zA-Z' ]+$|^a rows event has \d+ columns and its table map has \d+$`)
	secret := regexp.MustCompile(`(?i)ecre|opaque`)
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) {
			s := source{mysqld.New(t, mysqld.Options{Version: version})}
			events := s.record(t, `CREATE TABLE t (n DECIMAL(20,5), e ENUM('secret'), s SET('secret'), b BINARY(6), v VARCHAR(20) CHARSET gbk, j JSON);
				INSERT INTO t VALUES (4111111111.11111, 1, 1, 'secret', 'secret', JSON_OBJECT('secret', JSON_ARRAY('secret', 1.5), 'opaque', NOW()));
				/*!80003 SET binlog_row_value_options = PARTIAL_JSON */;
				UPDATE t SET j = JSON_SET(j, '$.secret[0]', 'ecre')`)
			table, seen := s.define(t, "t"), map[string]bool{}
			for _, e := range events {
				for at := range e.body {
					for _, flip := range []byte{0x01, 0x08, 0x40, 0xff} {
						damaged := slices.Clone(e.body)
						damaged[at] ^= flip
						if _, err := decodeAll(table, []event{{e.tableMap, e.kind, damaged}}, s.options()); err != nil {
							seen[err.Error()] = true
						}
					}
				}
			}
			for text := range seen {
				if !fixed.MatchString(text) || secret.MatchString(text) {
					t.Errorf("%q may quote a value", text)
				}
			}
			all := slices.Collect(maps.Keys(seen))
			wanted := []string{"column n: ", "column e: ", "column s: ", "ends inside a row"}
			if !s.IsMariaDB() { // its JSON is text
				wanted = append(wanted, "column j: ")
			}
			for _, want := range wanted {
				if !slices.ContainsFunc(all, regexp.MustCompile(want).MatchString) {
					t.Errorf("no damage gave an error with %q: %q", want, all)
				}
			}
		})
	}
}
