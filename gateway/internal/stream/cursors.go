package stream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// maxInlineCursors keeps a checkpoint well inside any server's message limit, and cheap enough to store twice a second.
const maxInlineCursors = 32 << 10

var errBaseLost = errors.New("the object that holds the stream's cursors is gone")

// storedCursors is the cursors in a checkpoint. Large ones change little from one checkpoint to the next,
// so they are stored once as an object, Base, and Delta makes their JSON from that.
type storedCursors struct {
	Cursors json.RawMessage `json:"cursors,omitempty"`
	Base    string          `json:"base,omitempty"`
	Delta   []piece         `json:"delta,omitempty"`
}

// piece is Length bytes of the base, and then Text.
type piece struct {
	From   int    `json:"from,omitempty"`
	Length int    `json:"length,omitempty"`
	Text   string `json:"text,omitempty"`
}

// cursorBase is the object that the newest checkpoint refers to, if any.
type cursorBase struct {
	name, text string
	// offsets finds each of the text's fields, which end at commas, as those of JSON and of GTID sets do.
	offsets map[string]int
}

func newCursorBase(name, text string) cursorBase {
	b, at := cursorBase{name, text, map[string]int{}}, 0
	for field := range strings.SplitAfterSeq(text, ",") {
		b.offsets[field], at = at, at+len(field)
	}
	return b
}

// delta returns the pieces that make a text, or nil if they would take more than about limit bytes.
func (b cursorBase) delta(text string, limit int) []piece {
	const pieceSize = 32
	pieces := []piece{{}}
	for field := range strings.SplitAfterSeq(text, ",") {
		last := &pieces[len(pieces)-1]
		if last.Text == "" && strings.HasPrefix(b.text[last.From+last.Length:], field) {
			last.Length += len(field)
		} else if from, found := b.offsets[field]; found {
			pieces, limit = append(pieces, piece{From: from, Length: len(field)}), limit-pieceSize
		} else {
			last.Text, limit = last.Text+field, limit-len(field)
		}
		if limit < 0 {
			return nil
		}
	}
	return pieces
}

func (b cursorBase) apply(delta []piece) (data []byte, err error) {
	for _, p := range delta {
		if p.From < 0 || p.Length < 0 || p.From+p.Length > len(b.text) {
			return nil, errBaseLost
		}
		data = append(append(data, b.text[p.From:p.From+p.Length]...), p.Text...)
	}
	return data, nil
}

// encodeCursors must be followed by the checkpoint, since a new object takes that one's sequence.
func (w *Writer) encodeCursors() (storedCursors, error) {
	data, err := json.Marshal(w.cursors)
	if err != nil || len(data) <= maxInlineCursors {
		w.base = cursorBase{}
		return storedCursors{Cursors: data}, err
	}
	if delta := w.base.delta(string(data), maxInlineCursors/4); delta != nil {
		return storedCursors{Base: w.base.name, Delta: delta}, nil
	}
	name, err := w.putObject("cursors", data)
	if err != nil {
		return storedCursors{}, err
	}
	w.base = newCursorBase(name, string(data))
	return storedCursors{Base: name}, nil
}

func (l log) decodeCursors(ctx context.Context, stored storedCursors) (cursors map[string]*cursor.Cursor, base cursorBase, err error) {
	data := []byte(stored.Cursors)
	if stored.Base != "" {
		data, err = Payload(ctx, l.js, l.instance, stored.Base)
		if errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, jetstream.ErrBucketNotFound) || errors.Is(err, jetstream.ErrDigestMismatch) {
			err = errBaseLost
		}
		base = newCursorBase(stored.Base, string(data))
	}
	if err == nil && stored.Delta != nil {
		data, err = base.apply(stored.Delta)
	}
	cursors = map[string]*cursor.Cursor{}
	if err == nil && data != nil {
		err = json.Unmarshal(data, &cursors)
	}
	if err != nil {
		return nil, base, fmt.Errorf("read the checkpoint's cursors: %w", err)
	}
	return cursors, base, nil
}
