package verify

import "encoding/binary"

// The kinds of record.
const (
	selected = iota // a row of the source
	written         // an insert, a snapshot row, or a row's new key
	patched
	removed
)

// record is one fact about one key.
type record struct {
	kind byte
	// late marks a change that the source's view may lack.
	late     bool
	document uint64
	key      string
	values   []uint64
}

const headerBytes = 10

func (r *run) add(rec record) {
	var late byte
	if rec.late {
		late = 1
	}
	r.buffer = binary.LittleEndian.AppendUint64(append(r.buffer[:0], rec.kind, late), rec.document)
	for _, value := range rec.values {
		r.buffer = binary.LittleEndian.AppendUint64(r.buffer, value)
	}
	r.records.Add(rec.key, r.buffer)
}

func decodeRecord(key string, data []byte) *record {
	rec := &record{
		kind: data[0], late: data[1] == 1, document: binary.LittleEndian.Uint64(data[2:]),
		key: key, values: make([]uint64, (len(data)-headerBytes)/8),
	}
	for i := range rec.values {
		rec.values[i] = binary.LittleEndian.Uint64(data[headerBytes+8*i:])
	}
	return rec
}
