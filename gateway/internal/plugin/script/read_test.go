package script

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// folder writes files, given as names and texts in turn, and returns the path of the first.
func folder(t *testing.T, files ...string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for file := range slices.Chunk(files, 2) {
		path := filepath.Join(dir, file[0])
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(file[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, files[0])
}

func mustRead(t *testing.T, path string) []byte {
	t.Helper()
	module, _, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	return module
}

func TestImportsAreBundledWithoutTheirFolder(t *testing.T) {
	path := folder(t,
		"app/tidy.ts", `import { a } from "./a.js"; import type { T } from "./types"; import data from "../data.json"; import old from "old"; import { used } from "pure";
			export default () => [a, data, old, used]`,
		"app/a.ts", `export const a: string = "from a"`,
		"data.json", `{"from": "json"}`,
		"node_modules/old/package.json", `{"main": "lib/old", "browser": {"crypto": false}}`,
		"node_modules/old/lib/old.js", `try { require("optional") } catch {}; module.exports = ["from old", require("crypto")]`,
		"node_modules/pure/package.json", `{"module": "index.mjs", "sideEffects": false}`,
		"node_modules/pure/index.mjs", `export * from "./used.mjs"; export * from "./unused.mjs"`,
		"node_modules/pure/used.mjs", `export const used = "from pure"`,
		"node_modules/pure/unused.mjs", `export const unused = window.alert("from unused")`,
	)
	module, files, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	if want := filepath.Join(filepath.Dir(path), "a.ts"); !slices.Contains(files, want) || !slices.Contains(files, path) {
		t.Errorf("the files %q lack %s or the script", files, want)
	}
	if err := os.RemoveAll(filepath.Dir(filepath.Dir(path))); err != nil {
		t.Fatal(err)
	}
	program, err := Compile(t.Context(), module)
	if err != nil {
		t.Fatal(err)
	}
	for part, want := range map[string]bool{"from a": true, `"json"`: true, "from old": true, "from pure": true, "from unused": false} {
		if bytes.Contains(program.Code, []byte(part)) != want {
			t.Errorf("the code has %s: %t", part, !want)
		}
	}
}

func TestAModuleDependsOnlyOnTheText(t *testing.T) {
	const text = "export default () =>\n`a\nb`\n"
	clean := FromText("tidy.ts", text)
	utf16 := "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
	for name, saved := range map[string]string{"clean": text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "BOM": "\ufeff" + text, "UTF-16": utf16} {
		if module := mustRead(t, folder(t, "tidy.ts", saved)); !bytes.Equal(module, clean) || !bytes.Equal(FromText("tidy.ts", saved), clean) {
			t.Errorf("%s gives %s, want %s", name, module, clean)
		}
	}
}

func TestFormat1(t *testing.T) {
	const stored = `{"sluice_script":1,"entry":"a.ts","files":{"a.ts":{"text":"export { default } from './b'","imports":{"./b":"b.js"}},"b.js":{"text":"export default () =\u003e 'b'"}}}`
	if module := mustRead(t, folder(t, "a.ts", "export { default } from './b'", "b.js", "export default () => 'b'")); string(module) != stored {
		t.Errorf("the module is %s: a pinned digest would no longer match", module)
	}
	if _, err := Compile(t.Context(), []byte(stored)); err != nil {
		t.Error(err)
	}
	if _, err := Compile(t.Context(), []byte(strings.Replace(stored, ":1,", ":2,", 1))); err == nil || !strings.Contains(err.Error(), "upgrade Sluice") {
		t.Errorf("a later format gives %v", err)
	}
}

func TestReadRefuses(t *testing.T) {
	for want, files := range map[string][]string{
		`lib/a.ts:2:5: Expected identifier`:                 {"tidy.ts", `import "./lib/a"`, "lib/a.ts", "\nvar = 1"},
		`tidy.ts:1:8: Could not resolve "node:fs"`:          {"tidy.ts", `import "node:fs"`},
		`a.js?x cannot be imported`:                         {"tidy.ts", `import "./a.js?x"`, "a.js", ""},
		`nested too deeply`:                                 {"tidy.ts", strings.Repeat("!", 1<<20) + "1"},
		`tidy.ts:1:10: Import "b" will always be undefined`: {"tidy.ts", `import { b } from "./a"; export default [b]`, "a.ts", "const b = 1"},
		`a.css is not TypeScript`:                           {"tidy.ts", `import "./a.css"`, "a.css", "a {}"},
		`:2: this line is not UTF-8`:                        {"tidy.ts", "\n'\xe9'"},
		`larger than the limit of 16 MiB`:                   {"tidy.ts", `import "./a"; import "./b"`, "a.js", strings.Repeat(" ", 9<<20), "b.js", strings.Repeat(" ", 9<<20)},
	} {
		if _, _, err := Read(folder(t, files...)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAMissingImportIsAmongTheFiles(t *testing.T) {
	path := folder(t, "tidy.ts", `import "./later"`)
	if _, files, err := Read(path); err == nil || !slices.Contains(files, filepath.Join(filepath.Dir(path), "later.ts")) {
		t.Errorf("got %q and %v", files, err)
	}
}
