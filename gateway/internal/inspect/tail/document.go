package tail

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"
)

// document is the part of a json message that is shown.
type document struct {
	Op, Schema, Table string
	Key               []string
	TS                time.Time
	Txn               struct{ ID string }
	SQL, Phase        string
	Rows              []struct{ Before, After image }
}

// parse reports false for what is not a change in the json format.
func parse(line []byte) (d document, ok bool) {
	return d, json.Unmarshal(line, &d) == nil && d.Op != "" && !d.TS.IsZero()
}

// image keeps a row's columns in the table's order, which a map would lose.
type image []cell

type cell struct {
	name  string
	value json.RawMessage
}

func (im *image) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return errors.New("a row is not an object")
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		var c cell
		c.name, _ = name.(string)
		if err := decoder.Decode(&c.value); err != nil {
			return err
		}
		*im = append(*im, c)
	}
	return nil
}

// get returns nil for an absent column.
func (im image) get(name string) json.RawMessage {
	for _, c := range im {
		if c.name == name {
			return c.value
		}
	}
	return nil
}
