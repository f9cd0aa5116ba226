package solr

import (
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink/httpapi"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// appendKey needs no escapes, since fieldName leaves nothing to escape.
func appendKey(dst []byte, name string) []byte {
	return append(append(append(dst, `,"`...), name...), `":`...)
}

// appendFields adds a row to a document that has its id. It refuses a value that does not fit a field that the user made.
func appendFields(dst []byte, fields []field, c *sink.Change) ([]byte, *sink.Refusal) {
	var exact []byte
	for i, v := range c.Row {
		f, text := &fields[i], v.Text
		if f.Kind == abi.Bytes {
			text = base64.StdEncoding.EncodeToString([]byte(text))
		}
		var kept bool
		switch held, fits := f.nearest(text); {
		case v.State != abi.Present:
			kept = !f.hasDefault
		case f.name == "id":
			kept = text == c.ID
		case fits:
			if dst = appendKey(dst, f.name); f.bare() {
				dst = append(dst, held...)
			} else {
				dst = httpapi.Quote(dst, held)
			}
			restored, ok := f.restore(held)
			kept = f.stored && ok && restored == text
		case !f.own && (f.class != classDate || f.layout == ""): // no date field takes a zero date
			return dst, &sink.Refusal{Column: f.Name, Reason: fmt.Errorf("the value does not fit the field %s of type %s", f.name, f.typeName)}
		}
		if !kept {
			exact = sink.Value{Text: text, State: v.State}.AppendJSON(appendKey(exact, f.name), abi.Text)
		}
	}
	if exact != nil {
		exact[0] = '{'
		dst = httpapi.Quote(appendKey(dst, exactField), string(append(exact, '}')))
	}
	return dst, nil
}

type document map[string]json.RawMessage

// value returns a field's one value. It is Absent if there are several.
func (d document) value(name string) sink.Value {
	raw := d[name]
	if raw == nil {
		return sink.Null
	}
	if raw[0] == '[' {
		var list []json.RawMessage
		if json.Unmarshal(raw, &list) != nil || len(list) != 1 {
			return sink.Absent
		}
		raw = list[0]
	}
	v, err := sink.ParseJSON(string(raw), abi.Text)
	if err != nil {
		return sink.Absent
	}
	return v
}

func (d document) row(fields []field) sink.Row {
	row := sink.NewRow(len(fields))
	var exact document
	if v := d.value(exactField); v.State == abi.Present && json.Unmarshal([]byte(v.Text), &exact) != nil {
		return row
	}
	for i := range fields {
		f, ok := &fields[i], true
		v := d.value(f.name)
		if exact[f.name] != nil {
			v = exact.value(f.name)
		} else if v.State == abi.Present {
			v.Text, ok = f.restore(v.Text)
		}
		if f.Kind == abi.Bytes {
			data, err := base64.StdEncoding.DecodeString(v.Text)
			v.Text, ok = string(data), ok && err == nil
		}
		if ok {
			row[i] = v
		}
	}
	return row
}
