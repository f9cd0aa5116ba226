package cursor

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
)

// Place says exactly which part of the binlog a message holds. It travels in the message's header.
//
// A transaction's captured rows are numbered in order and cut into units. For each output, a unit
// becomes some messages, its parts.
type Place struct {
	Source string
	Txn    string
	Output string // its prefix, or Derived of that
	Part
	// Final marks the transaction's last message in any output.
	Final bool
	// Packed holds the earlier transactions whose documents share the message.
	Packed binlog.GTIDSet
}

const derivedMark = "*" // no prefix has it

// Derived names an output's units of rows that the binlog does not hold. They are numbered apart,
// so that the others keep their numbers when a replay cannot work these out.
func Derived(output string) string { return output + derivedMark }

// Part is one message of a unit in one output.
type Part struct {
	// First and End bound the unit's rows.
	First uint64 `json:"first"`
	End   uint64 `json:"end"`
	// Number counts from 1 to Of.
	Number int `json:"number"`
	Of     int `json:"of"`
	// Layout is a hash of which rows went into which part, or 0 for a unit of one part.
	Layout uint32 `json:"layout,omitempty"`
	// OnlyRaw is set while the output has nothing of the transaction but a plugin's own messages.
	OnlyRaw bool `json:"only_raw,omitempty"`
}

// completes reports whether this is its unit's last part.
func (p Part) completes() bool { return p.Number == p.Of }

// AppendTo writes "SOURCE TXN OUTPUT FIRST-END NUMBER/OF LAYOUT final|raw|more [PACKED]".
func (p *Place) AppendTo(b []byte) []byte {
	b = append(append(b, p.Source...), ' ')
	if strings.ContainsAny(p.Txn, " %") { // it may be a file's name
		b = append(b, url.PathEscape(p.Txn)...)
	} else {
		b = append(b, p.Txn...)
	}
	b = append(append(append(b, ' '), p.Output...), ' ')
	b = append(strconv.AppendUint(b, p.First, 10), '-')
	b = append(strconv.AppendUint(b, p.End, 10), ' ')
	b = append(strconv.AppendInt(b, int64(p.Number), 10), '/')
	b = append(strconv.AppendInt(b, int64(p.Of), 10), ' ')
	b = strconv.AppendUint(b, uint64(p.Layout), 16)
	switch {
	case p.Final:
		b = append(b, " final"...)
	case p.OnlyRaw:
		b = append(b, " raw"...)
	default:
		b = append(b, " more"...)
	}
	if !p.Packed.IsZero() {
		b = append(append(b, ' '), p.Packed.String()...)
	}
	return b
}

// ParsePlace reads what AppendTo wrote.
func ParsePlace(text string) (p Place, err error) {
	const fixedFields = 7
	var ending string
	if _, err = fmt.Sscanf(text, "%s %s %s %d-%d %d/%d %x %s", &p.Source, &p.Txn, &p.Output, &p.First, &p.End, &p.Number, &p.Of, &p.Layout, &ending); err == nil {
		p.Txn, err = url.PathUnescape(p.Txn)
	}
	if fields := strings.Fields(text); err == nil && len(fields) > fixedFields {
		p.Packed, err = binlog.ParseGTIDSet(fields[fixedFields])
	}
	if err != nil {
		return p, fmt.Errorf("read the place %q: %w", text, err)
	}
	p.Final, p.OnlyRaw = ending == "final", ending == "raw"
	return p, nil
}
