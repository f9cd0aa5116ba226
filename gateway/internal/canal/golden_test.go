package canal_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	. "github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

func TestMain(m *testing.M) { os.Exit(gateway.Main(m)) }

// gtidScript is what ran for the recording with gtidon.
const gtidScript = "SET timestamp = 1700000200; USE golden; INSERT INTO t_cpk VALUES (7,'w',70); UPDATE t_cpk SET v=71 WHERE a=7;"

// The SQL that a real Canal was recorded on gives the same entries over TCP, and the same flat messages.
func TestGoldenData(t *testing.T) {
	Golden(t, "types.sql")
	for _, version := range mysqld.Versions() {
		recording, scripts := "mysql80", []string{"types", "statements", "extras", "gtid"}
		switch version {
		case "5.7":
			recording, scripts = "mysql57", scripts[:2]
		case mysqld.MariaDB:
			continue
		}
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			source, address := mysqld.New(t, mysqld.Options{Version: version}), gateway.FreeAddress(t)
			g := gateway.New(t, "canal: {listen: "+address+"}")
			g.StartReady()
			for _, name := range scripts {
				entries, flat := replay(t, g, source, address, name)
				wantEntries := mendEntries(Lines[Object](t, Golden(t, name+"."+recording+".entries.jsonl")))
				compare(t, name+" entries", wantEntries, entries)
				compare(t, name+" flat", mendFlat(Lines[Object](t, Golden(t, name+"."+recording+".flat.jsonl"))), flat)
			}
		})
	}
}

// replay runs a script under a new instance with the settings that Canal had for it.
func replay(t *testing.T, g *gateway.Gateway, source *mysqld.Server, address, name string) (entries, flat []Object) {
	settings, script := map[string]string{"extras": "time_zone: Asia/Shanghai", "gtid": "canal: {gtid: true}"}[name], gtidScript
	if name != "gtid" {
		script = strings.ReplaceAll(Golden(t, name+".sql"), "DO SLEEP(1);", "")
	}
	g.Instance(name, "source: {url: '"+source.URL()+"'}", "statements: publish", "original_sql: true", "outputs:",
		"  - {format: canal-proto, "+settings+"}", "  - {format: canal-json, prefix: flat."+name+", "+settings+"}")
	g.WaitReady(name)
	Must(t, source.RunScript(script))
	gateway.ConsumeAll(t, gateway.Connect(t, g.NATS), source, name, "flat."+name, func(m gateway.Message) {
		flat = append(flat, Lines[Object](t, string(m.Data))...)
	})
	client := Dial(t, address, name).Subscribe("")
	for {
		_, batch := client.Get(1000, 20)
		for _, entry := range batch {
			if strings.HasPrefix(fmt.Sprint(At(entry, "header", "schemaName")), "sluice_marker") {
				return entries, flat
			}
			entries = append(entries, entry)
		}
	}
}

func compare(t *testing.T, what string, want, got []Object) {
	t.Helper()
	for i := range max(len(want), len(got)) {
		if i >= len(want) || i >= len(got) {
			t.Errorf("%s: %d, want %d", what, len(got), len(want))
			return
		}
		if diff := cmp.Diff(level("", want[i]), level("", got[i]), cmp.Comparer(sameText)); diff != "" {
			t.Errorf("%s %d:\n%s", what, i, diff)
			return
		}
	}
}

var digits = regexp.MustCompile(`[0-9a-f-]{36}|\d+`)

// level blanks what differs between any two servers. That the field is there still counts.
func level(key string, value any) any {
	switch v := value.(type) {
	case Object:
		leveled := Object{}
		for name, inner := range v {
			if name == "value" && strings.HasPrefix(fmt.Sprint(v["key"]), "curtGtid") {
				leveled[name] = level("gtid", inner)
			} else if leveled[name] = level(name, inner); v["es"] != nil && (name == "id" || name == "ts") {
				leveled[name] = inner != nil
			}
		}
		return leveled
	case []any:
		leveled := make([]any, len(v))
		for i := range v {
			leveled[i] = level(key, v[i])
		}
		return leveled
	}
	switch key {
	case "logfileName", "logfileOffset", "eventLength", "tableId", "threadId", "transactionId":
		return fmt.Sprint(value) != "0"
	case "gtid":
		return digits.ReplaceAllString(fmt.Sprint(value), "N")
	}
	return value
}

