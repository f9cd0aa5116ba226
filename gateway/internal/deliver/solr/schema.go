package solr

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink/docid"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink/httpapi"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// ownTypes are the types of the fields that the sink adds, since a schema need not have Solr's usual ones.
var ownTypes = map[string]string{
	"sluice_long":   `"class":"solr.LongPointField","docValues":true`,
	"sluice_double": `"class":"solr.DoublePointField","docValues":true`,
	"sluice_date":   `"class":"solr.DatePointField","docValues":true`,
	"sluice_string": `"class":"solr.StrField","docValues":true`,
	"sluice_stored": `"class":"solr.StrField","indexed":false,"docValues":false`,
	"sluice_binary": `"class":"solr.BinaryField","indexed":false,"docValues":false`,
	"sluice_text":   `"class":"solr.SortableTextField","analyzer":{"tokenizer":{"class":"solr.StandardTokenizerFactory"},"filters":[{"class":"solr.LowerCaseFilterFactory"}]}`,
}

func typeOf(c sink.Column) string {
	switch c.Kind {
	case abi.Int, abi.Uint:
		return "sluice_long"
	case abi.Float, abi.Double, abi.Decimal:
		return "sluice_double"
	case abi.Date, abi.DateTime, abi.Timestamp:
		return "sluice_date"
	case abi.Bytes:
		return "sluice_binary"
	case abi.Vector:
		return "sluice_stored"
	}
	if docid.Keyword(c) {
		return "sluice_string"
	}
	return "sluice_text"
}

// definition is a field, a dynamic field or a type.
type definition struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Class   string `json:"class,omitempty"`
	Stored  *bool  `json:"stored,omitempty"`
	Default any    `json:"default,omitempty"`
}

type coreSchema struct {
	UniqueKey                         string
	Fields, DynamicFields, FieldTypes []definition
}

func named(list []definition, name string) definition {
	if i := slices.IndexFunc(list, func(d definition) bool { return d.Name == name }); i >= 0 {
		return list[i]
	}
	return definition{}
}

// withType fills in what a field takes from its type.
func (c *coreSchema) withType(d definition) definition {
	fieldType := named(c.FieldTypes, d.Type)
	d.Class, d.Stored = fieldType.Class, cmp.Or(d.Stored, fieldType.Stored, new(true))
	return d
}

// resolve finds a field, or else the longest dynamic one that matches. One that stores nothing, as ignored_* does, is passed over.
func (c *coreSchema) resolve(name string) (found definition, ok bool) {
	if d := named(c.Fields, name); d.Name != "" {
		return c.withType(d), true
	}
	for _, d := range c.DynamicFields {
		if matches, _ := path.Match(d.Name, name); matches && len(d.Name) > len(found.Name) {
			found = c.withType(d)
		}
	}
	return found, found.Name != "" && *found.Stored
}

// survey reads a core's schema, and returns a table's fields and those that must be added.
func (s *target) survey(ctx context.Context, t *sink.Table) (c *coreSchema, fields []field, lacking []definition, err error) {
	var reply struct{ Schema coreSchema }
	if err := s.client.JSON(ctx, http.MethodGet, pathOf(t, "schema"), nil, &reply); httpapi.Missing(err) {
		return nil, nil, nil, fault.Haltf("Solr has no core or collection %s; create it with: bin/solr create -c %[1]s", t.Target.Table)
	} else if err != nil {
		return nil, nil, nil, err
	}
	c = &reply.Schema
	if id, _ := c.resolve("id"); c.UniqueKey != "id" || classOf(id) != classString || !*id.Stored {
		return nil, nil, nil, fault.Haltf("the uniqueKey of %s must be a stored string field named id; change its schema", t.Target.Table)
	}
	for i, column := range t.Columns {
		name := fieldName(t, i)
		d, ok := c.resolve(name)
		if !ok {
			lacking = append(lacking, definition{Name: name, Type: typeOf(column)})
			continue
		}
		f := newField(column, name, d)
		if !f.own && f.class == classBinary && column.Kind != abi.Bytes {
			return nil, nil, nil, fault.Haltf("the binary field %s of %s cannot hold the column %s; rename the column in the sink's mappings", name, t.Target.Table, column.Name)
		}
		fields = append(fields, f)
	}
	if d, ok := c.resolve(exactField); !ok {
		lacking = append(lacking, definition{Name: exactField, Type: "sluice_stored"})
	} else if !*d.Stored || classOf(d) != classString && classOf(d) != classText {
		return nil, nil, nil, fault.Haltf("the field %s of %s must be a stored string; change its schema", exactField, t.Target.Table)
	}
	return c, fields, lacking, nil
}

