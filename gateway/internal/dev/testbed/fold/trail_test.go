package fold

import (
	"strings"
	"testing"
)

func TestATrailNoticesWhatIsWrongInATableThatIsLaterDropped(t *testing.T) {
	const (
		table  = `"schema":"d","table":"t","key":["id"],`
		create = `{"op":"ddl",` + table + `"kind":"create","columns":[{"name":"id"}],"source":{"offset":1}}`
		insert = `{"op":"insert",` + table + `"rows":[{"after":{"id":1}}],"source":{"offset":10}}`
		alter  = `{"op":"ddl",` + table + `"kind":"alter","columns":[{"name":"id"}],"source":{"offset":20}}`
		drop   = `{"op":"ddl",` + table + `"kind":"drop","source":{"offset":30}}`
	)
	n := name{"d", "t"}
	for want, stream := range map[string][]string{
		"":                      {create, insert, alter, drop},
		"gives 0 rows":          {create, alter, drop},
		"already taken":         {create, insert, insert, alter, drop},
		"only in the stream":    {create, strings.Replace(insert, `"id":1`, `"id":2`, 1), alter, drop},
		"at offset 30":          {create, insert, drop},
		"but not on the source": {create, insert, alter},
	} {
		exists := map[name]bool{n: true}
		trail := newTrail()
		trail.looks = []look{
			{offset: 10, exists: exists, rows: map[name][]Row{n: nil}},
			{offset: 20, exists: exists, rows: map[name][]Row{n: {{"id": "1"}}}},
			{offset: 30, exists: exists, rows: map[name][]Row{n: {{"id": "1", "added": "7"}}}},
			{offset: 40},
		}
		for _, document := range stream {
			trail.Apply([]byte(document))
		}
		if _, err := trail.Finish(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
