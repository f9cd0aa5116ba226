package tail

import (
	"bytes"
	"iter"
	"regexp"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

// Pattern selects changes by NATS subject (cdc.shop.>) or by name (shop.book, shop.order_*, book).
// A plugin's own message names no table, so a name is looked for in its subject. The zero value selects all.
type Pattern struct {
	subject string
	// name matches a whole name, and words any run of a subject's tokens.
	name, words *regexp.Regexp
}

// NewPattern compiles a pattern. In a name, * stands for any text and letter case does not matter.
func NewPattern(text string) Pattern {
	if text = strings.TrimSpace(text); text == "" {
		return Pattern{}
	}
	glob := strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(text, "?")), `\*`, ".*")
	return Pattern{subject: text, name: regexp.MustCompile(`(?is)^` + glob + `$`), words: regexp.MustCompile(`(?is)(^|\.)` + glob + `(\.|$)`)}
}

func (p Pattern) namesSubject(subject string) bool {
	return p.name != nil && server.SubjectMatchesFilter(subject, p.subject)
}

func (p Pattern) matches(subject string, d *document) bool {
	return p.name == nil || p.namesSubject(subject) ||
		p.name.MatchString(d.Schema+"."+d.Table) || p.name.MatchString(d.Schema) || p.name.MatchString(d.Table)
}

func (p Pattern) matchesEmitted(subject string) bool {
	return p.name == nil || p.namesSubject(subject) || p.words.MatchString(subject)
}

// Selector picks out of messages what a pattern selects.
type Selector struct {
	Pattern Pattern
	// Readers read the formats other than json.
	Readers Readers
	// Notify, if set, is told once for each instance of what is left out that the user may be waiting for.
	Notify func(text string)

	told map[[2]string]bool
}

// Select yields the changes in a message as json documents, or the whole of one that a plugin emitted.
func (s *Selector) Select(m Message) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		if m.Emitted {
			if s.Pattern.matchesEmitted(m.Subject) {
				yield(Entry{Message: &m})
			} else if !strings.Contains(s.Pattern.subject, ">") && !strings.HasPrefix(s.Pattern.subject, m.Prefix+".") {
				s.tell(m.Instance, "emitted", "messages that plugins emit name no table, so select them by their subject, such as "+printable(m.Subject))
			}
			return
		}
		for text := range bytes.Lines(m.Payload) {
			d, ok := parse(text)
			if !ok {
				s.selectOther(&m, yield)
			}
			if !ok || s.Pattern.matches(m.Subject, &d) && !yield(Entry{Message: &m, Change: bytes.TrimSpace(text), document: &d}) {
				return
			}
		}
	}
}

// selectOther takes a message of another format. Outside the main output it would mostly show a change a second time, so there it must be asked for.
func (s *Selector) selectOther(m *Message, yield func(Entry) bool) {
	if !strings.HasPrefix(m.Subject, m.Prefix+".") && !s.Pattern.namesSubject(m.Subject) {
		s.tell(m.Instance, "output", "they are neither in the main output nor in a json output, so select them by their subject, such as "+printable(m.Subject))
		return
	}
	documents, ok := s.Readers.read(m)
	if !ok {
		s.tell(m.Instance, "format", "tail cannot read their format, so add a json output")
	}
	for _, text := range documents {
		if d, ok := parse(text); ok && s.Pattern.matches(m.Subject, &d) && !yield(Entry{Message: m, Change: text, document: &d}) {
			return
		}
	}
}

func (s *Selector) tell(instance, topic, reason string) {
	if s.told == nil {
		s.told = map[[2]string]bool{}
	}
	if key := [2]string{instance, topic}; s.Notify != nil && !s.told[key] {
		s.told[key] = true
		s.Notify(instance + " has messages that are not shown: " + reason)
	}
}
