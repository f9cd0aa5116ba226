// Package docid makes the IDs of documents in search engines, and tells which columns are searched as IDs are.
package docid

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

const (
	maxBytes     = 512
	digestPrefix = "sha256:"
)

// Of returns the plain value of a key with one column, or else the joined values.
// One that is empty or too long becomes a digest, and so does one that could be taken for a digest.
func Of(t *sink.Table, row sink.Row) string {
	var id string
	plain := len(t.Key) == 1 && t.Columns[t.Key[0]].Kind != abi.Bytes
	if plain {
		id = row[t.Key[0]].Text
	} else {
		id = sink.JoinKey(t, row)
	}
	if id == "" || len(id) > maxBytes || strings.HasPrefix(id, digestPrefix) || !utf8.ValidString(id) {
		digest := sha256.Sum256([]byte(id))
		return digestPrefix + hex.EncodeToString(digest[:])
	}
	return id
}

// Keyword reports whether a column's text is searched as a whole, and not word by word.
func Keyword(c sink.Column) bool {
	return c.Kind == abi.Time || slices.Contains([]string{"enum", "uuid", "inet4", "inet6"}, c.Base)
}
