package decode

import (
	"strings"

	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// KindOf returns the kind of a type that is written as in a ddl message, such as "int unsigned".
func KindOf(sqlType string) (kind abi.Kind, known bool) {
	sqlType = strings.ToLower(strings.TrimSpace(sqlType))
	base := sqlType[:strings.IndexAny(sqlType+" ", "( ")]
	_, known = sqlTypes[base]
	return kindOf(&schema.Column{Base: base, Unsigned: strings.Contains(sqlType, " unsigned")}), known
}
