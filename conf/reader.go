package conf

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// These limits count what aliases expand to, so a small file cannot stand for a huge one.
const (
	maxDepth  = 32
	maxValues = 100_000
)

// trust says what a layer of settings may draw on.
type trust int

const (
	hostFile    trust = iota // the host's files, and ${VAR}
	commandLine              // the host's files; the shell has expanded variables already
	remote                   // neither
)

// reader checks one layer of settings against the structs and turns it into a map of typed values,
// ready for koanf to merge. It works on each layer alone so that an error can say where it is.
type reader struct {
	name    string // the file, flag or variable
	dir     string // what relative paths are relative to
	trust   trust
	formats []string
	depth   int
	values  int
}

func (r *reader) fail(node *yaml.Node, key string, err error) error {
	return &Error{File: r.name, Line: node.Line, Key: key, Reason: err}
}

func join(parent, key string) string { return strings.TrimPrefix(parent+"."+key, ".") }

// enter resolves an alias and applies the limits. The caller lowers depth when it is done.
func (r *reader) enter(node *yaml.Node, key string) (*yaml.Node, error) {
	r.depth++
	r.values++
	if r.depth > maxDepth || r.values > maxValues {
		return nil, r.fail(node, "", fmt.Errorf("the file passes the limit of %d levels or %d values", maxDepth, maxValues))
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if !strings.HasPrefix(node.ShortTag(), "!!") || node.Anchor != "" && isNull(node) {
		return nil, r.fail(node, key, errors.New("put a value that begins with ! or & in 'single quotes'"))
	}
	return node, nil
}

// value reads a node as type t. A key left empty gives nil.
func (r *reader) value(node *yaml.Node, key string, t reflect.Type, tag reflect.StructTag) (any, error) {
	defer func() { r.depth-- }()
	node, err := r.enter(node, key)
	if err != nil || isNull(node) {
		return nil, err
	}
	switch {
	case t == reflect.TypeFor[*yaml.Node]():
		return node, nil
	case t == reflect.TypeFor[Start]():
		return r.start(node, key)
	case t == reflect.TypeFor[sourceFile]():
		return r.source(node, key)
	case t.Kind() == reflect.Interface:
		return r.freeForm(node, key)
	case t.Kind() == reflect.Map:
		return r.dictionary(node, key, t.Elem())
	case t.Kind() == reflect.Slice:
		return r.list(node, key, t.Elem(), tag)
	case t.Kind() == reflect.Struct && len(fieldsOf(t)) > 0:
		return r.block(node, key, t)
	}
	value, err := r.scalar(node, t, tag)
	if err != nil {
		return nil, r.fail(node, key, err)
	}
	return value, nil
}

type entry struct {
	key, value *yaml.Node
	merged     bool // it came through <<, so an earlier entry beats it
}

// entries lists a mapping's own entries, then those that it merges in.
func (r *reader) entries(node *yaml.Node, key string) ([]entry, error) {
	if node.Kind != yaml.MappingNode {
		return nil, r.fail(node, key, fmt.Errorf("expected lines of `key: value`, found %s", describe(node)))
	}
	var own, merged []entry
	for pair := range slices.Chunk(node.Content, 2) {
		switch {
		case pair[0].Kind != yaml.ScalarNode:
			return nil, r.fail(pair[0], key, errors.New("a key must be plain text; put a value that begins with { or [ in 'single quotes'"))
		case pair[0].ShortTag() != "!!merge":
			own = append(own, entry{key: pair[0], value: pair[1]})
		default:
			more, err := r.mergedEntries(pair[1], key)
			if err != nil {
				return nil, err
			}
			merged = append(merged, more...)
		}
	}
	r.values += len(own)
	return append(own, merged...), nil
}

func (r *reader) mergedEntries(node *yaml.Node, key string) (merged []entry, err error) {
	defer func() { r.depth-- }()
	if node, err = r.enter(node, key); err != nil {
		return nil, err
	}
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			more, err := r.mergedEntries(item, key)
			if err != nil {
				return nil, err
			}
			merged = append(merged, more...)
		}
		return merged, nil
	}
	merged, err = r.entries(node, key)
	for i := range merged {
		merged[i].merged = true
	}
	return merged, err
}

// mapping reads each entry as the field that lookUp gives for its key.
func (r *reader) mapping(node *yaml.Node, key string, lookUp func(string) (string, reflect.StructField, error)) (map[string]any, error) {
	entries, err := r.entries(node, key)
	if err != nil {
		return nil, err
	}
	values, lines := map[string]any{}, map[string]int{}
	for _, e := range entries {
		name, field, err := lookUp(e.key.Value)
		if err != nil {
			return nil, r.fail(e.key, key, err)
		}
		if line, seen := lines[name]; seen {
			if e.merged {
				continue
			}
			return nil, r.fail(e.key, join(key, name), fmt.Errorf("already set on line %d", line))
		}
		lines[name] = e.key.Line
		value, err := r.value(e.value, join(key, name), field.Type, field.Tag)
		if err != nil {
			return nil, err
		}
		if value != nil || field.Type.Kind() == reflect.Interface {
			values[name] = value
		}
	}
	return values, nil
}

var keyWord = regexp.MustCompile(`^[\w.-]{1,64}`)

func (r *reader) block(node *yaml.Node, key string, t reflect.Type) (map[string]any, error) {
	fields := fieldsOf(t)
	return r.mapping(node, key, func(written string) (string, reflect.StructField, error) {
		name, ok := match(written, slices.Collect(maps.Keys(fields)))
		if ok {
			return name, fields[name], nil
		}
		// What follows the first word may be a secret, as in {password:x}.
		word := keyWord.FindString(written)
		if _, ok := fields[word]; ok {
			return "", reflect.StructField{}, fmt.Errorf("write a colon and a space after %q", word)
		}
		return "", reflect.StructField{}, fmt.Errorf("unknown key %q; %s", word, suggestKey(word, t))
	})
}

// dictionary reads a mapping whose keys are the user's own, and so are kept as written.
func (r *reader) dictionary(node *yaml.Node, key string, element reflect.Type) (map[string]any, error) {
	return r.mapping(node, key, func(written string) (string, reflect.StructField, error) {
		return written, reflect.StructField{Type: element}, nil
	})
}

// list reads a sequence. A lone item stands for a list of one.
func (r *reader) list(node *yaml.Node, key string, element reflect.Type, tag reflect.StructTag) ([]any, error) {
	items := node.Content
	if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
	}
	values := make([]any, 0, len(items))
	for i, item := range items {
		itemKey := fmt.Sprintf("%s[%d]", key, i)
		value, err := r.value(item, itemKey, element, tag)
		if err != nil {
			return nil, err
		}
		if value == nil && element.Kind() != reflect.Interface {
			return nil, r.fail(item, itemKey, errors.New("this item is empty; fill it in or remove it"))
		}
		values = append(values, value)
	}
	return values, nil
}

func describe(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.MappingNode:
		return "a block of keys"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case strings.Contains(node.Value, "："):
		return "text with a full-width colon (：)"
	}
	return "a single value (a key needs a colon and a space after it)"
}
