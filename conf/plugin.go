package conf

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sluice-cdc/sluice/internal/textfile"
)

// Sluice passes a plugin's settings on without knowing them, but for two of the stock plugins'.
const (
	maskPlugin, keyFileSetting, keySetting = "mask", "key_file", "key"
	scriptPlugin, codeSetting              = "script", "code"
)

// hostPath is a setting that the reader has allowed to name a file. No other text is ever opened.
type hostPath string

// plugin reads one step of a chain.
func (r *reader) plugin(node *setting, key string) (map[string]any, error) {
	use, _ := r.expand(node.text("use"), verbatim) // mapping reports the error
	use = moduleName(use)
	var settings []*setting
	if with := node.get("with"); with != nil && with.Kind == yaml.MappingNode {
		settings = with.children
	}
	for _, s := range settings {
		switch name := strings.ToLower(s.key.Value); {
		case use == scriptPlugin && name == codeSetting:
			s.isCode = true
		case use == maskPlugin && name == keyFileSetting:
			s.isPath = true
			if slices.ContainsFunc(settings, func(other *setting) bool { return strings.EqualFold(other.key.Value, keySetting) }) {
				return nil, r.fail(s.key.Line, key+".with", errors.New("set key or key_file, not both"))
			}
		}
	}
	return r.mapping(node, key, reflect.TypeFor[Plugin]())
}

// ReadKeyFile puts the content of mask's key_file in its place, as key, since a plugin has no files.
// It returns the file's path, also with an error, or "" if the plugin names none.
func (p *Plugin) ReadKeyFile() (path string, err error) {
	for name, value := range p.With {
		file, allowed := value.(hostPath)
		if path = string(file); !allowed || p.Use != maskPlugin {
			continue
		}
		key, err := readKey(path)
		if err != nil {
			return path, fmt.Errorf("with.key_file: %w", err)
		}
		p.With = maps.Clone(p.With)
		delete(p.With, name)
		p.With[keySetting] = key
		return path, nil
	}
	return "", nil
}

var lineBreak = regexp.MustCompile(`[ \t]*(\r\n?|\n)`)

func readKey(path string) (string, error) {
	if path == "" {
		return "", errors.New("this key is empty; name a file or remove it")
	}
	const fix = "write a key as text, as `openssl rand -hex 32` prints one"
	text, err := textfile.ReadUnchecked(path, 1)
	switch {
	case err != nil:
		return "", err
	case len(bytes.TrimSpace(text)) == 0:
		return "", fmt.Errorf("%s is empty; %s", path, fix)
	case textfile.Check(path, text) != nil: // settings are JSON, in which all such bytes would become one character
		return "", fmt.Errorf("%s is not UTF-8; %s", path, fix)
	}
	// Unlike in a password, a stray space would give no error, but other hashes.
	return lineBreak.ReplaceAllString(strings.TrimSpace(string(text)), "\n"), nil
}
