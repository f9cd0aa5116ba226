package source

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/halt"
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
}

func (e *fileEvents) close() { _ = e.file.Close() }

func (e *fileEvents) enter(at binlog.Point) error {
	file, description, err := e.folder.openFile(at.File)
	if err != nil {
		return err
	}
	e.close()
	e.file, e.at = file, at
	e.queued = [][]byte{binlog.ArtificialRotate(at), description}
	if afterDescription := uint64(binlog.FirstOffset + len(description)); at.Offset < afterDescription {
		e.at.Offset = afterDescription
	} else {
		binary.LittleEndian.PutUint32(description[13:], 0) // as a server marks one that it sends out of place
	}
	return e.rewind()
}

func (e *fileEvents) rewind() error {
	e.reader.Reset(e.file)
	_, err := e.file.Seek(int64(e.at.Offset), io.SeekStart)
	return err
}

func (e *fileEvents) next(idle func() error) ([]byte, error) {
	for e.ctx.Err() == nil {
		if len(e.queued) > 0 {
			event := e.queued[0]
			e.queued = e.queued[1:]
			return event, nil
		}
		event, err := readEvent(e.reader, e.event)
		if err == nil {
			e.event = event
			e.at.Offset += uint64(len(event))
			return event, nil
		}
		if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, err
		}
		if err := idle(); err != nil {
			return nil, err
		}
		if err := e.awaitMore(); err != nil {
			return nil, err
		}
	}
	return nil, e.ctx.Err()
}

// awaitMore moves to the next file once this one is read whole, or else waits a moment.
func (e *fileEvents) awaitMore() error {
	files, err := e.folder.Files()
	if err != nil {
		return err
	}
	current := slices.IndexFunc(files, func(p binlog.Point) bool { return p.File == e.at.File })
	if current >= 0 && current+1 < len(files) && files[current].Offset == e.at.Offset {
		if want, next := successor(e.at.File), files[current+1].File; next != want {
			return halt.Errorf("%s is missing from %s, which goes on with %s: add it, or %s", want, e.folder.dir, next, moveCursor)
		}
		return e.enter(binlog.Point{File: files[current+1].File, Offset: binlog.FirstOffset})
	}
	if e.mode == toEnd {
		return io.EOF
	}
	select {
	case <-e.ctx.Done():
	case <-time.After(folderPollInterval):
	}
	e.queued = append(e.queued, binlog.Heartbeat())
	return e.rewind()
}

func successor(name string) string {
	extension := filepath.Ext(name)
	var number int
	_, _ = fmt.Sscanf(extension, ".%d", &number)
	return fmt.Sprintf("%s.%06d", name[:len(name)-len(extension)], number+1)
}
