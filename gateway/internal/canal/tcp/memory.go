package tcp

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/change/spill"
)

// All clients share one budget for the messages that are on their way to them. When one is kept waiting, every
// session lets go of what it holds: what was read ahead is read again later, a get answers with what it has,
// and a reply that its client is slow to take goes on from a file.
const (
	memoryBudget = 64 << 20
	// diskBudget bounds those files. Each counts for at least minReplyFile, for its descriptor and its buffers.
	diskBudget   = 1 << 30
	minReplyFile = 4 << 20
	// writeSlice is how often a write that makes the session wait looks whether its memory is wanted.
	writeSlice = 200 * time.Millisecond
)

var errNoRoomForReply = errors.New("the client does not take its batch, and too many others do not either")

// dropUnsent lets go of all that was read for the client and not sent.
func (c *client) dropUnsent() {
	c.stopFeed()
	c.window.dropUnsent()
	c.releaseFreed()
}

func (c *client) releaseFreed() {
	c.budget.Release(c.window.freed)
	c.window.freed = 0
}

// freeMemory makes the session's clients let go of their messages, apart from the given one.
func (s *session) freeMemory(except *client) {
	for _, c := range s.clients {
		if c != except && (len(c.window.entries) > 0 || c.window.freed > 0 || c.feed != nil && len(c.feed.Messages) > 0) {
			c.dropUnsent()
		}
	}
}

// write writes a frame, whose parts it forgets as it goes.
func (s *session) write(frame net.Buffers) error {
	for wanted := s.server.budget.Wanted(); ; {
		if err := s.conn.SetWriteDeadline(time.Now().Add(writeSlice)); err != nil {
			return err
		}
		if _, err := frame.WriteTo(s.conn); !errors.Is(err, os.ErrDeadlineExceeded) {
			clear(frame)
			return err
		}
		select {
		case <-wanted:
			return s.writeFromFile(frame)
		default:
		}
	}
}

func (s *session) writeFromFile(frame net.Buffers) error {
	weight := int64(min(max(sizeOf(frame), minReplyFile), diskBudget))
	file, err := spill.Buffer{Dir: s.server.spoolDir}, errNoRoomForReply
	defer file.Reset()
	if s.server.disk.TryAcquire(weight) {
		defer s.server.disk.Release(weight)
		if _, err = frame.WriteTo(&file); err == nil {
			err = file.Flush()
		}
	}
	clear(frame)
	s.freeMemory(nil)
	if err != nil {
		s.server.log.Warn("closing a Canal connection", "from", s.conn.RemoteAddr(), "reason", err)
		return fmt.Errorf("set a reply aside: %w", err)
	}
	if err = s.conn.SetWriteDeadline(time.Time{}); err == nil { // writeTimer bounds the wait
		_, err = io.Copy(s.conn, file.Reader(0))
	}
	return err
}

func sizeOf(parts [][]byte) (size int) {
	for _, part := range parts {
		size += len(part)
	}
	return size
}
