package binjson

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
)

// leg is one step of a path: .key, [index] or [last-index].
type leg struct {
	isMember bool
	key      []byte
	index    int
	fromEnd  bool
}

// parsePath reads a path as the server logs it, with no wildcards and no spaces.
func parsePath(path []byte) ([]leg, error) {
	rest, ok := bytes.CutPrefix(path, []byte("$"))
	var legs []leg
	for ok && len(rest) > 0 {
		if len(legs) == maxDepth {
			return nil, errTooDeep
		}
		var next leg
		switch rest[0] {
		case '.':
			next.isMember = true
			next.key, rest, ok = cutKey(rest[1:])
			ok = ok && len(next.key) <= math.MaxUint16
		case '[':
			next, rest, ok = cutIndex(rest[1:])
		default:
			ok = false
		}
		legs = append(legs, next)
	}
	if !ok {
		return nil, errMalformedDiff
	}
	return legs, nil
}

func cutKey(path []byte) (key, rest []byte, ok bool) {
	if !bytes.HasPrefix(path, []byte(`"`)) {
		end := bytes.IndexAny(path, ".[")
		if end < 0 {
			end = len(path)
		}
		return path[:end], path[end:], end > 0
	}
	var text string
	quoted := json.NewDecoder(bytes.NewReader(path))
	err := quoted.Decode(&text)
	return []byte(text), path[quoted.InputOffset():], err == nil
}

func cutIndex(path []byte) (cell leg, rest []byte, ok bool) {
	digits, rest, ok := bytes.Cut(path, []byte("]"))
	if string(digits) == "last" {
		return leg{fromEnd: true}, rest, ok
	}
	digits, cell.fromEnd = bytes.CutPrefix(digits, []byte("last-"))
	index, err := strconv.ParseUint(string(digits), 10, 32)
	cell.index = int(min(index, math.MaxInt32))
	return cell, rest, ok && err == nil
}
