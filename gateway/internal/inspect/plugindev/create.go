// Package plugindev makes, builds, tests and measures a plugin in a folder of its own.
package plugindev

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sluice-cdc/sluice"
)

// A template's name ends in .tmpl, which keeps Go from taking it for a package or a module.
//
//go:embed all:templates
var templates embed.FS

// sdkFolders says, for each language, where a new plugin keeps its copy of each of the SDK's folders.
var sdkFolders = map[string]map[string]string{
	"go":   {"internal/codec": "sluice/internal/codec", "sdk/abi": "sluice/sdk/abi", "sdk/plugin": "sluice/sdk/plugin"},
	"rust": {"sdk/rust": "sluice"},
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

// ErrLanguage marks a language that has no SDK.
var ErrLanguage = errors.New("use --lang go or --lang rust")

// Create makes dir, which may exist if it is empty, with an example in the language, its tests and a copy of the SDK.
func Create(dir, language string) error {
	name, err := nameOf(dir)
	if err != nil {
		return err
	}
	if !validName.MatchString(name) {
		return fmt.Errorf("%q cannot name a plugin: use up to 64 letters, digits, - and _, beginning with a letter or digit", name)
	}
	if language = strings.ToLower(strings.TrimSpace(language)); sdkFolders[language] == nil {
		return fmt.Errorf("there is no SDK for %q: %w", language, ErrLanguage)
	}
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 {
		return fmt.Errorf("%s exists and is not empty: choose another name", dir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	named := strings.NewReplacer("{{name}}", name)
	err = cmp.Or(copyOut(templates, "templates/common", dir, named), copyOut(templates, "templates/"+language, dir, named))
	for from, to := range sdkFolders[language] {
		err = cmp.Or(err, copyOut(sluice.SDK, from, filepath.Join(dir, to), strings.NewReplacer()))
	}
	return err
}

func nameOf(dir string) (string, error) {
	absolute, err := filepath.Abs(dir)
	return filepath.Base(absolute), err
}

func copyOut(source fs.FS, from, to string, replacer *strings.Replacer) error {
	return fs.WalkDir(source, from, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || strings.HasSuffix(file, "_test.go") {
			return err
		}
		target := filepath.Join(to, strings.TrimSuffix(strings.TrimPrefix(file, from), ".tmpl"))
		if entry.IsDir() {
			return os.MkdirAll(target, 0o777)
		}
		content, err := fs.ReadFile(source, file)
		if err != nil {
			return err
		}
		return os.WriteFile(target, []byte(replacer.Replace(string(content))), 0o666)
	})
}
