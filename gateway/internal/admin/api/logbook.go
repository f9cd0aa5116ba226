package api

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

const (
	keptRecords    = 2000
	maxFieldRunes  = 2000
	defaultRecords = 200
	maxRecords     = 1000
	// maxLogsBytes keeps one gateway's answer inside a NATS message.
	maxLogsBytes = 256 << 10
)

var levels = map[string]slog.Level{"info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

// LogRecord is one line of a gateway's log.
type LogRecord struct {
	Time     time.Time         `json:"time"`
	Gateway  string            `json:"gateway"`
	Level    string            `json:"level"`
	Message  string            `json:"message"`
	Instance string            `json:"instance,omitempty"`
	Fields   map[string]string `json:"fields"`
}

// Logbook keeps the newest log records. The zero value is ready.
type Logbook struct {
	mu      sync.Mutex
	records [keptRecords]LogRecord
	written int
}

// Handler returns the handler that writes to the book.
func (b *Logbook) Handler() slog.Handler { return bookHandler{book: b, fields: map[string]string{}} }

type bookHandler struct {
	book   *Logbook
	group  string
	fields map[string]string
}

func (bookHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (h bookHandler) WithGroup(name string) slog.Handler {
	h.group += name + "."
	return h
}

func (h bookHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.fields = h.fieldsWith(attrs)
	return h
}

func (h bookHandler) fieldsWith(attrs []slog.Attr) map[string]string {
	fields := maps.Clone(h.fields)
	for _, a := range attrs {
		fields[h.group+a.Key] = shorten(a.Value.Resolve().String())
	}
	return fields
}

func shorten(text string) string { return fmt.Sprintf("%.*s", maxFieldRunes, text) }

func (h bookHandler) Handle(_ context.Context, r slog.Record) error {
	fields := h.fieldsWith(slices.Collect(r.Attrs))
	record := LogRecord{Time: r.Time.UTC(), Level: strings.ToLower(r.Level.String()), Message: shorten(r.Message), Instance: fields["instance"], Fields: fields}
	delete(fields, "instance")
	h.book.mu.Lock()
	defer h.book.mu.Unlock()
	h.book.records[h.book.written%keptRecords] = record
	h.book.written++
	return nil
}

type logFilter struct {
	Instance string     `json:"instance"`
	Level    slog.Level `json:"level"`
	Limit    uint64     `json:"limit"`
}

// newest returns the records that pass a filter, oldest first.
func (b *Logbook) newest(f logFilter) (records []LogRecord) {
	b.mu.Lock()
	defer b.mu.Unlock()
	size := 0
	for i := b.written - 1; i >= max(0, b.written-keptRecords) && uint64(len(records)) < f.Limit && size < maxLogsBytes; i-- {
		if r := b.records[i%keptRecords]; levels[r.Level] >= f.Level && (f.Instance == "" || f.Instance == r.Instance) {
			records = append(records, r)
			size += len(r.Message)
			for key, value := range r.Fields {
				size += len(key) + len(value)
			}
		}
	}
	slices.Reverse(records)
	return records
}

func (s *Server) ownLogs(_ context.Context, f logFilter) ([]LogRecord, error) {
	return s.Logbook.newest(f), nil
}

func (s *Server) listLogs(ctx context.Context, c *call) (any, error) {
	level, known := levels[cmp.Or(strings.ToLower(c.query("level")), "info")]
	if !known {
		return nil, fail(Invalid, "level must be info, warn or error")
	}
	f := logFilter{Instance: c.query("instance"), Level: level, Limit: defaultRecords}
	if err := c.number("limit", &f.Limit, 1, maxRecords); err != nil {
		return nil, err
	}
	records := []LogRecord{}
	for _, a := range askLogs.ofAll(ctx, s, f) {
		for _, r := range a.reply {
			if r.Gateway = a.gateway; c.readOnly && r.Fields[plugin.LogKey] != "" {
				r.Message = "a plugin printed a line, which only the full token may read"
			}
			records = append(records, r)
		}
	}
	slices.SortStableFunc(records, func(a, b LogRecord) int { return a.Time.Compare(b.Time) })
	return records[max(0, len(records)-int(f.Limit)):], nil
}
