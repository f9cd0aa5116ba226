package format

import (
	"bytes"
	"encoding/json"
	"time"
)

// Reader is a Format that can read its messages back, so that people can watch them.
type Reader interface {
	// Read reports false for a message of another format. The key is that of KeyHeader.
	Read(data []byte, key string) ([]Shown, bool)
}

// Shown is some changes of one table, or a statement, under the names of the json format. Values stay as their own format has them.
type Shown struct {
	Op     string     `json:"op"`
	Schema string     `json:"schema"`
	Table  string     `json:"table,omitempty"`
	Key    []string   `json:"key,omitempty"`
	TS     time.Time  `json:"ts"`
	SQL    string     `json:"sql,omitempty"`
	Rows   []ShownRow `json:"rows,omitempty"`
}

// ShownRow holds a row's images as JSON objects.
type ShownRow struct {
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
}

// Members calls visit for each member of a JSON object, in order, which a map would lose. It passes over what is not an object.
func Members(object []byte, visit func(name string, value json.RawMessage)) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return
	}
	for decoder.More() {
		var value json.RawMessage
		token, _ := decoder.Token()
		name, ok := token.(string)
		if !ok || decoder.Decode(&value) != nil {
			return
		}
		visit(name, value)
	}
}
