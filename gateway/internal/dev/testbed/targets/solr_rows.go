package targets

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

var (
	solrOdd      = regexp.MustCompile(`^-|[^\w-]|_x[0-9A-F]{2}`)
	solrReserved = regexp.MustCompile(`^(id|score|sluice_exact|_.*_)_*$`)
)

func solrEscape(name string) string {
	return solrOdd.ReplaceAllStringFunc(name, func(odd string) (escaped string) {
		if odd[0] == '_' {
			return "_x5F" + odd[1:]
		}
		for _, b := range []byte(odd) {
			escaped += fmt.Sprintf("_x%02X", b)
		}
		return escaped
	})
}

func solrCore(table schema.Name) string {
	return solrEscape(table.Schema) + "_" + solrEscape(table.Table)
}

func solrField(table *abi.Table, i int) string {
	name := solrEscape(table.Columns[i].Name)
	if solrReserved.MatchString(name) && (name != "id" || !slices.Equal(table.Key, []int{i})) {
		return name + "_"
	}
	return name
}

func (s *solrServer) Rows(ctx context.Context, table *abi.Table) (rows []Row, err error) {
	core := "/" + solrCore(schema.Name{Schema: table.Schema, Table: table.Name})
	if err := s.call(ctx, http.MethodPost, core+"/update?softCommit=true", []byte("{}"), nil); err != nil {
		return nil, searchUnlessMissing(err)
	}
	for cursor := "*"; ; {
		var page struct {
			NextCursorMark string
			Response       struct{ Docs []map[string]json.RawMessage }
		}
		if err := s.call(ctx, http.MethodGet, core+"/select?q=*:*&sort=id+asc&rows=5000&indent=false&cursorMark="+url.QueryEscape(cursor), nil, &page); err != nil {
			return nil, err
		}
		for _, document := range page.Response.Docs {
			row, err := solrRow(table, document)
			if err != nil {
				return nil, fmt.Errorf("the document %s: %w", document["id"], err)
			}
			rows = append(rows, row)
		}
		if page.NextCursorMark == cursor {
			return rows, nil
		}
		cursor = page.NextCursorMark
	}
}

func solrRow(table *abi.Table, document map[string]json.RawMessage) (Row, error) {
	var exact map[string]json.RawMessage
	text, err := searchText(document["sluice_exact"], abi.Text)
	if text != nil && err == nil {
		err = json.Unmarshal([]byte(*text), &exact)
	}
	if err != nil {
		return nil, err
	}
	row := Row{}
	for i, c := range table.Columns {
		raw, isExact := exact[solrField(table, i)]
		if !isExact {
			raw = document[solrField(table, i)]
		}
		if row[c.Name], err = searchText(raw, c.Kind); err != nil {
			return nil, err
		}
		if !isExact && row[c.Name] != nil {
			row[c.Name] = new(solrSpell(*row[c.Name], c, raw[0] != '"'))
		}
	}
	return row, nil
}

// solrSpell turns Solr's spelling of a number or a date into a message's.
func solrSpell(text string, c abi.Column, isNumber bool) string {
	if number, err := strconv.ParseFloat(text, 64); err == nil && isNumber && strings.Contains(text, ".") {
		if c.Kind == abi.Decimal {
			whole, fraction, _ := strings.Cut(strconv.FormatFloat(number, 'f', -1, 64), ".")
			return strings.TrimSuffix(whole+"."+fraction+strings.Repeat("0", max(0, searchScale(c)-len(fraction))), ".")
		}
		spelled, _ := json.Marshal(number) // it is finite
		return string(spelled)
	}
	layout := map[abi.Kind]string{abi.Date: time.DateOnly, abi.DateTime: time.DateTime, abi.Timestamp: "2006-01-02T15:04:05"}[c.Kind]
	moment, err := time.Parse(time.RFC3339, text)
	if layout == "" || err != nil {
		return text
	}
	if scale := searchScale(c); scale > 0 {
		layout += "." + strings.Repeat("0", scale)
	}
	if c.Kind == abi.Timestamp {
		layout += "Z07"
	}
	return moment.Format(layout)
}

