package plugindev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

var caseExtensions = []string{".jsonl", ".ndjson", ".json"}

// Suite is a script or a built module, and its cases, in the host that a gateway uses.
type Suite struct {
	module string
	wasm   []byte
	// cases are the paths of the files of changes.
	cases []string
	host  *plugin.Host
	// chain is the last one loaded. While it is open, the host keeps the module compiled.
	chain *plugin.Chain
	out   io.Writer
}

// Open reads the plugin that path means: a script, or in a folder the module that Build wrote or else the script.
// It finds the cases in the folder cases, by default testdata beside the plugin. Reports go to out.
func Open(path, cases string, out io.Writer) (*Suite, error) {
	module, err := findModule(path, out)
	if err != nil {
		return nil, err
	}
	wasm, err := plan.ReadModule(module)
	if err != nil {
		return nil, err
	}
	return newSuite(module, wasm, cmp.Or(cases, filepath.Join(filepath.Dir(module), "testdata")), out)
}

func findModule(path string, warnings io.Writer) (string, error) {
	module, err := modulePath(path)
	if err != nil {
		return "", err
	}
	script, err := findScript(path)
	// A built module comes first, since another language's tools may have made it from .ts files.
	if built, err := os.Stat(module); err == nil {
		if script != "" {
			fmt.Fprintf(warnings, "warning: this runs %s: to run the script, name %s\n", module, script)
		} else if source := newerSource(path, built); source != "" {
			fmt.Fprintf(warnings, "warning: %s is newer than %s: run `sluice plugin build %s`\n", source, module, fault.ShellQuote(path))
		}
		return module, nil
	}
	if err == nil && script == "" {
		err = fmt.Errorf("there is no script and no %s: run `sluice plugin build %s` first", module, fault.ShellQuote(path))
	}
	return script, err
}

func newSuite(module string, wasm []byte, cases string, out io.Writer) (*Suite, error) {
	s := &Suite{module: module, wasm: wasm, out: out}
	entries, err := os.ReadDir(cases)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if name := entry.Name(); !entry.IsDir() && name[0] != '.' && slices.Contains(caseExtensions, strings.ToLower(filepath.Ext(name))) {
			s.cases = append(s.cases, filepath.Join(cases, name))
		}
	}
	if len(s.cases) == 0 {
		return nil, fmt.Errorf("there are no cases: save the output of `sluice tail --json` as %s", filepath.Join(cases, "NAME.jsonl"))
	}
	s.host, err = plugin.NewHost("")
	return s, err
}

// Close frees the module.
func (s *Suite) Close() error {
	if s.chain != nil {
		s.chain.Close()
	}
	return s.host.Close()
}

// sibling returns the path of a case's file with another extension.
func sibling(path, extension string) string {
	return strings.TrimSuffix(path, filepath.Ext(path)) + extension
}

// load reads a case and configures the plugin for it, as s.chain.
func (s *Suite) load(ctx context.Context, path string, env plugin.Env) ([]step, error) {
	settings, err := readSettings(sibling(path, ".yaml"), filepath.Join(filepath.Dir(path), "settings.yaml"))
	if err != nil {
		return nil, err
	}
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	steps, err := readSteps(text, settings.Types)
	if err != nil {
		return nil, err
	}
	spec := plugin.Spec{Plugin: settings.plugin, Wasm: s.wasm}
	spec.Use, env.Lookup = s.module, settings.lookup
	chain, err := s.host.Load(ctx, []plugin.Spec{spec}, env)
	if err != nil {
		return nil, err
	}
	if s.chain != nil {
		s.chain.Close()
	}
	s.chain = chain
	return steps, nil
}

// logTo prints a plugin's log without the time and its name.
func logTo(out io.Writer) *slog.Logger {
	return slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{
		Level: slog.LevelDebug,
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey || a.Key == "plugin" {
				return slog.Attr{}
			}
			return a
		},
	}))
}
