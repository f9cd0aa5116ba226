package columns

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice-cdc/sluice/sdk/abi"
	"github.com/sluice-cdc/sluice/sdk/plugin"
)

// constant gives the column that holds a value from the configuration. Its Kind is 0 if none can.
func constant(name string, setting any) (abi.Column, plugin.Value) {
	sqlType, value := typed(setting)
	return abi.Column{Name: name, Type: sqlType, Kind: value.Kind, Nullable: setting == nil}, value
}

func typed(setting any) (sqlType string, value plugin.Value) {
	switch v := setting.(type) {
	case nil:
		return "text", plugin.Null()
	case string:
		return "varchar(" + strconv.Itoa(max(255, len(v))) + ")", plugin.Text(v)
	case bool:
		if v {
			return "tinyint(1)", plugin.Int(1)
		}
		return "tinyint(1)", plugin.Int(0)
	case json.Number:
		return number(v.String())
	}
	return "", plugin.Value{}
}

// number chooses the first type that keeps every digit.
func number(text string) (sqlType string, value plugin.Value) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return "bigint", plugin.Int(n)
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return "bigint unsigned", plugin.Uint(n)
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return "", plugin.Value{}
	}
	if double := plugin.Double(f); double.String() == text || strings.ContainsAny(text, "eE") {
		return "double", double
	}
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	return fmt.Sprintf("decimal(%d,%d)", len(whole)+len(fraction), len(fraction)), plugin.Value{Kind: abi.Decimal, Data: []byte(text)}
}
