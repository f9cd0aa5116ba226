package plugindev

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/sdk/abi"
)

// typeCheck runs tsc on a folder. Each line of its scripts must fail if, and only if, it ends in "// wrong".
func typeCheck(t *testing.T, dir string) {
	t.Helper()
	tsc, err := exec.LookPath(root + "examples/audit/node_modules/.bin/tsc")
	if err != nil {
		t.Skip("tsc is not installed: run npm ci in examples/audit")
	}
	output, err := exec.CommandContext(t.Context(), tsc, "--project", dir, "--strict", "--skipLibCheck", "false", "--pretty", "false").CombinedOutput()
	failed := map[string]bool{}
	for _, match := range regexp.MustCompile(`(?m)^(.*)\((\d+),\d+\): error`).FindAllStringSubmatch(string(output), -1) {
		failed[filepath.Base(match[1])+":"+match[2]] = true
	}
	if err != nil && len(failed) == 0 {
		t.Fatalf("tsc: %v\n%s", err, output)
	}
	scripts, _ := scriptsIn(dir)
	for _, name := range scripts {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		for i, line := range strings.Split(string(text), "\n") {
			if place := fmt.Sprint(name, ":", i+1); strings.HasSuffix(line, "// wrong") {
				if !failed[place] {
					t.Errorf("tsc accepts %s: %s", place, line)
				}
				delete(failed, place)
			}
		}
	}
	if len(failed) > 0 {
		t.Errorf("tsc refuses %v:\n%s", failed, output)
	}
}

// tableOf takes each column as a name and a type. A type that ends in ? may be NULL.
func tableOf(schema, name string, columns ...string) abi.Table {
	table := abi.Table{Schema: schema, Name: name}
	for i := 0; i < len(columns); i += 2 {
		sqlType, nullable := strings.CutSuffix(columns[i+1], "?")
		table.Columns = append(table.Columns, abi.Column{Name: columns[i], Type: sqlType, Nullable: nullable})
	}
	return table
}

func TestAnyColumnIsAcceptedAtFirst(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "tidy")
	if _, err := Create(dir, "ts"); err != nil {
		t.Fatal(err)
	}
	write(t, dir+"/other.ts", `export default (c: Change<"any.name">) => c.latest("what") + c.after?.ever;
document.title; // wrong
process.exit(); // wrong
`)
	typeCheck(t, dir)
}

func TestTypesOfTables(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/types")); err != nil {
		t.Fatal(err)
	}
	write(t, dir+"/gone.ts", "export default () => {};")
	_, err := WriteTypes(filepath.Join(dir, "tidy.ts"), []abi.Table{
		tableOf("shop", "user", "id", "int", "email", "varchar(80)?", "name", "text"),
		tableOf("shop", "book", "id", "bigint(20) unsigned", "title", "text", "name", "text?", "price", "decimal(8,2)"),
		tableOf("shop", "notice", "id", "int", "email", "tinyint(1)"),
		tableOf("all", "types", "a", "bigint", "b", "bit(53)", "c", "bit(54)", "d", "year", "e", "float", "f", "double(8,2) unsigned", "g", "date", "h", "time(3)",
			"i", "datetime", "j", "timestamp?", "k", "enum('new','it''s','a,b')", "l", "set('x','y')", "m", "blob", "n", "point", "o", "vector(3)", "p", "json?",
			"q", "uuid", "r", "enum('?','b')", "s", `enum('a\\b')`, "t", "enum(x'FF00','a')", "u", "int(10) unsigned zerofill"),
		tableOf("a.b", "c", "first name", "text", "\"; */ \\\n\u2028${`", "int", "__proto__", "int", "名前", "text", "1", "int"),
		tableOf("a", "b.c", "twin", "int"),
	})
	if err := cmp.Or(err, os.Remove(dir+"/gone.ts")); err != nil {
		t.Fatal(err)
	}
	typeCheck(t, dir)
}

func TestTypesKeepTheUsersSettings(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/tsconfig.json", "{}")
	if _, err := WriteTypes(dir, []abi.Table{tableOf("shop", "user", "id", "int")}); err != nil {
		t.Fatal(err)
	}
	if text, _ := os.ReadFile(dir + "/tsconfig.json"); string(text) != "{}" {
		t.Errorf("tsconfig.json is now %s", text)
	}
}
