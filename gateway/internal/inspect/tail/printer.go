package tail

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"time"
)

// ErrEnough is what a Printer returns once it has printed its Limit.
var ErrEnough = errors.New("enough lines were printed")

// Printer writes a line for each row, statement or emitted message, or for each document if JSON is set.
type Printer struct {
	Selector

	Out    io.Writer
	JSON   bool
	Colour bool
	Zone   *time.Location
	// Limit is the most lines to print; 0 is no limit.
	Limit uint

	printed uint
	layout  layout
}

// Print shows what is selected of a message.
func (p *Printer) Print(m Message) error {
	var out bytes.Buffer
	enough := p.render(&out, m)
	_, err := out.WriteTo(p.Out)
	return cmp.Or(err, enough)
}

func (p *Printer) render(out *bytes.Buffer, m Message) error {
	for entry := range p.Select(m) {
		for _, line := range p.lines(entry) {
			out.WriteString(line + "\n")
			if p.printed++; p.printed == p.Limit {
				return ErrEnough
			}
		}
	}
	return nil
}

func (p *Printer) lines(e Entry) []string {
	p.layout.colour, p.layout.zone = p.Colour, p.Zone
	switch {
	case p.JSON:
		return []string{string(e.json())}
	case e.Emitted:
		return p.layout.emitted(e.Message)
	}
	return p.layout.lines(e.Message, e.document)
}
