package importer

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

const gatewayFile = "sluice.yaml"

// block is a mapping of a YAML file.
type block map[string]any

// prune removes the settings that are empty, zero or false, which is what they default to.
func (b block) prune() {
	maps.DeleteFunc(b, func(_ string, value any) bool {
		switch inner := value.(type) {
		case block:
			inner.prune()
		case []block:
			for _, item := range inner {
				item.prune()
			}
		}
		v := reflect.ValueOf(value)
		return v.IsZero() || (v.Kind() == reflect.Map || v.Kind() == reflect.Slice) && v.Len() == 0
	})
}

func (im *importer) write(documents map[string]block) error {
	for name := range documents {
		if _, err := os.Lstat(filepath.Join(im.OutDir, name)); err == nil && !im.Force {
			return fmt.Errorf("%s exists: choose another folder, or overwrite it with --force", filepath.Join(im.OutDir, name))
		}
	}
	maps.Copy(documents[gatewayFile], im.storageSettings())
	if err := os.MkdirAll(filepath.Join(im.OutDir, "instances"), 0o750); err != nil {
		return err
	}
	var written []byte
	for name, document := range documents {
		document.prune()
		text := bytes.NewBufferString("# Imported from Canal by `sluice import canal`.\n")
		encoder := yaml.NewEncoder(text)
		encoder.SetIndent(2)
		if err := encoder.Encode(document); err != nil {
			return err
		}
		if err := writePrivate(filepath.Join(im.OutDir, name), text.Bytes()); err != nil {
			return err
		}
		written = append(written, text.Bytes()...)
	}
	// A variable is not needed if only a part that was not imported refers to it.
	im.report.Variables = slices.DeleteFunc(im.report.Variables, func(name string) bool { return !bytes.Contains(written, []byte("${"+name+"}")) })
	return nil
}

// writePrivate is for files that hold passwords, and so also closes one that exists to other users.
func writePrivate(path string, text []byte) error {
	if err := os.Chmod(path, 0o600); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

var streamKeys = regexp.MustCompile(`(?i)^(data[-_ ]?dir|nats)$`)

// storageSettings returns the settings of an earlier sluice.yaml without which the gateway would start on empty streams.
func (im *importer) storageSettings() block {
	var earlier map[string]yaml.Node
	text, _ := os.ReadFile(filepath.Join(im.OutDir, gatewayFile))
	_ = yaml.Unmarshal(text, &earlier) // no gateway runs on a file that is missing or broken
	kept := block{}
	for _, key := range slices.Sorted(maps.Keys(earlier)) {
		if streamKeys.MatchString(key) {
			kept[key] = new(earlier[key])
			im.global.warn("%s is kept from the earlier %s", key, gatewayFile)
		}
	}
	return kept
}
