package plugindev

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-cdc/sluice"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// typesFolder holds the declarations beside a script. Its name is not sluice, which may be the program's.
const typesFolder = "sluice-types"

// WriteTypes declares the script API and the tables' columns for the scripts in a folder, or beside a script.
// It adds a tsconfig.json if there is none, and returns the path of the tables' declarations.
func WriteTypes(path string, tables []abi.Table) (file string, err error) {
	if len(tables) == 0 {
		return "", errors.New("no table is captured, so there is nothing to declare")
	}
	dir, err := folderOf(path)
	if err != nil {
		return "", err
	}
	scripts, err := scriptsIn(dir)
	if err != nil {
		return "", err
	}
	if err := copyOut(sluice.SDK, "sdk/script", filepath.Join(dir, typesFolder), strings.NewReplacer()); err != nil {
		return "", err
	}
	config := filepath.Join(dir, "tsconfig.json")
	if _, err := os.Lstat(config); errors.Is(err, fs.ErrNotExist) {
		if err := copyOut(templates, "templates/ts/tsconfig.json", config, strings.NewReplacer()); err != nil {
			return "", err
		}
	}
	file = filepath.Join(dir, typesFolder, "tables.d.ts")
	return file, os.WriteFile(file, declare(tables, scripts), 0o666)
}

func declare(tables []abi.Table, scripts []string) []byte {
	// Two tables share a name if they are `a.b`.c and a.`b.c`.
	rows := map[string][]string{}
	for _, table := range tables {
		var row strings.Builder
		for _, c := range table.Columns {
			fmt.Fprintf(&row, "      %s: %s;\n", quote(c.Name), typeOf(c))
		}
		name := table.Schema + "." + table.Name
		rows[name] = append(rows[name], "{\n"+row.String()+"    }")
	}
	var text bytes.Buffer
	text.WriteString("// Written by `sluice plugin types`. Run it again when a table changes, or when you add a script.\n\ndeclare namespace Sluice {\n  interface Scripts {\n")
	for _, name := range scripts {
		fmt.Fprintf(&text, "    // @ts-ignore: it may be gone\n    %s: typeof import(%s);\n", quote(name), quote("../"+name))
	}
	text.WriteString("  }\n\n  interface Tables {\n")
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		fmt.Fprintf(&text, "    %s: %s;\n", quote(name), strings.Join(rows[name], " | "))
	}
	text.WriteString("  }\n}\n")
	return text.Bytes()
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // text cannot fail
	return quoted
}

var scriptTypes = map[abi.Kind]string{
	abi.Int: "number", abi.Uint: "number", abi.Float: "number", abi.Double: "number",
	abi.Bytes: "Uint8Array", abi.Vector: "Float32Array", abi.JSON: "any",
}

// exactBits is the width of the widest whole number that a JavaScript number holds exactly.
const exactBits = 53

func typeOf(c abi.Column) string {
	kind, _ := decode.KindOf(c.Type)
	name := cmp.Or(scriptTypes[kind], "string")
	base, arguments, _ := strings.Cut(c.Type, "(")
	bits, _ := strconv.Atoi(strings.TrimSuffix(arguments, ")"))
	switch {
	case strings.HasPrefix(base, "bigint"), base == "bit" && bits > exactBits:
		name = "bigint"
	case base == "enum" && plainLabels.MatchString(arguments):
		name = labelUnion(arguments)
	}
	if c.Nullable && name != "any" {
		name += " | null"
	}
	return name
}

// label matches one that is printed as it is. A server prints others with escapes, in hexadecimal, or with ? for a character.
const label = `'((?:[^'\\?]|'')*)'`

var (
	eachLabel   = regexp.MustCompile(label)
	plainLabels = regexp.MustCompile(`^` + label + `(,` + label + `)*\)$`)
)

// labelUnion includes the empty text, which a lenient sql_mode stores in place of a wrong label.
func labelUnion(list string) string {
	var labels []string
	for _, match := range eachLabel.FindAllStringSubmatch(list, -1) {
		if match[1] != "" {
			labels = append(labels, string(quote(strings.ReplaceAll(match[1], "''", "'"))))
		}
	}
	return strings.Join(append(labels, `""`), " | ")
}
