package mask

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/sluice-cdc/sluice/sdk/abi"
	"github.com/sluice-cdc/sluice/sdk/plugin"
)

// part is a path, or what is left of one, and how to hide the values at its end.
type part struct {
	path   path
	method *method
}

// editor hides parts of JSON documents. It works on the text, so all else keeps its bytes.
type editor struct {
	parts []part

	text []byte
	// out holds the result for text[:copied].
	out    []byte
	copied int
	// live is a stack. Each value on the way down has on it the paths that have led to that value.
	live []part
}

// hide returns a value that is valid until the next call.
func (e *editor) hide(v plugin.Value) plugin.Value {
	switch {
	case len(v.Data) == 0:
	case v.Kind != abi.JSON && !json.Valid(v.Data):
		// There is no telling where the value is. A JSON string still passes a copy's CHECK (JSON_VALID(...)).
		plugin.Count("not_json", 1)
		v.Data = []byte(`"` + stars + `"`)
	default:
		e.text, e.out, e.copied, e.live = v.Data, e.out[:0], 0, append(e.live[:0], e.parts...)
		if _, used := e.value(e.space(0), 0); used != nil {
			e.out = append(e.out, e.text[e.copied:]...)
			v.Data = e.out
		}
	}
	return v
}

// value edits the value at start, to which live[base:] have led. It returns the value's end, and the strictest method used in it.
func (e *editor) value(start, base int) (end int, used *method) {
	first := e.text[start]
	var own *method
	for i := base; i < len(e.live); i++ {
		switch p := e.live[i]; {
		case len(p.path) == 0:
			own = stricter(own, p.method)
		case p.path[0].kind == anyDepth, first != '[' && p.path[0].hasCell(0, 1): // MySQL takes any other value for an array of one
			e.push(base, part{p.path[1:], p.method})
		}
	}
	written, copied := len(e.out), e.copied
	if len(e.live) > base && (first == '{' || first == '[') {
		end, used = e.children(start, base)
	} else {
		end = e.skip(start)
	}
	if e.live = e.live[:base]; own == nil || first == 'n' {
		return end, used
	}
	used = stricter(own, used)
	e.out = appendHidden(append(e.out[:written], e.text[copied:start]...), e.text[start:end], used)
	e.copied = end
	return end, used
}

// children edits each member of an object, also one whose key is repeated, or each cell of an array.
func (e *editor) children(start, base int) (end int, used *method) {
	top, isObject, length := len(e.live), e.text[start] == '{', 0
	if !isObject && slices.ContainsFunc(e.live[base:], func(p part) bool { return len(p.path) > 0 && p.path[0].countsFromEnd() }) {
		for at := e.space(start + 1); e.text[at] != ']'; at = e.next(e.skip(at)) {
			length++
		}
	}
	at := e.space(start + 1)
	for i := 0; e.text[at] != '}' && e.text[at] != ']'; i++ {
		var key []byte
		if isObject {
			keyEnd := e.skip(at)
			key, at = unquote(e.text[at:keyEnd]), e.next(keyEnd)
		}
		for _, p := range e.live[base:top] {
			if len(p.path) == 0 {
				continue
			}
			switch l := &p.path[0]; {
			case l.kind == anyDepth:
				e.push(top, p)
			case isObject && (l.kind == anyMember || l.kind == member && l.key == string(key)),
				!isObject && (l.kind == anyCell || l.hasCell(i, length)):
				e.push(top, part{p.path[1:], p.method})
			}
		}
		end, inside := e.value(at, top)
		at, used = e.next(end), stricter(used, inside)
	}
	return at + 1, used
}

// push adds a path to live[base:] only once, or each ** would double them at each level.
func (e *editor) push(base int, p part) {
	if !slices.ContainsFunc(e.live[base:], func(other part) bool { return other.method == p.method && slices.Equal(other.path, p.path) }) {
		e.live = append(e.live, p)
	}
}

func (e *editor) space(at int) int {
	for e.text[at] <= ' ' {
		at++
	}
	return at
}

// next passes the comma or colon after a value, if there is one.
func (e *editor) next(end int) int {
	at := e.space(end)
	if e.text[at] == ',' || e.text[at] == ':' {
		return e.space(at + 1)
	}
	return at
}

// skip returns the end of the value at start.
func (e *editor) skip(start int) int {
	text, depth := e.text, 0
	for at := start; at < len(text); at++ {
		switch text[at] {
		case '"':
			for at++; text[at] != '"'; at++ {
				if text[at] == '\\' {
					at++
				}
			}
			if depth == 0 {
				return at + 1
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth <= 0 {
				return at + 1 + depth // below 0, the bracket follows a bare value
			}
		case ',', ' ', '\t', '\n', '\r':
			if depth == 0 {
				return at
			}
		}
	}
	return len(text)
}

func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	var text string
	_ = json.Unmarshal(quoted, &text) // the document is valid
	return []byte(text)
}

// appendHidden hides a value's text as ->> gives it, so that its hash equals that of a column with the same value.
func appendHidden(out, value []byte, how *method) []byte {
	v := plugin.Value{Kind: abi.Text, Data: value}
	switch value[0] {
	case '"':
		v.Data = unquote(value)
	case '{', '[':
		v.Kind = abi.Bytes // of which partial shows nothing
	}
	if v = how.hide(v); v.IsNull() {
		return append(out, "null"...)
	}
	const hex = "0123456789abcdef"
	out = append(out, '"')
	for _, b := range v.Data {
		switch {
		case b == '"' || b == '\\':
			out = append(out, '\\', b)
		case b < ' ':
			out = append(out, '\\', 'u', '0', '0', hex[b>>4], hex[b&15])
		default:
			out = append(out, b)
		}
	}
	return append(out, '"')
}
