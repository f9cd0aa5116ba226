package plugindev

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/jsonrow"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
	sdk "github.com/sluice-cdc/sluice/sdk/plugin"
)

// settings is the YAML file beside a case.
type settings struct {
	With, Limits yaml.Node
	Types        map[string]string
	Lookups      map[string]lookup

	plugin conf.Plugin
}

// lookup stands in for a declared query.
type lookup struct {
	// Columns are such as "name varchar(40)".
	Columns []string
	// Rows maps a key's parameters, joined by commas, to its rows.
	Rows map[string][][]yaml.Node
}

// readSettings reads the first of the files that exists.
func readSettings(paths ...string) (*settings, error) {
	for _, path := range paths {
		text, err := readText(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		s, err := parseSettings(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return s, nil
	}
	return parseSettings(nil)
}

func parseSettings(text []byte) (*settings, error) {
	s := new(settings)
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(s); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%w\nthe keys are with, limits, types and lookups", err)
	}
	// They are read as part of an instance, to get its syntax and its defaults.
	definition, err := yaml.Marshal(map[string]any{
		"source":  map[string]string{"url": "mysql://unused@localhost"},
		"plugins": []map[string]any{{"use": "store:tested", "on_error": "skip", "with": &s.With, "limits": &s.Limits}},
	})
	if err != nil {
		return nil, err
	}
	instance, err := new(conf.Config).ParseInstance("test", definition)
	if mistake, ok := errors.AsType[*conf.Error](err); ok {
		return nil, &conf.Error{Key: strings.TrimPrefix(mistake.Key, "plugins[0]."), Reason: mistake.Reason}
	}
	if err != nil {
		return nil, err
	}
	s.plugin = instance.Plugins[0]
	return s, nil
}

func (s *settings) lookup(_ context.Context, name string, keys [][]plugin.Value) (result plugin.LookupResult, err error) {
	l, declared := s.Lookups[name]
	if !declared {
		return result, fmt.Errorf("%w: give its columns and rows under lookups in the case's .yaml file", plugin.ErrBadLookup)
	}
	for _, text := range l.Columns {
		name, sqlType, _ := strings.Cut(strings.TrimSpace(text), " ")
		described, err := column{Name: name, Type: strings.TrimSpace(sqlType), Nullable: true}.describe()
		if err != nil {
			return result, err
		}
		result.Columns = append(result.Columns, described)
	}
	result.Rows = make([][]codec.Row, len(keys))
	for k, key := range keys {
		if slices.ContainsFunc(key, func(v plugin.Value) bool { return v.Null }) {
			continue // as in SQL, NULL equals nothing
		}
		for _, values := range l.Rows[formatKey(key)] {
			row, err := lookupRow(result.Columns, values)
			if err != nil {
				return result, err
			}
			result.Rows[k] = append(result.Rows[k], row)
		}
	}
	return result, nil
}

func formatKey(key []plugin.Value) string {
	parameters := make([]string, len(key))
	for i, v := range key {
		parameters[i] = sdk.Value{Kind: v.Kind, Data: v.Data}.String()
	}
	return strings.Join(parameters, ",")
}

func lookupRow(columns []abi.Column, values []yaml.Node) (row codec.Row, err error) {
	if len(values) != len(columns) {
		return nil, fmt.Errorf("a row has %d values for %d columns", len(values), len(columns))
	}
	image := make(jsonrow.Row, len(values))
	for i, value := range values {
		image[i].Name = columns[i].Name
		if image[i].Value, err = toJSON(&value); err != nil {
			return nil, err
		}
	}
	return appendRow(nil, columns, image)
}

// toJSON takes a number as it is written, since decoding would round a long one.
func toJSON(node *yaml.Node) (json.RawMessage, error) {
	if node.ShortTag() == "!!float" && json.Valid([]byte(node.Value)) {
		return json.RawMessage(node.Value), nil
	}
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}
