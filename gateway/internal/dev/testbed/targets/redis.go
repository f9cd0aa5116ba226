package targets

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// Redis is one server with an append-only file.
var Redis = Kind{Name: "redis", Start: func(dir string) (Server, error) {
	s, err := StartRedis(dir, "appendonly yes")
	if err != nil {
		return nil, err
	}
	return s, nil
}}

func (s *RedisServer) URL() string { return "redis://default:" + RedisPassword + "@" + s.Addr }

func (s *RedisServer) Provide(context.Context, schema.Name) error { return nil }

func (s *RedisServer) Picky(context.Context, schema.Name) error { return errors.ErrUnsupported }

func (s *RedisServer) Wipe(ctx context.Context) error { return s.Client.FlushAll(ctx).Err() }

func (s *RedisServer) Empty(ctx context.Context, table schema.Name) error {
	keys, err := s.keys(ctx, table)
	if err != nil || len(keys) == 0 {
		return err
	}
	return s.Client.Del(ctx, keys...).Err()
}

var redisGlob = regexp.MustCompile(`[\\*?\[\]]`)

func (s *RedisServer) keys(ctx context.Context, table schema.Name) ([]string, error) {
	return s.Client.Keys(ctx, redisGlob.ReplaceAllString(redisPrefix(table.Schema, table.Table), `\$0`)+":*").Result()
}

func (s *RedisServer) Rows(ctx context.Context, table *abi.Table) (rows []Row, err error) {
	keys, err := s.keys(ctx, schema.Name{Schema: table.Schema, Table: table.Name})
	if err != nil {
		return nil, err
	}
	for some := range slices.Chunk(keys, 1000) {
		values, err := s.Client.MGet(ctx, some...).Result()
		if err != nil {
			return nil, err
		}
		for i, value := range values {
			if value == nil {
				continue
			}
			row, err := redisRow(table, value.(string))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", some[i], err)
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// redisRow keeps members that the table does not have, so that a comparison sees them.
func redisRow(table *abi.Table, document string) (Row, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal([]byte(document), &members); err != nil {
		return nil, err
	}
	row := Row{}
	for name, raw := range members {
		var err error
		switch {
		case string(raw) == "null":
			row[name] = nil
		case raw[0] != '"':
			row[name] = new(string(raw))
		case slices.ContainsFunc(table.Columns, func(c abi.Column) bool { return c.Name == name && c.Kind == abi.Bytes }):
			var data []byte
			err = json.Unmarshal(raw, &data)
			row[name] = new(string(data))
		default:
			row[name] = new(string)
			err = json.Unmarshal(raw, row[name])
		}
		if err != nil {
			return nil, err
		}
	}
	return row, nil
}

func (s *RedisServer) Load(ctx context.Context, table *abi.Table, next func() []Row) error {
	prefix := redisPrefix(table.Schema, table.Name)
	var document []byte
	for rows := next(); rows != nil; rows = next() {
		p := s.Client.Pipeline()
		for some := range slices.Chunk(rows, 500) {
			pairs := make([]any, 0, 2*len(some))
			for _, row := range some {
				key := prefix
				for _, i := range table.Key {
					key += ":" + redisEscape(*row[table.Columns[i].Name])
				}
				document = redisDocument(document[:0], table, row)
				pairs = append(pairs, key, string(document))
			}
			p.MSet(ctx, pairs...)
		}
		if _, err := p.Exec(ctx); err != nil {
			return err
		}
	}
	return nil
}

func redisDocument(dst []byte, table *abi.Table, row Row) []byte {
	for _, column := range table.Columns {
		dst, _ = jsontext.AppendQuote(append(dst, ','), column.Name)
		dst = append(dst, ':')
		switch value := row[column.Name]; {
		case value == nil:
			dst = append(dst, "null"...)
		case column.Kind <= abi.Double || column.Kind == abi.Vector:
			dst = append(dst, *value...)
		case column.Kind == abi.Bytes:
			dst = append(base64.StdEncoding.AppendEncode(append(dst, '"'), []byte(*value)), '"')
		default:
			dst, _ = jsontext.AppendQuote(dst, *value)
		}
	}
	dst[0] = '{'
	return append(dst, '}')
}

func redisPrefix(schema, table string) string { return redisEscape(schema) + ":" + redisEscape(table) }

func redisEscape(text string) string {
	var escaped strings.Builder
	for _, b := range []byte(text) {
		if b <= ' ' || b > '~' || b == ':' || b == '%' {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}
