// Package spill holds any amount of bytes in little memory.
package spill

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
)

const (
	// Memory is the most that a Buffer keeps out of its file.
	Memory         = 1 << 20
	readBufferSize = 32 << 10
)

// Buffer holds the newest bytes in memory, and the rest in a nameless file. It must be Reset to free that.
type Buffer struct {
	// Dir is where the file is made.
	Dir string

	file    *os.File
	spilled int64
	tail    []byte
}

// Size returns how many bytes the buffer holds.
func (b *Buffer) Size() int64 { return b.spilled + int64(len(b.tail)) }

// Write appends data. After an error the buffer is good only for Reset.
func (b *Buffer) Write(data []byte) (int, error) {
	if len(b.tail)+len(data) <= Memory {
		b.tail = append(b.tail, data...)
		return len(data), nil
	}
	if err := b.spill(b.tail, data); err != nil {
		return 0, err
	}
	b.tail = b.tail[:0]
	return len(data), nil
}

// Flush moves all to the file, and frees the memory.
func (b *Buffer) Flush() error {
	err := b.spill(b.tail)
	b.tail = nil
	return err
}

func (b *Buffer) spill(parts ...[]byte) error {
	if b.file == nil {
		file, err := os.CreateTemp(b.Dir, "spool-")
		if err != nil {
			return err
		}
		if err := os.Remove(file.Name()); err != nil {
			return errors.Join(err, file.Close())
		}
		b.file = file
	}
	for _, part := range parts {
		if _, err := b.file.WriteAt(part, b.spilled); err != nil {
			return err
		}
		b.spilled += int64(len(part))
	}
	return nil
}

// Reader reads from an offset to the end. It lasts until the buffer is changed.
func (b *Buffer) Reader(from int64) io.Reader {
	tail := bytes.NewReader(b.tail[max(0, from-b.spilled):])
	if from >= b.spilled {
		return tail
	}
	return io.MultiReader(bufio.NewReaderSize(io.NewSectionReader(b.file, from, b.spilled-from), readBufferSize), tail)
}

// Truncate keeps only the first size bytes.
func (b *Buffer) Truncate(size int64) {
	b.spilled = min(b.spilled, size)
	b.tail = b.tail[:min(size-b.spilled, int64(len(b.tail)))]
}

// Reset empties the buffer and removes its file. A nil buffer has none.
func (b *Buffer) Reset() {
	if b == nil {
		return
	}
	if b.file != nil {
		_ = b.file.Close()
	}
	b.file, b.spilled, b.tail = nil, 0, b.tail[:0]
}
