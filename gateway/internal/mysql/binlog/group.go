package binlog

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"
)

// Opening is what the GTID event at the head of a transaction says. Anonymous ones have no GTID.
type Opening struct {
	GTID string
	// Time is the commit time on the server where the transaction first ran.
	Time                          time.Time
	SequenceNumber, LastCommitted int64
	// Begins is set when the event also stands for BEGIN, as on MariaDB.
	Begins bool
}

// ParseOpening reads any of the GTID events.
func ParseOpening(e *Event) (Opening, error) {
	switch e.Type {
	case replication.MARIADB_GTID_EVENT:
		return parseMariaDBOpening(e)
	case replication.GTID_TAGGED_LOG_EVENT:
		return parseTaggedOpening(e)
	default:
		return parseMySQLOpening(e)
	}
}

func parseMySQLOpening(e *Event) (Opening, error) {
	const timestampSize, hasOriginal = 7, 1 << 55
	o := Opening{Time: time.Unix(int64(e.Seconds), 0)}
	f := Fields{Rest: e.Body}
	f.Bytes(1)
	id, number := f.Bytes(16), f.Uint(8)
	if f.More() {
		f.Bytes(1)
		o.LastCommitted, o.SequenceNumber = int64(f.Uint(8)), int64(f.Uint(8))
	}
	if len(f.Rest) >= timestampSize {
		micros := f.Uint(timestampSize)
		if micros&hasOriginal != 0 {
			micros = f.Uint(timestampSize)
		}
		if micros != 0 { // unknown when the first server was too old to record it
			o.Time = time.UnixMicro(int64(micros))
		}
	}
	if !f.Short && e.Type == replication.GTID_EVENT {
		o.GTID = formatGTID(id, "", number)
	}
	return o, f.err("GTID")
}

// parseTaggedOpening reads numbered fields. go-mysql's reader garbles a GTID's number from 2^55 on.
func parseTaggedOpening(e *Event) (o Opening, err error) {
	const uuidField, numberField, tagField, lastCommittedField, sequenceField, timeField, originalTimeField = 1, 2, 3, 4, 5, 6, 7
	var id [16]byte
	var number uint64
	var tag []byte
	f := Fields{Rest: e.Body}
	for range 3 { // the format's version, the size, and the last field that must be understood
		f.varint()
	}
	for field := f.varint(); field <= originalTimeField && !f.Short; field = f.varint() {
		switch value := f.varint(); field {
		case uuidField:
			id[0] = byte(value)
			for i := 1; i < len(id); i++ {
				id[i] = byte(f.varint())
			}
		case numberField: // this and the next two are signed, by their lowest bit, but never negative
			number = value >> 1
		case lastCommittedField:
			o.LastCommitted = int64(value >> 1)
		case sequenceField:
			o.SequenceNumber = int64(value >> 1)
		case tagField:
			tag = f.Bytes(int(value))
		case timeField, originalTimeField:
			if value != 0 {
				o.Time = time.UnixMicro(int64(value))
			}
		}
	}
	o.GTID = formatGTID(id[:], string(tag), number)
	return o, f.err("tagged GTID")
}

func parseMariaDBOpening(e *Event) (Opening, error) {
	const standalone = 1
	f := Fields{Rest: e.Body}
	number, domain, flags := f.Uint(8), f.Uint(4), f.Uint(1)
	gtid := append(strconv.AppendUint(make([]byte, 0, 48), domain, 10), '-')
	gtid = append(strconv.AppendUint(gtid, uint64(e.ServerID), 10), '-')
	return Opening{
		GTID:   string(strconv.AppendUint(gtid, number, 10)),
		Time:   time.Unix(int64(e.Seconds), 0),
		Begins: flags&standalone == 0,
	}, f.err("GTID")
}

func formatGTID(id []byte, tag string, number uint64) string {
	text := make([]byte, 0, 96)
	for _, size := range [...]int{4, 2, 2, 2, 6} {
		text, id = append(hex.AppendEncode(text, id[:size]), '-'), id[size:]
	}
	text[len(text)-1] = ':'
	if tag != "" {
		text = append(append(text, tag...), ':')
	}
	return string(strconv.AppendUint(text, number, 10))
}

// ParseXAPrepare tells whether the event ends the only phase of an XA transaction, or the first of two.
// Its copy of the transaction's id is of no use: it has only 32 bits of the format.
func ParseXAPrepare(body []byte) (onePhase bool, err error) {
	f := Fields{Rest: body}
	onePhase = f.Uint(1) != 0
	return onePhase, f.err("XA prepare")
}

// ParsePayload returns the events inside a transaction payload, and whether zstd compressed them.
func ParsePayload(body []byte) (events []byte, compressed bool, err error) {
	const endOfFields, compressionField, zstd, none = 0, 2, 0, 255
	f := Fields{Rest: body}
	algorithm := uint64(none)
	for field := f.Packed(); field != endOfFields; field = f.Packed() {
		value := Fields{Rest: f.Sized()}
		if field == compressionField {
			algorithm = value.Packed()
		}
	}
	if algorithm != zstd && algorithm != none {
		return nil, false, fmt.Errorf("%w: unknown compression %d", ErrMalformed, algorithm)
	}
	return f.Rest, algorithm == zstd, f.err("transaction payload")
}
