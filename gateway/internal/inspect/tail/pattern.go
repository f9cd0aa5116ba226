package tail

import (
	"bytes"
	"encoding/json"
	"iter"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sluice-cdc/sluice/gateway/internal/inspect/jsonrow"
)

// document is the part of a json message that is shown.
type document struct {
	Op, Schema, Table string
	Key               []string
	TS                time.Time
	Txn               struct{ ID string }
	SQL, Phase, Cause string
	Rows              []struct{ Before, After jsonrow.Row }
}

// parse reports false for what is not a change in the json format.
func parse(line []byte) (d document, ok bool) {
	return d, json.Unmarshal(line, &d) == nil && d.Op != "" && !d.TS.IsZero()
}

// Pattern selects changes by NATS subject (cdc.shop.>) or by name (shop.book, shop.order_*, book).
// The zero value selects all.
type Pattern struct {
	subject string
	name    *regexp.Regexp
}

// NewPattern compiles a pattern. In a name, * stands for any text and letter case does not matter.
func NewPattern(text string) Pattern {
	if text = strings.TrimSpace(text); text == "" {
		return Pattern{}
	}
	glob := strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(text, "?")), `\*`, ".*")
	return Pattern{subject: text, name: regexp.MustCompile(`(?is)^` + glob + `$`)}
}

func (p Pattern) matches(subject string, d *document) bool {
	return p.name == nil || server.SubjectMatchesFilter(subject, p.subject) ||
		p.name.MatchString(d.Schema+"."+d.Table) || p.name.MatchString(d.Schema) || p.name.MatchString(d.Table)
}

// Select yields the json documents in a payload that the pattern selects, and passes over any other format.
func (p Pattern) Select(subject string, payload []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for text := range bytes.Lines(payload) {
			if d, ok := parse(text); !ok || p.matches(subject, &d) && !yield(bytes.TrimSpace(text)) {
				return
			}
		}
	}
}