func (s *solrServer) Empty(ctx context.Context, table schema.Name) error {
	return s.empty(ctx, solrCore(table))
}

func (s *solrServer) empty(ctx context.Context, core string) error {
	return s.call(ctx, http.MethodPost, "/"+core+"/update?commit=true", []byte(`{"delete":{"query":"*:*"}}`), nil)
}

func (s *solrServer) Picky(ctx context.Context, table schema.Name) error {
	if err := s.Provide(ctx, table); err != nil {
		return err
	}
	return s.call(ctx, http.MethodPost, "/"+solrCore(table)+"/schema", []byte(`{"add-field":{"name":"note","type":"plong"}}`), nil)
}

const solrLoadTypes = `[{"name":"load_long","class":"solr.LongPointField"},{"name":"load_double","class":"solr.DoublePointField"},
	{"name":"load_date","class":"solr.DatePointField"},{"name":"load_binary","class":"solr.BinaryField","indexed":false},{"name":"load_string","class":"solr.StrField"},
	{"name":"load_text","class":"solr.SortableTextField","analyzer":{"tokenizer":{"name":"standard"},"filters":[{"name":"lowercase"}]}}]`

func solrLoadType(c abi.Column) string {
	switch {
	case c.Kind <= abi.Uint:
		return "load_long"
	case c.Kind <= abi.Decimal:
		return "load_double"
	case c.Kind == abi.Bytes:
		return "load_binary"
	case c.Kind == abi.Date, c.Kind == abi.DateTime, c.Kind == abi.Timestamp:
		return "load_date"
	case c.Kind == abi.Time, strings.HasPrefix(c.Type, "enum"):
		return "load_string"
	}
	return "load_text"
}

// addFields does nothing to a core that has had a load.
func (s *solrServer) addFields(ctx context.Context, core string, table *abi.Table) error {
	if s.call(ctx, http.MethodGet, core+"/schema/fieldtypes/load_text", nil, nil) == nil {
		return nil
	}
	fields := []map[string]string{}
	for i, c := range table.Columns {
		if name := solrField(table, i); s.call(ctx, http.MethodGet, core+"/schema/fields/"+name, nil, nil) != nil {
			fields = append(fields, map[string]string{"name": name, "type": solrLoadType(c)})
		}
	}
	list, _ := json.Marshal(fields) // strings always can be
	return s.call(ctx, http.MethodPost, core+"/schema", fmt.Appendf(nil, `{"add-field-type":%s,"add-field":%s}`, solrLoadTypes, list), nil)
}

// Load lets Solr round dates to milliseconds, and decimals to doubles.
func (s *solrServer) Load(ctx context.Context, table *abi.Table, next func() []Row) error {
	name := schema.Name{Schema: table.Schema, Table: table.Name}
	core := "/" + solrCore(name)
	if err := s.Provide(ctx, name); err != nil {
		return err
	}
	if err := s.addFields(ctx, core, table); err != nil {
		return err
	}
	fields := make([]string, len(table.Columns))
	for i := range fields {
		fields[i] = `,"` + solrField(table, i) + `":`
	}
	var body []byte
	for rows := next(); rows != nil; rows = next() {
		body = append(body[:0], '[')
		for n, row := range rows {
			if n > 0 {
				body = append(body, ',')
			}
			body = searchQuote(append(body, `{"id":`...), searchID(table, row), abi.Text)
			for i, c := range table.Columns {
				if text := row[c.Name]; text != nil && fields[i] != `,"id":` {
					body = solrAppend(append(body, fields[i]...), *text, c.Kind)
				}
			}
			body = append(body, '}')
		}
		if err := s.call(ctx, http.MethodPost, core+"/update?commitWithin=1000", append(body, ']'), nil); err != nil {
			return err
		}
	}
	return nil
}

func solrAppend(dst []byte, text string, kind abi.Kind) []byte {
	switch {
	case kind <= abi.Decimal:
		return append(dst, text...)
	case kind == abi.Date:
		text += "T00:00:00Z"
	case kind == abi.DateTime:
		text = strings.Replace(text, " ", "T", 1) + "Z"
	}
	return searchQuote(dst, text, kind)
}
