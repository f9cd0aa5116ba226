package filter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/sdk/abi"
	"github.com/sluice-cdc/sluice/sdk/plugin"
)

// truth has a third value for a condition on a column that the binlog left out. Such a change is kept.
type truth int8

const (
	no truth = iota - 1
	unknown
	yes
)

// view is a change as an expression sees it. An update is also tried as an insert and as a delete.
type view struct {
	*plugin.Change
	op abi.Op
	// old makes row the before image.
	old bool
}

type test func(*view) truth

func (n *node) readsRow() bool {
	return n != nil && (n.image == "row" || slices.ContainsFunc(n.operands, (*node).readsRow))
}

func (n *node) bind(t *plugin.Table) (test, error) {
	if n == nil {
		return func(*view) truth { return yes }, nil
	}
	if n.operands[0].operator == "" {
		return n.bindComparison(t)
	}
	tests := make([]test, len(n.operands))
	for i, operand := range n.operands {
		var err error
		if tests[i], err = operand.bind(t); err != nil {
			return nil, err
		}
	}
	switch {
	case n.operator == "!":
		return func(c *view) truth { return -tests[0](c) }, nil
	case len(tests) == 1:
		return tests[0], nil
	case n.operator == "||":
		return firstOf(tests, yes), nil
	}
	return firstOf(tests, no), nil
}

// firstOf gives decisive if any test does, else unknown if any does, and else the opposite.
func firstOf(tests []test, decisive truth) test {
	return func(c *view) truth {
		result := -decisive
		for _, test := range tests {
			switch test(c) {
			case decisive:
				return decisive
			case unknown:
				result = unknown
			}
		}
		return result
	}
}

func (n *node) bindComparison(t *plugin.Table) (test, error) {
	left, a, errLeft := n.operands[0].bindLeaf(t)
	right, b, errRight := n.operands[1].bindLeaf(t)
	if err := cmp.Or(errLeft, errRight); err != nil {
		return nil, err
	}
	compare := ordering(a.Kind, b.Kind)
	if compare == nil && !a.IsNull() && !b.IsNull() {
		return nil, fmt.Errorf("a number is compared with text, at %s", cmp.Or(n.operands[0].column, n.operands[1].column, n.operator))
	}
	// What the operator says when left is less than, equal to and greater than right.
	answers := [3]truth{no, no, no}
	for i, sign := range []string{"<", "=", ">"} {
		if strings.Contains(strings.Replace(n.operator, "!=", "<>", 1), sign) {
			answers[i] = yes
		}
	}
	ordered := answers[0] != answers[2]
	return func(c *view) truth {
		switch a, b := left(c), right(c); {
		case a.Present() && b.Present():
			return answers[compare(a, b)+1]
		case a.IsAbsent() || b.IsAbsent():
			return unknown
		case ordered:
			return no
		case a.IsNull() && b.IsNull():
			return answers[1]
		}
		return answers[0]
	}, nil
}

// bindLeaf returns a way to get an operand, and a value of its kind.
func (n *node) bindLeaf(t *plugin.Table) (func(*view) plugin.Value, plugin.Value, error) {
	switch n.image {
	case "":
		return func(*view) plugin.Value { return n.literal }, n.literal, nil
	case "op":
		return func(c *view) plugin.Value { return plugin.Text(c.op.String()) }, plugin.Text(""), nil
	}
	column := t.Column(n.column)
	if column == nil {
		return nil, plugin.Value{}, fmt.Errorf("the table has no column %s: correct it, or leave the table out of with.tables", n.column)
	}
	before, after, row := n.image == "before", n.image == "after", n.image == "row"
	return func(c *view) plugin.Value {
		switch {
		case before && !c.op.Has(abi.Before), after && !c.op.Has(abi.After):
			return plugin.Null()
		case before, row && c.old:
			return c.Before.Get(column)
		}
		return c.Latest(column) // an update that leaves a column out did not change it
	}, plugin.Value{Kind: column.Kind}, nil
}
