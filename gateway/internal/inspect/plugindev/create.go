// Package plugindev makes, builds, tests and measures a plugin in a folder of its own.
package plugindev

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sluice-cdc/sluice"
)

// A template's name ends in .tmpl, which keeps Go from taking it for a package or a module.
//
//go:embed all:templates
var templates embed.FS

// sdkFolder is where a new plugin keeps its copy of the SDK.
const sdkFolder = "sluice"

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
	files, err := starter(name, strings.ToLower(strings.TrimSpace(language)))
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 {
		return fmt.Errorf("%s exists and is not empty: choose another name", dir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for file, content := range files {
		file = filepath.Join(dir, file)
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(file, content, 0o666); err != nil {
			return err
		}
	}
	return nil
}

func nameOf(dir string) (string, error) {
	absolute, err := filepath.Abs(dir)
	return filepath.Base(absolute), err
}

// fileSet maps paths to contents.
type fileSet map[string][]byte

func starter(name, language string) (fileSet, error) {
	if language != "go" && language != "rust" {
		return nil, fmt.Errorf("there is no SDK for %q: %w", language, ErrLanguage)
	}
	files := fileSet{}
	err := errors.Join(files.copy(templates, "templates/common", "."), files.copy(templates, "templates/"+language, "."))
	for file, content := range files {
		files[file] = bytes.ReplaceAll(content, []byte("{{name}}"), []byte(name))
	}
	if language == "rust" {
		return files, errors.Join(err, files.copy(sluice.SDK, "sdk/rust", sdkFolder))
	}
	for _, folder := range []string{"internal/codec", "sdk/abi", "sdk/plugin"} {
		err = errors.Join(err, files.copy(sluice.SDK, folder, path.Join(sdkFolder, folder)))
	}
	return files, err
}

func (files fileSet) copy(source fs.FS, from, to string) error {
	return fs.WalkDir(source, from, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(file, "_test.go") {
			return err
		}
		files[path.Join(to, strings.TrimSuffix(strings.TrimPrefix(file, from), ".tmpl"))], err = fs.ReadFile(source, file)
		return err
	})
}
