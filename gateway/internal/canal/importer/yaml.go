package importer

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/magiconair/properties"
	"go.yaml.in/yaml/v3"

	"github.com/sluice-cdc/sluice/internal/textfile"
)

// undecoded stands for bytes that are not UTF-8. As in the adapter, they do no harm in a comment.
const undecoded = "\uFFFD"

// loadYAML reads a file of the adapter as Spring does, into flat keys such as a.b[0].c.
func loadYAML(path string) (*file, error) {
	text, err := textfile.ReadUnchecked(path, maxFileMiB)
	if err != nil {
		return nil, err
	}
	f := &file{path: path, values: properties.NewProperties(), outcomes: map[string]outcome{}, spellings: map[string]string{}}
	f.values.DisableExpansion = true
	for decoder := yaml.NewDecoder(bytes.NewReader(bytes.ToValidUTF8(text, []byte(undecoded)))); ; {
		var document yaml.Node
		var content any
		err := decoder.Decode(&document)
		if err == nil {
			err = document.Decode(&content) // this refuses repeated keys, and aliases that never end
		}
		_, isBlock := content.(map[string]any)
		switch {
		case errors.Is(err, io.EOF):
			return f, nil
		case err != nil && strings.Contains(err.Error(), "anchor"): // the message would quote what may be a password
			return nil, fmt.Errorf("%s: a value begins with * but names no earlier anchor; put it in 'single quotes'", path)
		case err != nil && strings.Contains(err.Error(), "cannot start any token"):
			return nil, fmt.Errorf("%s: %w; indent with spaces and not tabs, and put a value that begins with @, %% or ` in 'single quotes'", path, err)
		case err != nil:
			return nil, fmt.Errorf("%s: %w", path, err)
		case content == nil:
		case !isBlock:
			return nil, fmt.Errorf("%s:%d: expected keys, each with a colon and a space after it", path, document.Line)
		case f.values.Len() > 0:
			return nil, fmt.Errorf("%s:%d: a second YAML document begins here; import a copy that has only the settings which the adapter runs with", path, document.Line)
		default:
			if err := f.flatten("", document.Content[0]); err != nil {
				return nil, err
			}
		}
	}
}

func (f *file) flatten(key string, node *yaml.Node) error {
	var errs []error
	switch node = cmp.Or(node.Alias, node); node.Kind {
	case yaml.SequenceNode:
		for i, item := range node.Content {
			errs = append(errs, f.flatten(fmt.Sprintf("%s[%d]", key, i), item))
		}
	case yaml.MappingNode:
		var children map[string]yaml.Node
		errs = append(errs, node.Decode(&children))
		inOrder := func(a, b string) int {
			return cmp.Or(children[a].Line-children[b].Line, children[a].Column-children[b].Column)
		}
		for _, name := range slices.SortedFunc(maps.Keys(children), inOrder) {
			errs = append(errs, f.flatten(strings.TrimPrefix(key+"."+strings.TrimSpace(name), "."), new(children[name])))
		}
	default:
		value := node.Value // as it is spelled, so that a password such as 007 is not read as a number
		if node.ShortTag() == "!!null" {
			value = ""
		}
		if strings.Contains(key+value, undecoded) {
			return fmt.Errorf("%s:%d: this line is not UTF-8; save the file as UTF-8", f.path, node.Line)
		}
		f.spellings[relaxed(key)] = key
		_, _, err := f.values.Set(key, value)
		return err
	}
	return cmp.Or(errs...)
}

var separators = strings.NewReplacer("-", "", "_", "")

// relaxed is the same for all spellings of a key that Spring accepts, such as targetPk, target-pk and TARGET_PK.
func relaxed(key string) string { return strings.ToLower(separators.Replace(key)) }

// keysUnder returns the keys below a block or in a list, as the file spells them.
func (f *file) keysUnder(parent string) []string {
	parent = relaxed(parent)
	return slices.DeleteFunc(f.values.Keys(), func(key string) bool {
		key = relaxed(key)
		return !strings.HasPrefix(key, parent+".") && !strings.HasPrefix(key, parent+"[")
	})
}

// items returns the key of each item of a list.
func (f *file) items(list string) (keys []string) {
	for {
		key := fmt.Sprintf("%s[%d]", list, len(keys))
		if f.spellings[relaxed(key)] == "" && len(f.keysUnder(key)) == 0 {
			return keys
		}
		keys = append(keys, key)
	}
}

// overrule gives the keys one outcome, whatever was noted for them.
func (f *file) overrule(keys []string, result outcome) {
	for _, key := range keys {
		f.outcomes[key] = result
	}
}
