package plugindev

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/wasm"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

const root = "../../../../"

// openSources builds a plugin of this repository, and reports to out.
func openSources(t *testing.T, dir, cases string) (suite *Suite, out *strings.Builder) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(dir, "Cargo.toml")); err == nil {
		wasm.RequireRust(t)
	}
	wasm, err := compile(t.Context(), dir, t.Output())
	if err != nil {
		t.Fatal(err)
	}
	out = new(strings.Builder)
	if suite, err = newSuite("plugin.wasm", wasm, cases, out); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = suite.Close() })
	return suite, out
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestConformance(t *testing.T) {
	for language, stack := range map[string][]string{
		"go":   {"main.edits", "conformance/go/main.go:"},
		"rust": {"conformance::edit", "src/lib.rs:"},
	} {
		t.Run(language, func(t *testing.T) {
			suite, out := openSources(t, root+"sdk/conformance/"+language, root+"sdk/conformance/testdata")
			if _, err := suite.Test(t.Context()); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			wantIn(t, out.String(), `level=WARN msg="a line for the log"`)

			public := suite.host.PublicKeys(t.Context(), plugin.Spec{Wasm: suite.wasm})
			if got := strings.ToLower(strings.Join(public, " ")); got != "withhold numbers nested tables subject hide" {
				t.Errorf("its public keys are %q", got)
			}

			// What no case may expect fails even an update.
			for settings, want := range map[string][]string{
				"":                           append(stack, "line 1: row 2: ", "on purpose"),
				"with: {txt: a}":             {`with: unknown key "txt"`},
				"with: {text: [a]}":          {"with.text: expected text, found "},
				"with: {tables: 'a('}":       {"the pattern a( is not valid RE2"},
				"with: {subject: 'a.{op'}":   {"has a brace without its partner"},
				"with: {subject: '{id}'}":    {"has the field {id}: use"},
				"with: {subject: 'a..{op}'}": {"must be tokens joined by dots"},
				"with: {withhold: 1}":        {"with.withhold: expected true or false, found "},
				"with: {numbers: {a: 1}}":    {"with.numbers: expected a list, found "},
			} {
				path := filepath.Join(t.TempDir(), "case.jsonl")
				write(t, path, `{"op":"insert","schema":"s","table":"edits","rows":[{"after":{"action":""}},{"after":{"action":"panic","note":"on purpose"}}]}`)
				write(t, sibling(path, ".yaml"), settings)
				out.Reset()
				suite.cases = []string{path}
				if _, err := suite.Update(t.Context()); err == nil {
					t.Errorf("with %q the case passed", settings)
				}
				wantIn(t, out.String(), want...)
			}
		})
	}
}

func TestExamples(t *testing.T) {
	for _, name := range []string{"pricedrop", "cards"} {
		t.Run(name, func(t *testing.T) {
			dir := root + "examples/plugins/" + name
			suite, out := openSources(t, dir, dir+"/testdata")
			if _, err := suite.Test(t.Context()); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
		})
	}
}
