package solr

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/schema"
)

// exactField holds a JSON object with the values that a document's other fields cannot give back as they were.
const exactField = "sluice_exact"

var (
	legalCore = regexp.MustCompile(`^\w[\w.-]*$`)
	illegal   = regexp.MustCompile(`^-|[^\w-]|_x[0-9A-F]{2}`)
	reserved  = regexp.MustCompile(`^(id|score|` + exactField + `|_.*_)_*$`)
)

func (*target) Name(table schema.Name, template string) (schema.Name, error) {
	name, err := sink.Expand(cmp.Or(template, "{schema}_{table}"), table, escape)
	if err == nil && !legalCore.MatchString(name) {
		err = fmt.Errorf("target: %q is not the name of a core or collection; use letters, digits, dots, - and _", name)
	}
	return schema.Name{Table: name}, err
}

// escape writes each byte that a name cannot have as _xHH. A schemaless core would turn them all into underscores.
func escape(name string) string {
	return illegal.ReplaceAllStringFunc(name, func(text string) (escaped string) {
		if text[0] == '_' {
			return "_x5F" + text[1:]
		}
		for _, b := range []byte(text) {
			escaped += fmt.Sprintf("_x%02X", b)
		}
		return escaped
	})
}

// fieldName adds an underscore to a name that Solr or the sink uses. A column named id keeps its name if it is the whole key.
func fieldName(t *sink.Table, column int) string {
	name := escape(t.Columns[column].Name)
	if reserved.MatchString(name) && (name != "id" || !slices.Equal(t.Key, []int{column})) {
		return name + "_"
	}
	return name
}
