package importer

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"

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
	if err := os.MkdirAll(filepath.Join(im.OutDir, "instances"), 0o750); err != nil {
		return err
	}
	for name, document := range documents {
		document.prune()
		text := bytes.NewBufferString("# Imported from Canal by `sluice import canal`.\n")
		encoder := yaml.NewEncoder(text)
		encoder.SetIndent(2)
		if err := encoder.Encode(document); err != nil {
			return err
		}
		// The files hold passwords.
		if err := os.WriteFile(filepath.Join(im.OutDir, name), text.Bytes(), 0o600); err != nil {
			return err
		}
	}
	return nil
}
