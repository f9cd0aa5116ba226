package tail

import (
	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
)

// Readers holds formats by their names. A message does not name its format, so each is tried.
type Readers map[string]format.Reader

// NewReaders returns those of the named formats that can read their messages back.
func NewReaders(newFormat func(conf.Output) (format.Format, error), names []string) Readers {
	readers := Readers{}
	for _, name := range names {
		made, _ := newFormat(conf.Output{Format: name}) // without a reader, Select says that it cannot read the messages
		if reader, ok := made.(format.Reader); ok {
			readers[name] = reader
		}
	}
	return readers
}

// read turns a message into json documents, each with the name of the format that it came from.
func (r Readers) read(m *Message) (documents [][]byte, ok bool) {
	for name, reader := range r {
		if changes, ok := reader.Read(m.Payload, m.Key); ok {
			for _, shown := range changes {
				if text := marshal(shown); len(text) > 0 { // JSON has no time after the year 9999
					documents = append(documents, withKey(text, "format", name))
				}
			}
			return documents, true
		}
	}
	return nil, false
}