// sameText allows for the floats that Java 17 does not print in their shortest form.
func sameText(a, b string) bool {
	for long, bits := range map[string]int{"1.17549435E-38": 32, "1.23456792E8": 32, "1.9999999999999998E23": 64} {
		if a == long || b == long {
			x, _ := strconv.ParseFloat(a, bits)
			y, _ := strconv.ParseFloat(b, bits)
			return x == y
		}
	}
	return a == b
}

// mendValue returns what belongs in the place of a value that Canal spoils.
func mendValue(column string, value any) any {
	text, _ := value.(string)
	switch {
	case strings.HasPrefix(text, "JSON_REPLACE("):
		return `{"a": [1, 2.5, "x", null, true, false], "c": {"d": {}}, "e": [], "bb": 2}`
	case column == "gb" && strings.Contains(text, "\uFFFD"):
		return "中文"
	case strings.HasPrefix(column, "l1") && strings.Contains(text, "\uFFFD"):
		return "café"
	}
	return value
}

// onlyInCanal matches a savepoint, the outcome of an XA transaction, and the row of the one that is rolled back.
var onlyInCanal = regexp.MustCompile(`"sql":"(SAVEPOINT|XA )|X'7832'|"value":"4".*"value":"xa"|"b":"xa","id":"4"`)

func withoutExtras(objects []Object) []Object {
	return slices.DeleteFunc(objects, func(object Object) bool {
		text, _ := json.Marshal(object)
		return onlyInCanal.Match(text)
	})
}

// mendEntries takes Canal's defects out of its entries. It also adds the table to statement DML
// and annotations, as its default parser does; another made the recording.
func mendEntries(entries []Object) []Object {
	entries = withoutExtras(entries)
	for _, entry := range entries {
		stored := entry["storeValue"].(Object)
		if stored["props"] != nil && stored["transactionId"] != nil {
			stored["transactionId"] = "0"
		}
		delete(stored, "props")
		if stored["sql"] != nil && stored["isDdl"] != true {
			entry["header"].(Object)["tableName"] = "d2"
		}
		for _, row := range List(stored, "rowDatas") {
			for _, column := range List(row, "afterColumns") {
				if value, ok := column["value"]; ok {
					column["value"] = mendValue(column["name"].(string), value)
				}
			}
		}
	}
	return entries
}

// mendFlat does the same for flat messages.
func mendFlat(messages []Object) []Object {
	messages = withoutExtras(messages)
	for _, message := range messages {
		if message["sql"] != "" && message["isDdl"] == false {
			message["table"] = "d2"
		}
		for i, row := range List(message, "data") {
			old, _ := At(message, "old", i).(Object)
			for name, value := range row {
				if row[name] = mendValue(name, value); old[name] == value {
					delete(old, name)
				}
			}
		}
		for name, mysqlType := range asObject(message["mysqlType"]) {
			if code, ok := map[string]float64{"set(": -7, "json": 12}[fmt.Sprintf("%.4s", mysqlType)]; ok {
				asObject(message["sqlType"])[name] = code
			}
		}
		if message["table"] == "t_cpk" && At(message, "data", 0, "v") == "31" { // a MINIMAL update
			message["data"], message["pkNames"] = []any{Object{"a": "3", "b": "min", "v": "31"}}, []any{"a", "b"}
			message["sqlType"] = Object{"a": 4.0, "b": 12.0, "v": 4.0}
			message["mysqlType"] = Object{"a": At(message, "mysqlType", "v"), "b": "varchar(10)", "v": At(message, "mysqlType", "v")}
		}
	}
	return messages
}

func asObject(value any) Object {
	object, _ := value.(Object)
	return object
}
