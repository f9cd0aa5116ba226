package debezium

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/format"
)

// shownOps gives the json format's name for each op. A schema change has none.
var shownOps = map[string]string{"c": "insert", "u": "update", "d": "delete", "r": "snapshot", "t": "ddl", "": "ddl"}

// Read implements format.Reader.
func (*debeziumFormat) Read(data []byte, key string) ([]format.Shown, bool) {
	var m struct {
		Op, DDL       string
		Before, After *json.RawMessage
		Source        struct {
			Version, DB, Table string
			Micros             int64 `json:"ts_us"`
		}
	}
	if json.Unmarshal(payloadOf(data), &m) != nil || m.Source.Version == "" {
		return nil, false
	}
	shown := format.Shown{Op: shownOps[m.Op], Schema: m.Source.DB, Table: m.Source.Table, TS: time.UnixMicro(m.Source.Micros).UTC(), SQL: m.DDL}
	if m.Op == "t" {
		shown.SQL = "TRUNCATE"
	}
	if m.Before != nil || m.After != nil {
		none := new(json.RawMessage)
		shown.Rows = []format.ShownRow{{Before: *cmp.Or(m.Before, none), After: *cmp.Or(m.After, none)}}
		format.Members(payloadOf([]byte(key)), func(name string, _ json.RawMessage) { shown.Key = append(shown.Key, name) })
	}
	return []format.Shown{shown}, true
}

// payloadOf drops the schema around a value or a key, if it has one.
func payloadOf(data []byte) []byte {
	var wrapped struct {
		Schema  struct{ Type string }
		Payload json.RawMessage
	}
	if json.Unmarshal(data, &wrapped) != nil || wrapped.Schema.Type != "struct" {
		return data
	}
	return wrapped.Payload
}
