package source

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
)

const folderPollInterval = 200 * time.Millisecond

// fileEvents reads a folder's files in turn, and frames them as a server's dump would.
type fileEvents struct {
	ctx    context.Context
	folder *folder
	mode   mode

	file   *os.File
	at     binlog.Point
	reader *bufio.Reader
	queued [][]byte
	event  []byte
	// ended is set after the event with which a server closes a file.
	ended bool
}

func (e *fileEvents) close() { _ = e.file.Close() }

func (e *fileEvents) enter(at binlog.Point) error {
	e.at, e.ended = at, false
	description, err := e.reopen()
	if err == nil && e.at == at {
		binary.LittleEndian.PutUint32(description[13:], 0) // as a server marks one that it sends out of place
	}
	e.queued = [][]byte{binlog.ArtificialRotate(at), description}
	return err
}

// reopen opens the file anew, since a longer copy may have taken its name.
// It returns the format description, and goes on from e.at or else from the end of that.
func (e *fileEvents) reopen() ([]byte, error) {
	file, description, err := e.folder.openFile(e.at.File)
	if err != nil {
		return nil, err
	}
	e.close()
	e.file, e.at.Offset = file, max(e.at.Offset, uint64(binlog.FirstOffset+len(description)))
	e.reader.Reset(file)
	_, err = file.Seek(int64(e.at.Offset), io.SeekStart)
	return description, err
}

func (e *fileEvents) next(idle func() error) (event []byte, rest io.Reader, err error) {
	for e.ctx.Err() == nil {
		if len(e.queued) > 0 {
			event, e.queued = e.queued[0], e.queued[1:]
			return event, nil, nil
		}
		if event, rest, err = e.read(); !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return event, rest, err
		}
		if err := idle(); err != nil {
			return nil, nil, err
		}
		if err := e.awaitMore(); err != nil {
			return nil, nil, err
		}
	}
	return nil, nil, e.ctx.Err()
}

// read returns the next event if the file has all of it. Otherwise it leaves the file at its end.
func (e *fileEvents) read() (event []byte, rest io.Reader, err error) {
	if e.event, rest, err = readEvent(e.reader, e.event); err != nil {
		return nil, nil, err
	}
	size, _ := binlog.Size(e.event)
	end := e.at.Offset + uint64(size)
	if rest != nil {
		stat, err := e.file.Stat()
		if err == nil && uint64(stat.Size()) < end {
			_, err = e.file.Seek(stat.Size(), io.SeekStart)
			err = cmp.Or(err, io.ErrUnexpectedEOF)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	kind := replication.EventType(e.event[4])
	e.at.Offset, e.ended = end, kind == replication.ROTATE_EVENT || kind == replication.STOP_EVENT
	return e.event, rest, nil
}

// awaitMore moves to the next file once this one is read whole, or else waits a moment.
func (e *fileEvents) awaitMore() error {
	files, err := e.folder.Files()
	if err != nil {
		return err
	}
	current := slices.IndexFunc(files, func(p binlog.Point) bool { return p.File == e.at.File })
	read, err := e.file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	if current >= 0 && current+1 < len(files) && files[current].Offset == uint64(read) {
		return e.advance(files[current], files[current+1].File)
	}
	if e.mode == toEnd {
		return io.EOF
	}
	wait.For(e.ctx, folderPollInterval)
	e.queued = append(e.queued, binlog.Heartbeat())
	_, err = e.reopen()
	return err
}

// advance enters the next file, unless something is missing before it.
func (e *fileEvents) advance(current binlog.Point, next string) error {
	if want := successor(current.File); next != want {
		return setCursor.Haltf("%s is missing from %s, which goes on with %s: add it, or %s", want, e.folder.dir, next, moveCursor)
	}
	format, err := e.folder.format(next)
	if err != nil {
		return err
	}
	// Only a crash leaves a file without its last event.
	if e.at.Offset != current.Offset || !e.ended && !format.AfterStart {
		return setCursor.Haltf("%s in %s is cut short after offset %d: copy it again, or %s", current.File, e.folder.dir, e.at.Offset, moveCursor)
	}
	return e.enter(binlog.Point{File: next, Offset: binlog.FirstOffset})
}

func successor(name string) string {
	extension := filepath.Ext(name)
	var number int
	_, _ = fmt.Sscanf(extension, ".%d", &number)
	return fmt.Sprintf("%s.%06d", name[:len(name)-len(extension)], number+1)
}
