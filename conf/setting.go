package conf

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// setting is a node of a definition, with aliases and merges expanded, so that each value stands in one place.
type setting struct {
	*yaml.Node
	// key is set in a mapping's children.
	key      *yaml.Node
	children []*setting
	// shown is a scalar's value without its secret, if it holds one.
	shown  string
	secret bool
}

// zone is what the keys above a node say of it.
type zone struct{ inWith, secret bool }

func (z zone) under(key string) zone {
	_, with := match(key, []string{"with"})
	// Only a plugin's own settings can hold a whole block of secrets.
	return zone{z.inWith || with, z.inWith && z.secret || secretKey.MatchString(withoutSeparators.Replace(key))}
}

func (r *reader) settings(text []byte) (*setting, error) {
	node, err := parse(r.name, text)
	if err != nil {
		return nil, err
	}
	return r.expandSettings(node)
}

func (r *reader) expandSettings(node *yaml.Node) (*setting, error) {
	named := map[*yaml.Node]bool{}
	root, err := r.setting(node, zone{}, named)
	if err != nil {
		return nil, err
	}
	// A value that is a secret in one place is one wherever an alias repeats it.
	root.find(func(s *setting) bool { s.hide(named[s.Node]); return false })
	return root, nil
}

func (r *reader) setting(node *yaml.Node, z zone, named map[*yaml.Node]bool) (*setting, error) {
	defer func() { r.depth-- }()
	node, err := r.enter(node, "")
	if err != nil {
		return nil, err
	}
	named[node] = named[node] || z.secret
	var entries []entry
	if node.Kind == yaml.MappingNode {
		entries, err = r.entries(node, "")
	} else {
		for _, item := range node.Content {
			entries = append(entries, entry{value: item})
		}
	}
	s, seen := &setting{Node: node}, map[string]bool{}
	for i := 0; err == nil && i < len(entries); i++ {
		e, inner := entries[i], z
		if e.key != nil {
			if e.merged && seen[e.key.Value] {
				continue
			}
			seen[e.key.Value], inner = true, z.under(e.key.Value)
		}
		var child *setting
		if child, err = r.setting(e.value, inner, named); err == nil {
			child.key, s.children = e.key, append(s.children, child)
		}
	}
	return s, err
}

// find returns the first setting at or under s that is wanted, or nil.
func (s *setting) find(wanted func(*setting) bool) *setting {
	if wanted(s) {
		return s
	}
	for _, child := range s.children {
		if found := child.find(wanted); found != nil {
			return found
		}
	}
	return nil
}

// get returns a mapping's child, under any spelling of its key, or nil.
func (s *setting) get(key string) *setting {
	if s.Kind != yaml.MappingNode {
		return nil
	}
	at := slices.IndexFunc(s.children, func(child *setting) bool { return child.key.Value == key })
	if at < 0 {
		at = slices.IndexFunc(s.children, func(child *setting) bool { _, ok := match(child.key.Value, []string{key}); return ok })
	}
	if at < 0 {
		return nil
	}
	return s.children[at]
}

// outline is equal for two settings that show the same. That of nil is empty.
func (s *setting) outline() string {
	if s == nil {
		return ""
	}
	var text bytes.Buffer
	s.find(func(s *setting) bool {
		text.WriteString(strconv.Quote(s.shown) + strconv.Itoa(len(s.children)))
		for _, child := range s.children {
			if child.key != nil {
				text.WriteString(strconv.Quote(child.key.Value))
			}
		}
		return false
	})
	return text.String()
}

// encode writes YAML without comments, with what value gives for each scalar.
func (s *setting) encode(value func(*setting) string) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(s.node(value)), encoder.Close())
	return text.Bytes(), err
}

func (s *setting) node(value func(*setting) string) *yaml.Node {
	node := &yaml.Node{Kind: s.Kind, Style: s.Style, Tag: s.Tag, Value: value(s)}
	if node.Value != s.Value {
		node.Tag = "!!str"
	}
	for _, child := range s.children {
		if key := child.key; key != nil {
			node.Content = append(node.Content, &yaml.Node{Kind: key.Kind, Style: key.Style, Tag: key.Tag, Value: key.Value})
		}
		node.Content = append(node.Content, child.node(value))
	}
	return node
}
