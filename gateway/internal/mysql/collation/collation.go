// Package collation tells which texts a server holds equal, as when InnoDB matches a foreign key.
//
// A text's key is a short form of its WEIGHT_STRING. That is put together from the weights of single
// characters where they cannot affect each other, and is otherwise asked of the server.
package collation

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
)

const (
	// maxCacheBytes bounds the keys that are kept of whole texts, each of which also costs entryBytes.
	maxCacheBytes = 8 << 20
	entryBytes    = 64
	// endOfLevel is no part of any weight's short form.
	endOfLevel = 0xFF
)

var validName = regexp.MustCompile(`^[a-z0-9_]+$`)

// Query runs a statement on the source, as mysqlconn.Query does.
type Query func(sql string) ([][]string, error)

// Collation gives texts their keys. It is not safe for concurrent use.
type Collation struct {
	name string
	// pads says that spaces at the end do not count.
	pads bool
	// server is nil for a binary collation, under which a text is its own key.
	server     *server
	characters *characters
	cache      map[string][]byte
	cacheBytes int
}

// New takes a collation's name as information_schema spells it. With a nil query it knows only the binary ones.
func New(name string, query Query) (*Collation, error) {
	c := &Collation{name: name, cache: map[string][]byte{}}
	var err error
	switch {
	case !validName.MatchString(name):
		return nil, fmt.Errorf("%q is not the name of a collation", name)
	case name == "binary" || strings.HasSuffix(name, "_bin"):
		c.pads = name != "binary" && !strings.HasSuffix(name, "_nopad_bin") && !strings.HasSuffix(name, "_0900_bin")
		return c, nil
	case query == nil:
		return nil, fmt.Errorf("only a server can tell which texts are equal under the collation %s, and this source has none", name)
	}
	if c.server, err = newServer(name, query); err == nil {
		c.pads = c.server.pads[0]
		c.characters, err = newCharacters(name, c.server)
	}
	if err != nil {
		return nil, c.wrap(err)
	}
	return c, nil
}

// AppendKey appends the key of UTF-8 text. Two texts have the same key exactly when the server holds them equal.
// Keys are the same on every run, and say nothing of order.
func (c *Collation) AppendKey(dst, text []byte) ([]byte, error) {
	text = c.trim(text)
	if c.server == nil {
		return append(dst, text...), nil
	}
	if local, err := c.characters.cover(text); err != nil {
		return dst, c.wrap(err)
	} else if local {
		return c.join(dst, func(dst []byte, level int) []byte { return c.characters.appendLevel(dst, text, level) }), nil
	}
	if _, cached := c.cache[string(text)]; !cached {
		if err := c.Prepare([][]byte{text}); err != nil {
			return dst, err
		}
	}
	return append(dst, c.cache[string(text)]...), nil
}

// Prepare asks the server in few round trips for what AppendKey would ask one by one.
// The answers are kept at least until the next call that asks for others.
func (c *Collation) Prepare(texts [][]byte) error {
	if c.server == nil {
		return nil
	}
	if c.cacheBytes > maxCacheBytes {
		c.cache, c.cacheBytes = map[string][]byte{}, 0
	}
	var missing []string
	seen := map[string]bool{}
	for _, text := range texts {
		text = c.trim(text)
		local, err := c.characters.cover(text)
		if err != nil {
			return c.wrap(err)
		}
		if _, cached := c.cache[string(text)]; !local && !cached && !seen[string(text)] {
			missing, seen[string(text)] = append(missing, string(text)), true
		}
	}
	answers, err := c.server.weigh(missing)
	for i, w := range answers {
		key := c.join(nil, func(dst []byte, level int) []byte { return append(dst, w[level]...) })
		c.cache[missing[i]] = key
		c.cacheBytes += len(missing[i]) + cap(key) + entryBytes
	}
	return c.wrap(err)
}

func (c *Collation) trim(text []byte) []byte {
	if c.pads {
		return bytes.TrimRight(text, " ")
	}
	return text
}

// join makes a key of a text's levels. Where spaces pad, so does all that weighs the same as one.
func (c *Collation) join(dst []byte, appendLevel func(dst []byte, level int) []byte) []byte {
	start := len(dst)
	for level := range c.server.levels {
		from, space := len(dst), c.characters.ascii[level][' ']
		dst = appendLevel(dst, level)
		for c.server.pads[level] && len(space) == 1 && len(dst) > from && dst[len(dst)-1] == space[0] {
			dst = dst[:len(dst)-1]
		}
		dst = append(dst, endOfLevel)
	}
	for len(dst) > start && dst[len(dst)-1] == endOfLevel {
		dst = dst[:len(dst)-1]
	}
	return dst
}

func (c *Collation) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("asking for the weights of the collation %s: %w", c.name, err)
}
