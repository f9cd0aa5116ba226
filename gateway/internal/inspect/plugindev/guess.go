package plugindev

import (
	"encoding/json"
	"regexp"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/inspect/jsonrow"
)

// guesses lists types, narrowest first, each with the JSON values that it can hold.
var guesses = []struct {
	sqlType string
	holds   func(value []byte) bool
}{
	{"bigint", decodes[int64]},
	{"bigint unsigned", decodes[uint64]},
	{"double", decodes[float64]},
	{"decimal", regexp.MustCompile(`^"-?(0|[1-9]\d*)\.\d+"$`).Match},
	{"date", regexp.MustCompile(`^"\d{4}-\d\d-\d\d"$`).Match},
	{"time", regexp.MustCompile(`^"-?\d{2,3}:\d\d:\d\d(\.\d{1,6})?"$`).Match},
	{"datetime", regexp.MustCompile(`^"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d{1,6})?"$`).Match},
	{"timestamp", regexp.MustCompile(`^"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,6})?Z"$`).Match},
	{"text", decodes[string]},
}

func decodes[T any](value []byte) bool { return json.Unmarshal(value, new(T)) == nil }

// guessColumns describes a table from its rows alone.
func guessColumns(images []jsonrow.Row, key []string) (columns []column) {
	var names []string
	values := map[string][]json.RawMessage{}
	// The widest row goes first, since it is the likeliest to have the table's order.
	for _, image := range slices.SortedStableFunc(slices.Values(images), func(a, b jsonrow.Row) int { return len(b) - len(a) }) {
		for _, m := range image {
			if values[m.Name] == nil {
				names = append(names, m.Name)
			}
			values[m.Name] = append(values[m.Name], m.Value)
		}
	}
	for _, name := range key {
		if values[name] == nil {
			names = append(names, name)
		}
	}
	for _, name := range names {
		columns = append(columns, column{Name: name, Type: guessType(values[name]), Nullable: !slices.Contains(key, name)})
	}
	return columns
}

func guessType(values []json.RawMessage) string {
	values = slices.DeleteFunc(values, func(v json.RawMessage) bool { return string(v) == "null" })
	if len(values) == 0 {
		return "text"
	}
	for _, guess := range guesses {
		if !slices.ContainsFunc(values, func(v json.RawMessage) bool { return !guess.holds(v) }) {
			return guess.sqlType
		}
	}
	return "json"
}
