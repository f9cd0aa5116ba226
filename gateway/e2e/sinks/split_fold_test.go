package sinks

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/fold"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

// blogDocument is a message in the json format or in canal-json, or a commit record.
type blogDocument struct {
	Op, Table, Phase, Cause string
	Txn                     json.RawMessage
	Rows                    json.RawMessage

	Type string
	Data []fold.Row
	Old  []fold.Row
}

// blogFold is what one output's messages add up to. Package fold would replay the source's DDL, which gives other tables.
type blogFold struct {
	rows map[string]fold.Row
	// whole names the tables whose snapshots have ended. A change of those must fit the stored row.
	whole    map[string]bool
	cascaded bool
}

// text spells a row alike for both formats, since Canal's has only strings.
func text(table string, row fold.Row, columns ...string) string {
	for _, name := range columns {
		table += " " + name + "=" + strings.TrimPrefix(string(row[name]), `"`)
	}
	return table
}

func (f *blogFold) apply(table string, before, after fold.Row, strict bool) error {
	key := func(row fold.Row) string { return text(table, row, "id", "tag") }
	row := fold.Row{}
	if before != nil {
		stored, found := f.rows[key(before)]
		maps.Copy(row, stored)
		if maps.Copy(row, before); strict && (!found || !maps.Equal(row, stored)) {
			return fmt.Errorf("%v does not fit the stored row %v", before, stored)
		}
		delete(f.rows, key(before))
	}
	if after != nil {
		if maps.Copy(row, after); strict && f.rows[key(row)] != nil {
			return fmt.Errorf("%v is already stored", row)
		}
		f.rows[key(row)] = row
	}
	return nil
}

// read folds a message in, and returns how many rows it has.
func (f *blogFold) read(d *blogDocument, replayed bool) (count int, err error) {
	var changes []struct{ Before, After fold.Row }
	if d.Rows != nil {
		err = json.Unmarshal(d.Rows, &changes)
	}
	for i, row := range d.Data {
		c := struct{ Before, After fold.Row }{After: row}
		if d.Type == "DELETE" {
			c.Before, c.After = row, nil
		} else if d.Type == "UPDATE" {
			c.Before = maps.Clone(row)
			maps.Copy(c.Before, d.Old[i])
		}
		changes = append(changes, c)
	}
	for i := 0; err == nil && i < len(changes); i++ {
		err = f.apply(d.Table, changes[i].Before, changes[i].After, f.whole[d.Table] && !replayed)
	}
	f.whole[d.Table] = f.whole[d.Table] || d.Phase == "end"
	f.cascaded = f.cascaded || d.Cause == "cascade" && len(changes) > 0
	return len(changes), err
}

// requireFolds holds each output against SELECT, and the commit records against the messages.
func (b *blog) requireFolds() {
	gateway.ConsumeAll(b.t, gateway.Connect(b.t, b.NATS), b.db, b.name, "flat", func(gateway.Message) {})
	folds, counts := map[string]*blogFold{}, map[string]map[string]int{}
	for _, prefix := range []string{"small", "parts", "flat"} {
		folds[prefix] = &blogFold{rows: map[string]fold.Row{}, whole: map[string]bool{}}
	}
	var many, cutAt int
	gateway.Consume(b.t, b.Admin(), b.name, ">", func(m gateway.Message) bool {
		prefix, _, _ := strings.Cut(m.Subject, ".")
		var d blogDocument
		switch f := folds[prefix]; {
		case strings.HasSuffix(m.Subject, ".log.fence") && many > 0:
			cutAt = many
		case strings.HasSuffix(m.Subject, ".log.commit.small"):
			var record struct {
				Txn  string
				Rows map[string]int
			}
			if check(b.t, json.Unmarshal(m.Data, &record)); counts[record.Txn] != nil && !maps.Equal(record.Rows, counts[record.Txn]) {
				b.t.Errorf("the commit record %s follows %v", m.Data, counts[record.Txn])
			}
		case f != nil:
			check(b.t, json.Unmarshal(m.Data, &d))
			count, err := f.read(&d, m.Header.Get("Sluice-Replay") == "dead-letter")
			if err != nil {
				b.t.Fatalf("message %d on %s: %v", m.Sequence, m.Subject, err)
			}
			var txn struct{ ID string }
			if d.Op == "insert" && strings.Contains(string(d.Rows), `"many"`) {
				many += count
			}
			if prefix == "small" && count > 0 && json.Unmarshal(d.Txn, &txn) == nil {
				if counts[txn.ID] == nil {
					counts[txn.ID] = map[string]int{}
				}
				counts[txn.ID][m.Subject] += count
			}
		}
		return prefix != "flat" || !strings.Contains(m.Subject, "sluice_marker_")
	})
	if cutAt%manyTags == 0 || many != 2*manyTags || !folds["small"].cascaded {
		b.t.Errorf("a kill came after %d of %d rows of one change, and rows of a cascade were seen: %v", cutAt, many, folds["small"].cascaded)
	}
	var want []string
	columns := []string{"id", "tag", "place", "author", "title", "deleted_at"}
	for _, t := range b.expected() {
		for _, row := range t.rows {
			want = append(want, text(t.shape.Name, row, columns...))
		}
	}
	slices.Sort(want)
	for prefix, f := range folds {
		var got []string
		for key, row := range f.rows {
			got = append(got, text(strings.Fields(key)[0], row, columns...))
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			b.t.Errorf("the output %s gives\n%s\nand SELECT gives\n%s", prefix, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}
