package plugin

import (
	"bytes"
	"context"
	"log/slog"
)

const (
	maxLogPerCall = 1 << 20
	// minLogCost makes a flood of empty lines reach the limit too.
	minLogCost        = 16
	logLinesPerSecond = 100
)

// LogKey marks the log records whose text is a plugin's own, and so may quote a row.
const LogKey = "printed"

// console collects what a guest prints during one call.
type console struct {
	stdout, stderr []byte
	logged         int
}

// stream is a guest's standard output or standard error.
type stream struct {
	guest *guest
	text  *[]byte
}

func (s stream) Write(p []byte) (int, error) {
	s.guest.chargeLog(len(p))
	*s.text = append(*s.text, p...)
	return len(p), nil
}

func (g *guest) chargeLog(size int) {
	if g.console.logged += max(size, minLogCost); g.console.logged > maxLogPerCall {
		g.abort(guestErrorf("it logged more than the limit of 1 MiB in one call"))
	}
}

// takeStderr takes standard error, as the end of an error message.
func (c *console) takeStderr() string {
	words := printable(c.stderr)
	c.stderr = nil
	if words == "" {
		return ""
	}
	return ": " + words
}

func (c *console) flush(s *stage) {
	if c.logged == 0 {
		return
	}
	for line := range bytes.Lines(c.stdout) {
		s.logLine(slog.LevelInfo, line)
	}
	for line := range bytes.Lines(c.stderr) {
		s.logLine(slog.LevelWarn, line)
	}
	*c = console{}
}

func (s *stage) logLine(level slog.Level, line []byte) {
	ctx := context.Background()
	if !s.log.Enabled(ctx, level) {
		return
	}
	if !s.logRate.Allow() {
		s.unlogged.Add(1)
		return
	}
	if n := s.unlogged.Swap(0); n > 0 {
		s.log.Warn("the plugin logs too fast, so lines were left out", "lines", n)
	}
	s.log.Log(ctx, level, printable(s.locateLine(line)), LogKey, true)
}
