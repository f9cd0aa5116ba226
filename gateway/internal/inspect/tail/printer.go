package tail

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"time"
)

// ErrEnough is what a Printer returns once it has printed its Limit.
var ErrEnough = errors.New("enough lines were printed")

// Printer writes changes, a line for each row or statement, or for each document if JSON is set.
type Printer struct {
	Out     io.Writer
	Pattern Pattern
	JSON    bool
	Colour  bool
	Zone    *time.Location
	// Limit is the most lines to print; 0 is no limit.
	Limit uint
	// Notify, if set, is told once of each instance that has messages in another format.
	Notify func(text string)

	printed uint
	layout  layout
	foreign []string
}

// Print shows the json documents in a payload, and passes over any other format.
func (p *Printer) Print(instance, subject string, payload []byte) error {
	var out bytes.Buffer
	enough := p.render(&out, instance, subject, payload)
	_, err := out.WriteTo(p.Out)
	return cmp.Or(err, enough)
}

func (p *Printer) render(out *bytes.Buffer, instance, subject string, payload []byte) error {
	for text := range bytes.Lines(payload) {
		d, ok := parse(text)
		if !ok {
			p.noteForeign(instance)
			return nil
		}
		if !p.Pattern.matches(subject, &d) {
			continue
		}
		lines := []string{string(bytes.TrimSpace(text))}
		if !p.JSON {
			p.layout.colour, d.TS = p.Colour, d.TS.In(p.Zone)
			lines = p.layout.lines(instance, &d)
		}
		for _, line := range lines {
			out.WriteString(line + "\n")
			if p.printed++; p.printed == p.Limit {
				return ErrEnough
			}
		}
	}
	return nil
}

func (p *Printer) noteForeign(instance string) {
	if p.Notify != nil && !slices.Contains(p.foreign, instance) {
		p.foreign = append(p.foreign, instance)
		p.Notify(instance + " has messages that are not shown: tail prints only the changes of a json output")
	}
}
