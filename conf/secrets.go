package conf

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sluice-cdc/sluice/internal/textfile"
)

// A value is secret if its field has the type Secret, or if no field has its key. The words in a field's `secret` tag say more:
const (
	// tagURL marks a URL of which only the password is secret.
	tagURL = "url"
	// tagPlugin marks a plugin's own settings, which are secret unless the plugin declares them public.
	tagPlugin = "plugin"
	// tagDestination marks a key that says where the secrets beside and below it are sent.
	tagDestination = "destination"
)

const redacted = "***"

// urlPassword is hidden in any value. It runs to the last @, as a source's URL is read.
// An account without a colon is a password only for Redis.
var urlPassword = regexp.MustCompile(`(?is)(rediss?://(?:[^:]*:)?|://[^:]*:).*@`)

// IsPublic tells whether a plugin declares that a key of its `with` block holds no secret.
// Only the plugin's Use and SHA256 are set, and ${VAR} in them is not expanded.
type IsPublic func(plugin Plugin, key string) bool

// Redact returns an instance's definition without its comments, and with *** for each secret.
func Redact(definition []byte, isPublic IsPublic) ([]byte, error) {
	return redact(definition, isPublic, func(*setting) func(string) string { return func(string) string { return "" } })
}

// RedactForEdit is Redact for someone who may edit the definition. It keeps the comments, with *** for what looks like a secret in them.
func RedactForEdit(definition []byte, isPublic IsPublic) ([]byte, error) {
	return redact(definition, isPublic, hideInComments)
}

func redact(definition []byte, isPublic IsPublic, comments func(root *setting) func(string) string) ([]byte, error) {
	definition = textfile.Decode(definition)
	root, err := findSecrets("the definition", definition, isPublic)
	if err != nil {
		return nil, err
	}
	shown, err := rewrite(definition, root, func(s *setting) *yaml.Node { return &yaml.Node{Style: s.Style, Value: s.shown} }, comments(root))
	if err != nil {
		return nil, &Error{File: "the definition", Reason: err}
	}
	return shown, nil
}

// findSecrets reads a definition, and decides what is shown of each value.
func findSecrets(name string, text []byte, isPublic IsPublic) (*setting, error) {
	root, err := parse(name, text)
	if err != nil {
		return nil, err
	}
	found := secretFinder{isPublic, map[*yaml.Node]bool{}}
	found.visit(root, reflect.TypeFor[instanceFile](), "")
	root.each(func(s *setting) {
		switch s.shown = s.Value; {
		case s.Kind != yaml.ScalarNode || s.Value == "" || isNull(s.Node):
		case found.whole[s.Node]:
			s.secret, s.shown = true, redacted
		default:
			s.secret, s.shown = urlPassword.MatchString(s.Value), urlPassword.ReplaceAllString(s.Value, "${1}"+redacted+"@")
		}
	})
	return root, nil
}

// secretFinder walks a definition beside the structs that declare it.
// It marks nodes, so a value that is secret in one place is secret wherever an alias repeats it.
type secretFinder struct {
	isPublic IsPublic
	whole    map[*yaml.Node]bool
}

func tagged(tag reflect.StructTag, word string) bool {
	return slices.Contains(strings.Fields(tag.Get("secret")), word)
}

func (f secretFinder) hide(s *setting) { s.each(func(s *setting) { f.whole[s.Node] = true }) }

func (f secretFinder) visit(s *setting, t reflect.Type, tag reflect.StructTag) {
	scalar, mapping := s.Kind == yaml.ScalarNode, s.Kind == yaml.MappingNode
	switch kind := t.Kind(); {
	case kind == reflect.Slice && s.Kind == yaml.SequenceNode, kind == reflect.Map && mapping:
		for _, child := range s.children {
			f.visit(child, t.Elem(), tag)
		}
	case kind == reflect.Slice: // a lone item stands for a list of one
		f.visit(s, t.Elem(), tag)
	case kind == reflect.Struct && mapping:
		f.visitBlock(s, fieldsOf(t))
	case kind == reflect.Struct && scalar: // a block may be written as its URL alone
		if url, found := fieldsOf(t)["url"]; found {
			f.visit(s, url.Type, url.Tag)
		}
	case scalar && tagged(tag, tagURL): // only its password is hidden
	case !scalar, t == reflect.TypeFor[Secret](), kind == reflect.Interface:
		f.hide(s)
	}
}

func (f secretFinder) visitBlock(block *setting, fields map[string]reflect.StructField) {
	keys := slices.Sorted(maps.Keys(fields))
	for _, child := range block.children {
		switch key, known := match(child.key.Value, keys); {
		case !known:
			f.hide(child)
		case tagged(fields[key].Tag, tagPlugin):
			f.visitWith(child, Plugin{Use: moduleName(block.text("use")), SHA256: block.text("sha256")})
		default:
			f.visit(child, fields[key].Type, fields[key].Tag)
		}
	}
	block.destinationKeys = slices.DeleteFunc(keys, func(key string) bool { return !tagged(fields[key].Tag, tagDestination) })
}

func (f secretFinder) visitWith(with *setting, plugin Plugin) {
	if with.Kind != yaml.MappingNode {
		f.hide(with)
		return
	}
	for _, child := range with.children {
		child.each(func(s *setting) { s.withKey = strings.ToLower(child.key.Value) })
		if !f.isPublic(plugin, child.key.Value) {
			f.hide(child)
		}
	}
}
