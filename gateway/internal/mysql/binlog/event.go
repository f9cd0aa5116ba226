// Package binlog reads the binlog's own structures: events, positions and GTID sets. It does no I/O.
package binlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// Sizes of an event's fixed parts, and the most that a server will log in one event.
const (
	HeaderSize   = 19
	maxEventSize = 1<<30 + 1<<20
	checksumSize = 4
)

const (
	threadSpecificFlag = 0x04
	artificialFlag     = 0x20
	ignorableFlag      = 0x80
	// madeUp marks the events that Sluice makes, which have no checksum. No server sets both flags,
	// though MariaDB uses the second for skip_replication.
	madeUp = artificialFlag | 0x8000
)

// ErrMalformed is the cause of every error about an event that cannot be read.
var ErrMalformed = errors.New("malformed binlog event")

// Event is one event. Body points into the reader's buffer and lasts until the next event is read.
// In a long event it is only the beginning, until Load.
type Event struct {
	Type     replication.EventType
	Seconds  uint32
	ServerID uint32
	Size     uint32
	// End holds the low 32 bits of the offset after the event, or 0 if the server left it out.
	End   uint32
	Flags uint16
	Body  []byte
	// Undone marks a statement that was then rolled back, as far as its tables' engines can.
	Undone bool

	tail *tail
}

// Size reads an event's whole size from its header.
func Size(header []byte) (int, error) {
	size := binary.LittleEndian.Uint32(header[9:])
	if size < HeaderSize || size > maxEventSize {
		return 0, fmt.Errorf("%w: it claims %d bytes", ErrMalformed, size)
	}
	return int(size), nil
}

// Parse splits raw into header and body. With checksum set it verifies and drops the checksum.
func Parse(raw []byte, checksum bool) (Event, error) {
	if len(raw) < HeaderSize {
		return Event{}, fmt.Errorf("%w: %d bytes", ErrMalformed, len(raw))
	}
	e := Event{
		Seconds:  binary.LittleEndian.Uint32(raw),
		Type:     replication.EventType(raw[4]),
		ServerID: binary.LittleEndian.Uint32(raw[5:]),
		Size:     binary.LittleEndian.Uint32(raw[9:]),
		End:      binary.LittleEndian.Uint32(raw[13:]),
		Flags:    binary.LittleEndian.Uint16(raw[17:]),
		Body:     raw[HeaderSize:],
	}
	// A format description says for itself whether it has a checksum, and servers alter it after summing it.
	if !checksum || e.Type == replication.FORMAT_DESCRIPTION_EVENT || e.Flags == madeUp {
		return e, nil
	}
	end := len(raw) - checksumSize
	if end < HeaderSize || crc32.ChecksumIEEE(raw[:end]) != binary.LittleEndian.Uint32(raw[end:]) {
		return Event{}, errChecksum
	}
	e.Body = raw[HeaderSize:end]
	return e, nil
}

// Artificial reports whether the server made the event up, so that it is in no file.
func (e *Event) Artificial() bool { return e.Flags&artificialFlag != 0 }

// Ignorable reports whether a reader that does not know the event's type may skip it.
func (e *Event) Ignorable() bool { return e.Flags&ignorableFlag != 0 }

// IsStatement reports whether ParseQuery reads the event.
func (e *Event) IsStatement() bool {
	return e.Type == replication.QUERY_EVENT || e.Type == replication.MARIADB_QUERY_COMPRESSED_EVENT || e.Type == replication.EXECUTE_LOAD_QUERY_EVENT
}

// ArtificialRotate makes the event with which a dump announces where it starts.
func ArtificialRotate(to Point) []byte {
	return append(binary.LittleEndian.AppendUint64(artificial(replication.ROTATE_EVENT), to.Offset), to.File...)
}

// Heartbeat makes the event with which a dump says that it has nothing more to send.
func Heartbeat() []byte { return artificial(replication.HEARTBEAT_EVENT) }

func artificial(kind replication.EventType) []byte {
	header := make([]byte, HeaderSize)
	header[4] = byte(kind)
	binary.LittleEndian.PutUint16(header[17:], madeUp)
	return header
}

// Format is what a file's first event says of the file.
type Format struct {
	ServerVersion string
	MariaDB       bool
	Checksum      bool
	// AfterStart marks the first file since the server started. Any other follows a rotate event.
	AfterStart bool
}

// ParseFormat reads a format description event.
func ParseFormat(body []byte) (Format, error) {
	const versionStart, versionEnd = 2, 52
	if len(body) < versionEnd+4+1+checksumSize {
		return Format{}, fmt.Errorf("%w: short format description", ErrMalformed)
	}
	version, _, _ := bytes.Cut(body[versionStart:versionEnd], []byte{0})
	return Format{
		ServerVersion: string(version),
		MariaDB:       bytes.Contains(version, []byte("MariaDB")),
		Checksum:      body[len(body)-checksumSize-1] == 1,
		AfterStart:    binary.LittleEndian.Uint32(body[versionEnd:]) != 0,
	}, nil
}

// ParseRotate reads where a rotate event says the binlog goes on.
func ParseRotate(body []byte) (Point, error) {
	if len(body) <= 8 {
		return Point{}, fmt.Errorf("%w: short rotate", ErrMalformed)
	}
	return Point{File: string(body[8:]), Offset: binary.LittleEndian.Uint64(body)}, nil
}

// ParsePreviousGTIDs reads the event that lists the GTIDs of all earlier files, on either server.
func ParsePreviousGTIDs(e *Event) (GTIDSet, error) {
	if e.Type == replication.PREVIOUS_GTIDS_EVENT {
		set, err := mysql.DecodeMysqlGTIDSet(e.Body)
		if err != nil {
			return GTIDSet{}, fmt.Errorf("%w: previous GTIDs: %w", ErrMalformed, err)
		}
		return fromLibrary(set), nil
	}
	var set GTIDSet
	f := Fields{Rest: e.Body}
	// A domain is listed once for each server that wrote to it, the latest last.
	for count := f.Uint(4) & (1<<28 - 1); count > 0 && !f.Short; count-- {
		set.Add(fmt.Sprintf("%d-%d-%d", f.Uint(4), f.Uint(4), f.Uint(8)))
	}
	return set, f.err("GTID list")
}
