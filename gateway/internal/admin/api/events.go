package api

import (
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/preview"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/tail"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/verify"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
)

// heartbeatInterval keeps proxies from closing a quiet stream, and finds a client that has gone.
const heartbeatInterval = 10 * time.Second

// Event is one line of a streamed reply: of a tail, a preview or a verification.
type Event struct {
	Type    string `json:"type"`
	Message string `json:"message,omitempty"`

	Subject string          `json:"subject,omitempty"`
	Change  json.RawMessage `json:"change,omitempty"`
	Routed  bool            `json:"routed,omitempty"`
	Replay  string          `json:"replay,omitempty"`
	Emit    *tail.Emit      `json:"emit,omitempty"`

	State      status.State        `json:"state,omitempty"`
	Difference *preview.Difference `json:"difference,omitempty"`
	Counts     *preview.Counts     `json:"counts,omitempty"`

	SourceRows *uint64        `json:"source_rows,omitempty"`
	StreamRows *uint64        `json:"stream_rows,omitempty"`
	Report     *verify.Report `json:"report,omitempty"`
	Repair     string         `json:"repair,omitempty"`
}

// eventStream is a reply that has begun. It is safe for concurrent use.
type eventStream struct {
	mu        sync.Mutex
	w         http.ResponseWriter
	heartbeat *time.Timer
	ended     bool
}

// events begins a streamed reply, unless it has begun. Until then a failure is an ordinary one.
func (c *call) events() *eventStream {
	if c.stream == nil {
		c.w.Header().Set("Content-Type", "application/x-ndjson")
		c.w.Header().Set("X-Accel-Buffering", "no") // for nginx
		s := &eventStream{w: c.w}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.heartbeat = time.AfterFunc(heartbeatInterval, func() { _ = s.send(Event{Type: "heartbeat"}) })
		c.stream = s
	}
	return c.stream
}

func (s *eventStream) send(e Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return nil
	}
	if e.Type == "heartbeat" {
		s.heartbeat.Reset(heartbeatInterval)
	}
	control := http.NewResponseController(s.w)
	return errors.Join(control.SetWriteDeadline(time.Now().Add(writeTimeout)), encode(s.w, e), control.Flush())
}

func (c *call) endStream() {
	if s := c.stream; s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ended = true
		s.heartbeat.Stop()
	}
}
