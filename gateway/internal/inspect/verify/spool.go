package verify

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"os"
)

const (
	spoolFiles = 32
	// maxGroupBytes is the most of a spool's records that are compared at once, unless they are all of one key.
	maxGroupBytes = 4 << 20
)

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

// spool sorts records into files by key, and keeps their order within each.
type spool struct {
	dir        string
	seed       maphash.Seed
	groupBytes int
	files      [spoolFiles]*spoolFile
	buffer     []byte
	// err is the first failure to write.
	err error
}

type spoolFile struct {
	*os.File
	writer *bufio.Writer
	bytes  int
	// firstKey is the key of every record, unless mixed is set.
	firstKey string
	mixed    bool
}

func newSpool(dir string) (*spool, error) {
	return &spool{dir: dir, seed: maphash.MakeSeed(), groupBytes: maxGroupBytes}, os.MkdirAll(dir, 0o750)
}

func (s *spool) add(r record) {
	slot := &s.files[maphash.String(s.seed, r.key)%spoolFiles]
	if *slot == nil {
		file, err := os.CreateTemp(s.dir, "verify-")
		if err != nil {
			s.err = cmp.Or(s.err, err)
			return
		}
		_ = os.Remove(file.Name()) // so that a crash leaves nothing; close tries again where this cannot be done
		*slot = &spoolFile{File: file, writer: bufio.NewWriter(file), firstKey: r.key}
	}
	file := *slot
	s.buffer = r.appendTo(s.buffer[:0])
	file.bytes, file.mixed = file.bytes+len(s.buffer), file.mixed || r.key != file.firstKey
	if _, err := file.writer.Write(s.buffer); err != nil && s.err == nil {
		s.err = fmt.Errorf("set rows aside in %s: %w", s.dir, err)
	}
}

func (s *spool) close() {
	for i := range s.files {
		s.closeFile(i)
	}
}

func (s *spool) closeFile(i int) {
	if file := s.files[i]; file != nil {
		_, _ = file.Close(), os.Remove(file.Name())
		s.files[i] = nil
	}
}

// group visits some keys' records, all of them and in order.
type group func(visit func(*record)) error

// eachGroup hands out all the records, in groups whose keys fit in memory.
func (s *spool) eachGroup(ctx context.Context, handle func(group) error) error {
	for i, file := range s.files {
		if file == nil {
			continue
		}
		if err := cmp.Or(s.err, file.writer.Flush(), ctx.Err()); err != nil {
			return err
		}
		var err error
		if file.bytes <= s.groupBytes || !file.mixed {
			err = handle(file.each)
		} else {
			err = s.split(ctx, file, handle)
		}
		if s.closeFile(i); err != nil {
			return err
		}
	}
	return s.err
}

func (s *spool) split(ctx context.Context, file *spoolFile, handle func(group) error) error {
	finer := &spool{dir: s.dir, seed: maphash.MakeSeed(), groupBytes: s.groupBytes}
	defer finer.close()
	if err := file.each(func(r *record) { finer.add(*r) }); err != nil {
		return err
	}
	return finer.eachGroup(ctx, handle)
}

func (f *spoolFile) each(visit func(*record)) error {
	in := bufio.NewReader(io.NewSectionReader(f, 0, int64(f.bytes)))
	for {
		r, err := readRecord(in)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		visit(r)
	}
}

const (
	headerBytes = 18
	lateFlag    = 0x80
)

func (r *record) appendTo(b []byte) []byte {
	var flags byte
	if r.late {
		flags = lateFlag
	}
	b = binary.LittleEndian.AppendUint64(append(b, r.kind, flags), r.document)
	b = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(b, uint32(len(r.key))), uint32(len(r.values)))
	b = append(b, r.key...)
	for _, value := range r.values {
		b = binary.LittleEndian.AppendUint64(b, value)
	}
	return b
}

func readRecord(in io.Reader) (*record, error) {
	var header [headerBytes]byte
	if _, err := io.ReadFull(in, header[:]); err != nil {
		return nil, err
	}
	keyBytes, columns := binary.LittleEndian.Uint32(header[10:]), binary.LittleEndian.Uint32(header[14:])
	body := make([]byte, keyBytes+8*columns)
	if _, err := io.ReadFull(in, body); err != nil {
		return nil, err
	}
	r := &record{
		kind: header[0], late: header[1] == lateFlag, document: binary.LittleEndian.Uint64(header[2:]),
		key: string(body[:keyBytes]), values: make([]uint64, columns),
	}
	for i := range r.values {
		r.values[i] = binary.LittleEndian.Uint64(body[int(keyBytes)+8*i:])
	}
	return r, nil
}
