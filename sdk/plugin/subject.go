package plugin

import (
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Token turns any text into one token of a subject, as Sluice does with a table's name. Each byte of
// ".", "*", ">", "%", white space, control characters and broken UTF-8 becomes %XX. Empty text is "%".
func Token(text string) string {
	const digits = "0123456789ABCDEF"
	if text == "" {
		return "%"
	}
	if !strings.ContainsFunc(text, escaped) {
		return text
	}
	var token []byte
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if escaped(r) && (r != utf8.RuneError || size == 1) {
			for _, b := range []byte(text[:size]) {
				token = append(token, '%', digits[b>>4], digits[b&15])
			}
		} else {
			token = append(token, text[:size]...)
		}
		text = text[size:]
	}
	return string(token)
}

func escaped(r rune) bool { return r == '.' || r == '%' || forbidden(r) }

func forbidden(r rune) bool {
	return r == '*' || r == '>' || r == utf8.RuneError || unicode.IsSpace(r) || unicode.IsControl(r)
}

// Template is a subject with fields in it: {schema}, {table}, {op}, {source} and {row.COLUMN}.
// It can be a field of a Config. Each field becomes a Token, and NULL becomes %null.
type Template struct {
	// parts alternates between text and the names of fields.
	parts []string
}

// UnmarshalText parses a template.
func (t *Template) UnmarshalText(text []byte) error {
	refuse := func(why string) error { return errors.New("the subject " + string(text) + " " + why) }
	var parts []string
	sample := ""
	for rest := strings.TrimSpace(string(text)); rest != ""; {
		literal, after, open := strings.Cut(rest, "{")
		parts, sample = append(parts, literal), sample+literal
		field, after, closed := strings.Cut(after, "}")
		if open != closed || strings.Contains(literal, "}") {
			return refuse("has a brace without its partner")
		}
		if rest, field = after, strings.TrimSpace(field); !open {
			break
		}
		if !strings.HasPrefix(field, "row.") && !slices.Contains([]string{"schema", "table", "op", "source"}, field) {
			return refuse("has the field {" + field + "}: use {schema}, {table}, {op}, {source} or {row.COLUMN}")
		}
		parts, sample = append(parts, field), sample+"x"
	}
	if strings.ContainsFunc(sample, forbidden) || slices.Contains(strings.Split(sample, "."), "") {
		return refuse("must be tokens joined by dots, without *, > or white space")
	}
	t.parts = parts
	return nil
}

// IsZero tells that no template was given.
func (t Template) IsZero() bool { return t.parts == nil }

// Subject is a Template bound to a table.
type Subject struct {
	table   Name
	parts   []string
	columns []*Column // beside each part that is a column
}

// Subject binds a template, and declares that the table Exposes what it reads.
func (t *Table) Subject(template Template) (*Subject, error) {
	t.Exposes()
	s := &Subject{table: t.Name, parts: template.parts, columns: make([]*Column, len(template.parts))}
	for i := 1; i < len(s.parts); i += 2 {
		if name, ok := strings.CutPrefix(s.parts[i], "row."); ok {
			if s.columns[i] = t.Column(name); s.columns[i] == nil {
				return nil, errors.New("a subject needs the column " + name + ", which the table lacks")
			}
		}
	}
	return s, nil
}

// Of fills in the template, taking columns from get: c.Latest, c.Before.Get or c.After.Get.
// It fails if one of them is absent.
func (s *Subject) Of(c *Change, get func(*Column) Value) (string, error) {
	subject := make([]byte, 0, 64)
	for i, part := range s.parts {
		switch column := s.columns[i]; {
		case i%2 == 0:
		case column != nil:
			v := get(column)
			if v.IsAbsent() {
				return "", errors.New("a subject needs the column " + column.Name + ", which the binlog left out: set binlog_row_image=FULL")
			}
			if part = Token(v.String()); v.IsNull() {
				part = "%null"
			}
		case part == "schema":
			part = Token(s.table.Schema)
		case part == "table":
			part = Token(s.table.Table)
		case part == "op":
			part = c.Op.String()
		case part == "source":
			part = Token(c.Txn.Source())
		}
		subject = append(subject, part...)
	}
	return string(subject), nil
}
