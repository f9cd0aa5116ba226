package binlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// An event of more than MaxBuffered bytes is long. At first only its HeadSize bytes are read, which tell whether the rest is needed.
const (
	MaxBuffered = 256 << 10
	HeadSize    = 32 << 10
)

var errChecksum = fmt.Errorf("%w: wrong checksum", ErrMalformed)

// tail reads the rest of a long event's body, and fails at its end unless the checksum is right.
type tail struct {
	source   io.Reader
	left     int
	checksum bool
	sum      uint32
	err      error
}

func (t *tail) Read(p []byte) (n int, err error) {
	if t.err != nil {
		return 0, t.err
	}
	n, err = io.ReadFull(t.source, p[:min(len(p), t.left)])
	if t.left -= n; t.checksum {
		t.sum = crc32.Update(t.sum, crc32.IEEETable, p[:n])
	}
	if err == nil && t.left == 0 {
		err, t.err = t.verify(), io.EOF
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("%w: it is shorter than it claims", ErrMalformed)
	}
	if err != nil {
		t.err = err
		return 0, err
	}
	return n, nil
}

func (t *tail) verify() error {
	if !t.checksum {
		return nil
	}
	var sum [checksumSize]byte
	_, err := io.ReadFull(t.source, sum[:])
	if err == nil && binary.LittleEndian.Uint32(sum[:]) != t.sum {
		return errChecksum
	}
	return err
}

// ParseHead is Parse for the head of a long event, whose other bytes rest gives. With no rest, it is Parse.
func ParseHead(head []byte, rest io.Reader, checksum bool) (Event, error) {
	if rest == nil {
		return Parse(head, checksum)
	}
	size, err := Size(head)
	if checksum {
		size -= checksumSize
	}
	if err != nil || size <= len(head) {
		return Event{}, fmt.Errorf("%w: a long event has a wrong size", ErrMalformed)
	}
	e, err := Parse(head, false)
	e.tail = &tail{source: rest, left: size - len(head), checksum: checksum, sum: crc32.ChecksumIEEE(head)}
	return e, err
}

// Continue makes Body the head of a long body, whose further size bytes rest gives.
func (e *Event) Continue(rest io.Reader, size int) { e.tail = &tail{source: rest, left: size} }

// Len returns the size of the whole body, until Reader or Skip is used.
func (e *Event) Len() int {
	if e.tail == nil {
		return len(e.Body)
	}
	return len(e.Body) + e.tail.left
}

// Load makes Body whole. That of a long event then has memory of its own, which is never reused.
func (e *Event) Load() error {
	if e.tail == nil {
		return nil
	}
	body := make([]byte, e.Len())
	if _, err := io.ReadFull(e.tail, body[copy(body, e.Body):]); err != nil {
		return err
	}
	e.Body, e.tail = body, nil
	return nil
}

// Reader gives the whole body once, without holding it.
func (e *Event) Reader() io.Reader {
	if e.tail == nil {
		return bytes.NewReader(e.Body)
	}
	return io.MultiReader(bytes.NewReader(e.Body), e.tail)
}

// WriteTo is Reader for a caller that takes all of it.
func (e *Event) WriteTo(w io.Writer) (int64, error) {
	if e.tail != nil {
		return io.Copy(w, e.Reader())
	}
	n, err := w.Write(e.Body)
	return int64(n), err
}

// Skip passes what is unread of a long event. It also returns any error that reading it has met.
func (e *Event) Skip() error {
	if e.tail == nil {
		return nil
	}
	_, err := io.Copy(io.Discard, e.tail)
	return err
}