func (s *target) Inspect(ctx context.Context, t *sink.Table) (sink.Layout, error) {
	_, fields, lacking, err := s.survey(ctx, t)
	if err != nil {
		return sink.Layout{}, err
	}
	if known, ok := s.prepared[t]; ok && !slices.Equal(known, fields) {
		return sink.Layout{}, errChanged(t)
	}
	if len(lacking) == 0 {
		return sink.Layout{Exists: true}, nil
	}
	var reply struct {
		Config struct{ SchemaFactory struct{ Class, Mutable any } }
	}
	// A login may not be allowed to read this. Prepare then finds out.
	_ = s.client.JSON(ctx, http.MethodGet, pathOf(t, "config/schemaFactory"), nil, &reply)
	if factory := reply.Config.SchemaFactory; strings.Contains(fmt.Sprint(factory.Class), "Classic") || fmt.Sprint(factory.Mutable) == "false" {
		return sink.Layout{}, fault.Haltf("the schema of %s cannot be changed through Solr's API; %s", t.Target.Table, byHand(lacking))
	}
	return sink.Layout{Exists: true, Plan: "add the fields " + namesOf(lacking) + " to " + t.Target.Table}, nil
}

func (s *target) Prepare(ctx context.Context, t *sink.Table) error {
	c, fields, lacking, err := s.survey(ctx, t)
	if len(lacking) > 0 {
		// Another gateway, or a collection with the same schema, may add the same fields, so only the result counts.
		refusal := s.client.JSON(ctx, http.MethodPost, pathOf(t, "schema")+"&updateTimeoutSecs=60", c.additions(lacking), nil)
		if _, fields, lacking, err = s.survey(ctx, t); len(lacking) > 0 {
			if httpapi.Status(refusal) == http.StatusBadRequest || fault.IsHalt(refusal) {
				return fault.Haltf("change the schema of %s: %w; or %s", t.Target.Table, refusal, byHand(lacking))
			}
			return cmp.Or(refusal, errChanged(t))
		}
	}
	if err == nil {
		err = s.storeClaim(ctx, t)
	}
	if err != nil {
		return err
	}
	for _, f := range fields {
		if f.own && f.typeName != typeOf(f.Column) {
			s.Log.Warn("a field was made for another type of column, so values that do not fit it are only in "+exactField+"; create the core again to search them",
				"core", t.Target.Table, "field", f.name)
		}
	}
	s.prepared[t] = fields
	return nil
}

// additions is the request that adds fields. Solr follows it in order, so the types come first.
func (c *coreSchema) additions(fields []definition) any {
	var request struct {
		Types  []json.RawMessage `json:"add-field-type,omitempty"`
		Fields []definition      `json:"add-field"`
	}
	request.Fields = fields
	added := map[string]bool{}
	for _, f := range fields {
		if named(c.FieldTypes, f.Type).Name == "" && !added[f.Type] {
			added[f.Type] = true
			request.Types = append(request.Types, fmt.Appendf(nil, `{"name":%q,"multiValued":false,%s}`, f.Type, ownTypes[f.Type]))
		}
	}
	return request
}

func errChanged(t *sink.Table) error {
	return fmt.Errorf("the schema of %s has changed, and is read again", t.Target.Table)
}

func byHand(lacking []definition) string {
	return "add the stored fields " + namesOf(lacking) + " yourself (" + exactField + " is a string with neither an index nor docValues)"
}

func namesOf(fields []definition) string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return strings.Join(names, ", ")
}
