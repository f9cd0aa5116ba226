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

// kit is what a new plugin in one language is made of.
type kit struct {
	templates []string
	// sdk says where the plugin keeps its copy of each of the SDK's folders.
	sdk map[string]string
	// next lists the subcommands of `sluice plugin` that its author runs next.
	next []string
}

var kits = map[string]kit{
	"ts": {[]string{"common", "ts"}, map[string]string{"sdk/script": typesFolder}, []string{"test", "types"}},
	"go": {
		[]string{"common", "compiled", "go"},
		map[string]string{"internal/codec": "sluice/internal/codec", "sdk/abi": "sluice/sdk/abi", "sdk/plugin": "sluice/sdk/plugin"},
		[]string{"build", "test"},
	},
	"rust": {[]string{"common", "compiled", "rust"}, map[string]string{"sdk/rust": "sluice"}, []string{"build", "test"}},
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

// ErrLanguage marks a language that has no SDK.
var ErrLanguage = errors.New("use --lang ts, --lang go or --lang rust")

// Create makes dir, which may exist if it is empty, with an example in the language, its tests and a copy of the SDK.
// It returns the subcommands of `sluice plugin` to run next.
func Create(dir, language string) (next []string, err error) {
	name, err := nameOf(dir)
	if err != nil {
		return nil, err
	}
	if !validName.MatchString(name) {
		return nil, fmt.Errorf("%q cannot name a plugin: use up to 64 letters, digits, - and _, beginning with a letter or digit", name)
	}
	kit, known := kits[strings.ToLower(strings.TrimSpace(language))]
	if !known {
		return nil, fmt.Errorf("there is no SDK for %q: %w", language, ErrLanguage)
	}
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 {
		return nil, fmt.Errorf("%s exists and is not empty: choose another name", dir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var errs []error
	for _, from := range kit.templates {
		errs = append(errs, copyOut(templates, "templates/"+from, dir, strings.NewReplacer("{{name}}", name)))
	}
	for from, to := range kit.sdk {
		errs = append(errs, copyOut(sluice.SDK, from, filepath.Join(dir, to), strings.NewReplacer()))
	}
	return kit.next, cmp.Or(errs...)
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
		target := filepath.Join(to, replacer.Replace(strings.TrimSuffix(strings.TrimPrefix(file, from), ".tmpl")))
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
