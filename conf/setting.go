package conf

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// setting is a node of a document, with aliases and merges expanded, so that each value stands in one place.
type setting struct {
	*yaml.Node
	// key is set in a mapping's children.
	key      *yaml.Node
	children []*setting
	// merged says that the key came through <<, so that an earlier key beats it.
	merged bool
	// isPath and isCode mark a plugin's setting that names a file, and one in which ${ is JavaScript.
	isPath, isCode bool

	// shown is a scalar's value without its secret, if it holds one.
	shown  string
	secret bool
	// kept is the value in the stored definition that this one stands for.
	kept *yaml.Node
	// withKey is the key of a plugin's `with` block under which the setting stands, if any.
	withKey string
	// destinationKeys lists the keys of a block that say where its secrets are sent.
	destinationKeys []string
}

// items returns the items of a list. A lone item stands for a list of one.
func (s *setting) items() []*setting {
	if s.Kind == yaml.SequenceNode {
		return s.children
	}
	return []*setting{s}
}

// urlBlock returns the block that a lone URL stands for.
func (s *setting) urlBlock() *setting {
	url := *s
	url.key = &yaml.Node{Line: s.Line, Value: "url"}
	return &setting{Node: &yaml.Node{Kind: yaml.MappingNode, Line: s.Line}, children: []*setting{&url}}
}

// each visits s and every setting under it.
func (s *setting) each(visit func(*setting)) {
	s.find(func(s *setting) bool { visit(s); return false })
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

// text returns the value of a mapping's child, or "".
func (s *setting) text(key string) string {
	if child := s.get(key); child != nil {
		return child.Value
	}
	return ""
}

// outline is equal for two settings that show the same. That of nil is empty.
func (s *setting) outline() string { return s.flatten(func(s *setting) string { return s.shown }) }

// flatten is equal for two settings with the same keys and values.
func (s *setting) flatten(value func(*setting) string) string {
	if s == nil {
		return ""
	}
	var text strings.Builder
	s.each(func(s *setting) {
		text.WriteString(strconv.Quote(value(s)) + strconv.Itoa(len(s.children)))
		for _, child := range s.children {
			if child.key != nil {
				text.WriteString(strconv.Quote(child.key.Value))
			}
		}
	})
	return text.String()
}

// own returns the setting's value, with the secret that it keeps.
func (s *setting) own() *yaml.Node { return cmp.Or(s.kept, s.Node) }
