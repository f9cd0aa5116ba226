package enrich

import (
	"encoding/binary"
	"time"

	"github.com/sluice-cdc/sluice/sdk/plugin"
)

const (
	// The cache starts afresh past this size.
	maxBytes = 8 << 20
	overhead = 64
)

// cache holds a lookup's answers. Its clock is the commit time: an answer read for one change
// is newer than that change, so it is never more than lifetime behind the changes that reuse it.
type cache struct {
	lookup   string
	lifetime time.Duration
	source   string // of the batch at hand
	answers  map[string]answer
	bytes    int
}

type answer struct {
	rows    [][]plugin.Value
	expires time.Time
}

// load makes sure that every key has a fresh answer, with one lookup for all that do not.
func (c *cache) load(txn *plugin.Txn, keys [][]plugin.Value) {
	if c.answers == nil || c.lifetime == 0 || c.bytes > maxBytes {
		c.answers, c.bytes = map[string]answer{}, 0
	}
	c.source = txn.Source()
	expires := txn.Time().Add(c.lifetime)
	var missing [][]plugin.Value
	for _, key := range keys {
		id := c.id(key)
		if a, ok := c.answers[id]; !ok || a.expires.Before(txn.Time()) {
			c.answers[id] = answer{expires: expires}
			c.bytes += overhead + len(id)
			missing = append(missing, key)
		}
	}
	if len(missing) == 0 {
		return
	}
	_, found := plugin.Lookup(c.lookup, missing...)
	for i, rows := range found {
		c.answers[c.id(missing[i])] = answer{rows, expires}
		for _, row := range rows {
			for _, v := range row {
				c.bytes += overhead + len(v.Data)
			}
		}
	}
}

func (c *cache) rows(key []plugin.Value) [][]plugin.Value { return c.answers[c.id(key)].rows }

func (c *cache) id(key []plugin.Value) string {
	id := append(append(make([]byte, 0, 64), c.source...), 0)
	for _, v := range key {
		id = binary.LittleEndian.AppendUint32(append(id, byte(v.Kind), byte(v.State)), uint32(len(v.Data)))
		id = append(id, v.Data...)
	}
	return string(id)
}
