package tail

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/jsonrow"
)

// Message is a message of one of an instance's outputs.
type Message struct {
	Instance string
	// Prefix is that of the instance's main output, where its changes are expected.
	Prefix  string
	Subject string
	Payload []byte
	// Emitted marks a plugin's own message, which is no change whatever it looks like.
	Emitted bool
	// Key and Replay are its headers Sluice-Key and Sluice-Replay.
	Key, Replay string
	Stored      time.Time
}

func (m *Message) isRouted(d *document) bool {
	return m.Subject != change.TableSubject(m.Prefix, d.Schema, d.Table)
}

// document is the part of a json message that is shown.
type document struct {
	Op, Schema, Table string
	Key               []string
	TS                time.Time
	Txn               struct{ ID string }
	SQL, Phase, Cause string
	Rows              []struct{ Before, After jsonrow.Row }
}

// parse reports false for what is not a change in the json format.
func parse(line []byte) (d document, ok bool) {
	return d, json.Unmarshal(line, &d) == nil && d.Op != "" && !d.TS.IsZero()
}

// Entry is one json document of a message, or all of an emitted message.
type Entry struct {
	*Message
	// Change is the document as it is stored, or as the json format would have it. It is nil if the message is Emitted.
	Change   []byte
	document *document
}

// Routed reports whether a change is anywhere but on its table's subject in the main output.
func (e Entry) Routed() bool { return !e.Emitted && e.isRouted(e.document) }

// Emit describes a plugin's own message.
type Emit struct {
	// TS is when the message was stored.
	TS   time.Time `json:"ts"`
	Size int       `json:"size"`
	// Message is the payload if that is text, and otherwise Base64 is.
	Message any    `json:"message,omitempty"`
	Base64  []byte `json:"base64,omitempty"`
}

// Emit returns nil for a change.
func (e Entry) Emit() *Emit {
	if !e.Emitted {
		return nil
	}
	emit := &Emit{TS: e.Stored.UTC().Truncate(time.Microsecond), Size: len(e.Payload)}
	if utf8.Valid(e.Payload) {
		emit.Message = string(e.Payload)
	} else {
		emit.Base64 = e.Payload
	}
	return emit
}

// json gives the entry as one line. An emitted message has the keys that `sluice plugin test` gives it.
func (e Entry) json() []byte {
	line := e.Change
	if e.Emitted {
		line = e.emitJSON()
	} else if e.Routed() {
		line = withKey(line, "subject", e.Subject)
	}
	if e.Replay != "" {
		line = withKey(line, "replay", e.Replay)
	}
	return line
}

func withKey(object []byte, key, value string) []byte {
	return slices.Concat(object[:len(object)-1], []byte(`,"`+key+`":`), marshal(value), []byte("}"))
}

func (e Entry) emitJSON() []byte {
	emit := e.Emit()
	if emit.Base64 == nil && bytes.HasPrefix(e.Payload, []byte("{")) && json.Valid(e.Payload) {
		emit.Message = json.RawMessage(e.Payload)
	}
	return marshal(struct {
		Op      string `json:"op"`
		Subject string `json:"subject"`
		*Emit
	}{"emit", e.Subject, emit})
}

func marshal(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it is given only text, times and valid JSON
	return bytes.TrimSpace(out.Bytes())
}
