package sink

import (
	"encoding/base64"
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice-cdc/sluice/sdk/abi"
)

// ParseJSON reads one valid JSON value that AppendJSON could have written.
func ParseJSON(raw string, kind abi.Kind) (Value, error) {
	switch {
	case raw == "null":
		return Null, nil
	case raw == "":
		return Absent, errors.New("the value is empty")
	case raw[0] != '"':
		return Value{Text: raw}, nil
	case kind == abi.Bytes:
		data, err := base64.StdEncoding.DecodeString(raw[1 : len(raw)-1])
		return Value{Text: string(data)}, err
	case !strings.Contains(raw, `\`):
		return Value{Text: raw[1 : len(raw)-1]}, nil
	}
	text, err := jsontext.AppendUnquote(nil, raw)
	return Value{Text: string(text)}, err
}
