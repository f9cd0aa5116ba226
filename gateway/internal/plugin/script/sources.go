// Package script makes plugins of TypeScript and JavaScript. A script's module holds its sources, so that its digest
// does not depend on the compiler. Compile turns that into one program, which the engine runs inside the sandbox.
package script

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/sluice-cdc/sluice/internal/textfile"
)

const (
	format = 1
	// maxMiB bounds a script together with all that it imports.
	maxMiB = 16

	inlineName = "with.code"
)

var errTooLarge = fmt.Errorf("the script and its imports are larger than the limit of %d MiB", maxMiB)

// sources is a script's module, which is stored as JSON.
type sources struct {
	Format int    `json:"sluice_script"`
	Entry  string `json:"entry"`
	// Files are named from the entry's folder.
	Files map[string]file `json:"files"`
}

type file struct {
	Text string `json:"text"`
	// Imports gives the file that each import names. That is empty for an optional package which is not there.
	Imports map[string]string `json:"imports,omitempty"`
	// Unused is set if nothing of the file is needed, not even its side effects.
	Unused bool `json:"unused,omitempty"`
}

var codeLoaders = map[string]api.Loader{
	".ts": api.LoaderTS, ".mts": api.LoaderTS, ".cts": api.LoaderTS,
	".js": api.LoaderJS, ".mjs": api.LoaderJS, ".cjs": api.LoaderJS,
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// IsFile tells whether a path names a script.
func IsFile(path string) bool { return codeLoaders[extension(path)] != api.LoaderNone }

// IsModule tells a script's module from a WebAssembly one.
func IsModule(module []byte) bool { return bytes.HasPrefix(module, []byte(`{"sluice_script":`)) }

// FromText returns the module of a script that imports nothing. name is its file's, such as tidy.ts.
func FromText(name, text string) []byte {
	return sources{format, name, map[string]file{name: {Text: unixLines(textfile.Decode([]byte(text)))}}}.encode()
}

// Entry is the first file of a script, with the names of the others.
type Entry struct {
	File    string   `json:"file"`
	Text    string   `json:"text"`
	Imports []string `json:"imports,omitempty"`
}

// EntryOf reads a script's module.
func EntryOf(module []byte) (Entry, error) {
	s, err := decode(module)
	text := s.Files[s.Entry].Text
	delete(s.Files, s.Entry)
	return Entry{s.Entry, text, slices.Sorted(maps.Keys(s.Files))}, err
}

// Inline returns the module of the code in the stock plugin's settings.
func Inline(code string) []byte { return FromText(inlineName, code) }

// unixLines gives a script one digest on every system. JavaScript reads both line ends alike, even inside a template.
func unixLines(text []byte) string { return strings.ReplaceAll(string(text), "\r\n", "\n") }

func (s sources) encode() []byte {
	module, _ := json.Marshal(s) // it holds only text
	return module
}

func decode(module []byte) (s sources, err error) {
	if err := json.Unmarshal(module, &s); err != nil {
		return s, fmt.Errorf("the script's module is damaged: %w", err)
	}
	if s.Format != format {
		return s, fmt.Errorf("the script was stored in format %d, and this Sluice reads format %d: upgrade Sluice, or push the script again", s.Format, format)
	}
	size := 0
	for _, f := range s.Files {
		size += len(f.Text)
	}
	if size > maxMiB<<20 {
		return s, errTooLarge
	}
	return s, nil
}

// load gives a file's text to the compiler.
func load(name, text string) (api.OnLoadResult, error) {
	loader := codeLoaders[extension(name)]
	switch {
	case name == inlineName:
		loader = api.LoaderTS
	case extension(name) == ".json":
		loader = api.LoaderJSON
	case loader == api.LoaderNone:
		return api.OnLoadResult{}, fmt.Errorf("%s is not TypeScript, JavaScript or JSON", filepath.Base(name))
	}
	if loader != api.LoaderJSON {
		// The compiler follows the last such comment, and would open any file that the script's own names.
		text += "\n//# sourceMappingURL=data:,{}"
	}
	return api.OnLoadResult{Contents: &text, Loader: loader}, nil
}

// build runs the compiler, and words its first errors as other compilers do.
func build(options api.BuildOptions, setup func(api.PluginBuild)) (api.BuildResult, error) {
	options.Bundle, options.Format, options.Target, options.Outfile = true, api.FormatIIFE, api.ES2023, "bundle.js"
	options.Plugins = []api.Plugin{{Name: "sluice", Setup: setup}}
	result := api.Build(options)
	const maxErrors = 5
	var errs []error
	// An import that is always undefined would make a column NULL.
	found := append(result.Errors, slices.DeleteFunc(result.Warnings, func(m api.Message) bool { return m.ID != "import-is-undefined" })...)
	for _, m := range found[:min(len(found), maxErrors)] {
		if strings.HasPrefix(m.Text, "Top-level await") {
			m.Text = "await cannot be used at the top level of a script"
		}
		if strings.HasPrefix(m.Text, "Could not resolve") {
			m.Text += ": correct the path, or install the package with npm beside the script. The modules of Node.js are not available"
		}
		if at := m.Location; at != nil && at.File != startFile {
			m.Text = fmt.Sprintf("%s:%d:%d: %s", strings.TrimPrefix(at.File, userSpace+":"), at.Line, at.Column+1, m.Text)
		}
		errs = append(errs, errors.New(m.Text))
	}
	return result, errors.Join(errs...)
}
