package verify

import (
	"crypto/sha256"
	"encoding/json"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/snapshot"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/jsonrow"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/sqltext"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// image is a row as a message writes it.
type image map[string]json.RawMessage

// layout names each of the table's present columns, or has "" for one that some version lacked or encoded another way.
type layout []string

func (r *run) layoutOf(version *abi.Table) layout {
	names := make(layout, len(r.shape.Columns))
	for i, now := range r.shape.Columns {
		if slices.ContainsFunc(version.Columns, func(then abi.Column) bool { return sameEncoding(then, now) }) {
			names[i] = now.Name
		}
	}
	return names
}

func sameEncoding(a, b abi.Column) bool {
	hasScale := a.Kind == abi.Decimal || a.Kind >= abi.Time && a.Kind <= abi.Timestamp
	return a.Name == b.Name && a.Kind == b.Kind && (!hasScale || a.Type == b.Type)
}

func (l layout) complete() bool { return !slices.Contains(l, "") }

// unknown is the hash of a value that no message has given.
const unknown = 0

var seed = maphash.MakeSeed()

func (l layout) hash(row image) []uint64 {
	values := make([]uint64, len(l))
	for i, name := range l {
		if value, ok := row[name]; ok {
			values[i] = maphash.Bytes(seed, value) | 1
		}
	}
	return values
}

const shownKeyBytes = 200

// keyOf returns a row's key as a JSON object, and whether the row and its fallback have all of it.
// Without a key, the whole row is the key: a long one is cut short and gets a digest.
func (r *run) keyOf(row, fallback image) (string, bool) {
	var key []byte
	add := func(name string) bool {
		value, ok := row[name]
		if !ok {
			value, ok = fallback[name]
		}
		key = append(append(sqltext.AppendJSON(append(key, ','), []byte(name)), ':'), value...)
		return ok
	}
	for _, i := range r.shape.Key {
		if !add(r.shape.Columns[i].Name) {
			return "", false
		}
	}
	if len(r.shape.Key) == 0 {
		for _, column := range r.shape.Columns {
			if !add(column.Name) {
				return "", false
			}
		}
		if len(key) > shownKeyBytes {
			digest := sha256.Sum256(key)
			key = append(key[:shownKeyBytes], digest[:]...)
		}
	}
	key[0] = '{'
	return string(append(key, '}')), true
}

func show(key string) string {
	if len(key) <= shownKeyBytes {
		return key
	}
	return strings.ToValidUTF8(key[:shownKeyBytes], "") + "…"
}

// flatKey turns a key that no plugin has changed back into the source's.
func (r *run) flatKey(key string) (flat []byte, err error) {
	var values image
	if err := json.Unmarshal([]byte(key), &values); err != nil {
		return nil, err
	}
	for _, i := range r.shape.Key {
		value, err := jsonrow.AppendValue(nil, r.shape.Columns[i].Kind, values[r.shape.Columns[i].Name])
		if err != nil {
			return nil, err
		}
		flat = snapshot.AppendKeyPart(flat, value)
	}
	return flat, nil
}
