package source

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
)

const (
	readBufferSize   = binlog.MaxBuffered
	packetHeaderSize = 4
)

// dump reads a dump's packets straight from the socket, and most events without a copy.
// Sluice owns this connection because the library's replica copies each event, and when it
// closes it sends KILL to whichever server then answers.
type dump struct {
	connection
	buffer *bufio.Reader
	// Of a long event's packet, left bytes are unread. With more set, it goes on in another.
	left int
	more bool
}

func (d *dump) next(idle func() error) (event []byte, rest io.Reader, err error) {
	packet, rest, err := d.packet(idle)
	switch {
	case err != nil:
		return nil, nil, err
	case len(packet) == 0:
		return nil, nil, fmt.Errorf("%w: empty packet", binlog.ErrMalformed)
	case packet[0] == mysql.EOF_HEADER:
		return nil, nil, io.EOF
	case packet[0] == mysql.ERR_HEADER:
		return nil, nil, refusal(d.conn.HandleErrorPacket(slices.Clone(packet)))
	}
	return packet[1:], rest, nil
}

func (d *dump) packet(idle func() error) (packet []byte, rest io.Reader, err error) {
	if d.more && d.left == 0 { // an empty packet follows an event that fills its last one
		err = d.header(idle)
	}
	if err == nil && d.left > 0 {
		err = fmt.Errorf("%w: it is longer than it claims", binlog.ErrMalformed)
	}
	if err == nil {
		err = d.header(idle)
	}
	if err != nil {
		return nil, nil, err
	}
	if size := d.left; size <= readBufferSize {
		d.left = 0
		packet, err = d.take(size, idle)
		return packet, nil, err
	}
	if err := idle(); err != nil {
		return nil, nil, err
	}
	packet = make([]byte, binlog.HeadSize)
	_, err = io.ReadFull(d, packet)
	return packet, d, err
}

func (d *dump) header(idle func() error) error {
	header, err := d.take(packetHeaderSize, idle)
	if err == nil {
		d.left = int(header[0]) | int(header[1])<<8 | int(header[2])<<16
		d.more = d.left == mysql.MaxPayloadLen
	}
	return err
}

// Read reads a long event from the packets that it is cut into.
func (d *dump) Read(p []byte) (int, error) {
	if d.left == 0 && d.more {
		if err := d.header(func() error { return nil }); err != nil {
			return 0, err
		}
	}
	if d.left == 0 {
		return 0, io.EOF
	}
	n, err := d.buffer.Read(p[:min(len(p), d.left)])
	d.left -= n
	return n, err
}

func (d *dump) take(size int, idle func() error) ([]byte, error) {
	if d.buffer.Buffered() < size {
		if err := idle(); err != nil {
			return nil, err
		}
	}
	data, err := d.buffer.Peek(size)
	if err != nil {
		return nil, err
	}
	_, err = d.buffer.Discard(size)
	return data, err
}

// errSameID is MariaDB's ER_SLAVE_SAME_ID. MySQL has only words for it.
const errSameID = 4052

func refusal(err error) error {
	switch reason, ok := errors.AsType[*mysql.MyError](err); {
	case !ok:
	case reason.Code == errSameID || strings.Contains(reason.Message, "same server_uuid/server_id"):
		// It may be a gateway that has just lost the lease, so this can pass.
		return errors.New("another replica has connected with the same id: if that goes on, change or remove source.server_id")
	case reason.Code == mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG:
		return setCursor.Haltf("the server cannot send its binlog: %s; %s", reason.Message, moveCursor)
	}
	return err
}

// watchedSocket fails a read when the server has sent nothing, not even a heartbeat, for too long.
type watchedSocket struct {
	conn    net.Conn
	timeout time.Duration
}

func (s watchedSocket) Read(p []byte) (int, error) {
	if err := s.conn.SetReadDeadline(time.Now().Add(s.timeout)); err != nil {
		return 0, err
	}
	n, err := s.conn.Read(p)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fmt.Errorf("the server sent nothing for %s", s.timeout)
	case errors.Is(err, io.EOF):
		err = errors.New("the server closed the connection")
	}
	return n, err
}
