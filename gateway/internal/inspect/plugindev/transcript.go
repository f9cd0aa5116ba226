package plugindev

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/format/jsonformat"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/schema"
)

// outcome is one line of a case's expected output.
type outcome struct {
	Op          string          `json:"op,omitempty"`
	Kind        string          `json:"kind,omitempty"`
	Subject     string          `json:"subject,omitempty"`
	Table       string          `json:"table,omitempty"`
	RenamedFrom string          `json:"renamed_from,omitempty"`
	Columns     []string        `json:"columns,omitempty"`
	Key         []string        `json:"key,omitempty"`
	Before      json.RawMessage `json:"before,omitempty"`
	After       json.RawMessage `json:"after,omitempty"`
	SQL         string          `json:"sql,omitempty"`
	Message     any             `json:"message,omitempty"`
	Base64      []byte          `json:"base64,omitempty"`
	Reason      string          `json:"reason,omitempty"`
	Counters    counters        `json:"counters,omitempty"`

	// index is that of the change which it came from.
	index uint64
}

type counters map[string]uint64

// transcript is what a plugin made of a case.
type transcript struct {
	chain    *plugin.Chain
	bindings map[*change.Table]*plugin.Binding
	outcomes []outcome
}

// play gives the plugin each step until it halts. A crash is an error, since no case should expect one.
func play(ctx context.Context, chain *plugin.Chain, steps []step) ([]outcome, error) {
	t := transcript{chain: chain, bindings: map[*change.Table]*plugin.Binding{}}
	for _, s := range steps {
		run := t.rows
		if s.ddl != nil {
			run = t.statement
		}
		err := run(ctx, s)
		if halt, ok := errors.AsType[*plugin.Error](err); ok && !halt.Crash {
			return append(t.outcomes, outcome{Op: "halt", Table: halt.Table, Reason: halt.Reason}), nil
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", s.line, err)
		}
	}
	return t.outcomes, nil
}

func (t *transcript) statement(ctx context.Context, s step) error {
	ddl, keep, err := t.chain.DDL(ctx, *s.ddl)
	if keep {
		t.outcomes = append(t.outcomes, outcome{Op: "ddl", Kind: ddl.Kind, Table: ddl.Name.String(), RenamedFrom: ddl.RenamedFrom.String(), SQL: ddl.SQL})
	}
	if err == nil && s.ddl.Table != nil {
		_, err = t.bind(ctx, s.ddl.Table)
	}
	return err
}

// bind also records the table's shape, if the plugin changes it.
func (t *transcript) bind(ctx context.Context, table *change.Table) (*plugin.Binding, error) {
	if binding := t.bindings[table]; binding != nil {
		return binding, nil
	}
	binding, err := t.chain.Bind(ctx, table)
	if err != nil {
		return nil, err
	}
	if t.bindings[table] = binding; binding.Output() != table {
		t.outcomes = append(t.outcomes, shapeOf(binding.Output()))
	}
	return binding, nil
}

func tableName(table *change.Table) string {
	return schema.Name{Schema: table.Schema, Table: table.Name}.String()
}

func shapeOf(table *change.Table) outcome {
	o := outcome{Op: "shape", Table: tableName(table)}
	for _, c := range table.Columns {
		text := c.Name + " " + c.Type
		if !c.Nullable {
			text += " not null"
		}
		o.Columns = append(o.Columns, text)
	}
	for _, i := range table.Key {
		o.Key = append(o.Key, table.Columns[i].Name)
	}
	return o
}

func (t *transcript) rows(ctx context.Context, s step) error {
	binding, err := t.bind(ctx, s.batch.Table)
	if err != nil {
		return err
	}
	var result plugin.Result
	if err := binding.Process(ctx, s.txn, s.batch, &result); err != nil {
		return err
	}
	var made []outcome
	for _, f := range result.Failed {
		if f.Crash {
			return fmt.Errorf("row %d: %s", f.Index+1, f.Reason)
		}
		made = append(made, outcome{Op: "fail", Table: tableName(s.batch.Table), Reason: f.Reason, index: f.Index})
	}
	for _, part := range result.Routed {
		part.Subject = cmp.Or(part.Subject, strings.TrimPrefix(change.TableSubject("", binding.Output().Schema, binding.Output().Name), "."))
		if part.Raw != nil {
			made = append(made, emitted(&part))
		} else if made, err = appendChanges(made, s.txn, &part); err != nil {
			return err
		}
	}
	slices.SortStableFunc(made, func(a, b outcome) int {
		return cmp.Or(cmp.Compare(a.index, b.index), cmp.Compare(a.Subject, b.Subject))
	})
	t.outcomes = append(t.outcomes, made...)
	return nil
}

func emitted(part *change.Routed) outcome {
	o := outcome{Op: "emit", Subject: part.Subject, index: part.Index[0]}
	switch {
	case !utf8.Valid(part.Raw):
		o.Base64 = part.Raw
	case json.Valid(part.Raw) && part.Raw[0] == '{':
		o.Message = json.RawMessage(part.Raw)
	default:
		o.Message = string(part.Raw)
	}
	return o
}

// appendChanges writes rows as the json format does.
func appendChanges(made []outcome, txn *change.Txn, part *change.Routed) ([]outcome, error) {
	encoder, err := jsonformat.New(conf.Output{RowsPerMessage: 1, MaxMessageBytes: maxFileSize}).Table(part.Table, 1)
	if err != nil {
		return nil, err
	}
	var out format.Buffer
	if err := encoder.Rows(&out, txn, part); err != nil {
		return nil, err
	}
	for _, m := range out.Messages {
		var d struct{ Rows [1]outcome }
		if err := json.Unmarshal(m.Data, &d); err != nil {
			return nil, err
		}
		row := d.Rows[0]
		made = append(made, outcome{Op: part.Op.String(), Subject: part.Subject, Before: row.Before, After: row.After, SQL: part.SQL, index: m.First})
	}
	return made, nil
}
