package consumer

import (
	"bytes"
	"database/sql"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Row is a JSON object of columns, as the message holds it.
type Row []byte

// MarshalJSON returns the row unchanged, or null.
func (r Row) MarshalJSON() ([]byte, error) { return json.RawMessage(r).MarshalJSON() }

// UnmarshalJSON keeps a copy of data.
func (r *Row) UnmarshalJSON(data []byte) error {
	if *r = nil; string(data) != "null" {
		*r = bytes.Clone(data)
	}
	return nil
}

// Scan copies the row into the struct or map that dest points to. In a map[string]any, numbers are json.Number.
//
// A field takes the column in its `db` tag, or else that of its name, ignoring letter case and underscores.
// A field whose column the row lacks is left alone, so scanning an update over an older copy brings it up to date.
//
//	Column                     Field
//	numbers, DECIMAL           any number that it fits, string, or bool
//	text, TIME                 string, or an encoding.TextUnmarshaler
//	DATE, DATETIME, TIMESTAMP  string, or time.Time in UTC; a zero date is the zero time
//	binary, spatial            []byte
//	JSON, VECTOR               string, json.RawMessage, or a struct, map or slice to unmarshal into
//	NULL                       a pointer, slice, map or interface, or one of database/sql's Null types
//
// Any other sql.Scanner is given nil or a string. A row does not name its columns' types, so a []byte always decodes
// base64 and nothing else does: do not scan text into a []byte, or a binary column into a string.
func (r Row) Scan(dest any) error {
	target := reflect.ValueOf(dest)
	switch {
	case r == nil:
		return errors.New("scan: the change has no such row: only updates have both Before and After")
	case target.Kind() == reflect.Pointer && target.Elem().Kind() == reflect.Map:
		return unmarshal(r, dest)
	case target.Kind() != reflect.Pointer || target.Elem().Kind() != reflect.Struct:
		return fmt.Errorf("scan: %T is not a pointer to a struct or map", dest)
	}
	var columns map[string]json.RawMessage
	if err := json.Unmarshal(r, &columns); err != nil {
		return fmt.Errorf("scan: %w", err)
	}
	fields, taken := fieldsOf(target.Elem().Type()), map[string]string{}
	for column, value := range columns {
		field, found := fields.tagged[strings.ToLower(column)]
		if !found {
			if field, found = fields.named[looseName(column)]; !found {
				continue
			}
			if other, twice := taken[field.Name]; twice {
				return fmt.Errorf("scan: columns %s and %s both match field %s: give it a db tag", min(column, other), max(column, other), field.Name)
			}
			taken[field.Name] = column
		}
		into, err := target.Elem().FieldByIndexErr(field.Index)
		if err == nil {
			err = assign(into, value)
		}
		if err != nil {
			return fmt.Errorf("scan column %s into field %s: %w", column, field.Name, err)
		}
	}
	return nil
}

type structFields struct {
	tagged, named map[string]reflect.StructField
}

var knownStructs sync.Map

func fieldsOf(t reflect.Type) structFields {
	if known, found := knownStructs.Load(t); found {
		return known.(structFields)
	}
	fields := structFields{map[string]reflect.StructField{}, map[string]reflect.StructField{}}
	for _, field := range reflect.VisibleFields(t) {
		switch tag := field.Tag.Get("db"); {
		case !field.IsExported() || tag == "-":
		case tag != "":
			fields.tagged[strings.ToLower(tag)] = field
		case !field.Anonymous:
			fields.named[looseName(field.Name)] = field
		}
	}
	knownStructs.Store(t, fields)
	return fields
}

func looseName(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

func unmarshal(data []byte, dest any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(dest)
}

func assign(field reflect.Value, value json.RawMessage) error {
	field.SetZero()
	if string(value) == "null" {
		return assignNull(field)
	}
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		return assign(field.Elem(), value)
	}
	// The Null types would parse neither a time nor base64 from a string.
	if field.Type().PkgPath() == "database/sql" && strings.HasPrefix(field.Type().Name(), "Null") {
		field.FieldByName("Valid").SetBool(true)
		return assign(field.Field(0), value)
	}
	text, quoted := string(value), value[0] == '"'
	if quoted {
		if err := json.Unmarshal(value, &text); err != nil {
			return err
		}
	}
	switch dest := field.Addr().Interface().(type) {
	case *time.Time:
		return parseTime(dest, text)
	case *[]float32:
		return parseVector(dest, text, 32)
	case *[]float64:
		return parseVector(dest, text, 64)
	case *json.RawMessage:
		*dest = json.RawMessage(text)
		return nil
	case sql.Scanner:
		return dest.Scan(text)
	case encoding.TextUnmarshaler:
		return dest.UnmarshalText([]byte(text))
	}
	switch kind := field.Kind(); {
	case kind == reflect.String:
		field.SetString(text)
		return nil
	case text == "null" && (kind == reflect.Bool || field.CanInt() || field.CanUint() || field.CanFloat()):
		return fmt.Errorf("the value is text, which does not fit a %s", field.Type())
	case kind == reflect.Bool:
		var number float64
		err := json.Unmarshal([]byte(text), &number)
		field.SetBool(number != 0)
		return err
	case kind == reflect.Interface:
		return unmarshal(value, field.Addr().Interface())
	case kind == reflect.Slice && field.Type().Elem().Kind() == reflect.Uint8:
		return json.Unmarshal(value, field.Addr().Interface())
	}
	if !json.Valid([]byte(text)) {
		return fmt.Errorf("the value is text, which does not fit a %s", field.Type())
	}
	return unmarshal([]byte(text), field.Addr().Interface())
}

func assignNull(field reflect.Value) error {
	if scanner, ok := field.Addr().Interface().(sql.Scanner); ok {
		return scanner.Scan(nil)
	}
	switch field.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		return nil
	}
	return fmt.Errorf("the value is NULL: make the field a *%s", field.Type())
}

// parseVector also reads NaN and the infinities, which come as strings.
func parseVector[F float32 | float64](dest *[]F, text string, bits int) error {
	var elements []json.RawMessage
	if err := json.Unmarshal([]byte(text), &elements); err != nil || elements == nil {
		return err
	}
	*dest = make([]F, len(elements))
	for i, element := range elements {
		number, err := strconv.ParseFloat(strings.Trim(string(element), `"`), bits)
		if err != nil {
			return err
		}
		(*dest)[i] = F(number)
	}
	return nil
}

func parseTime(dest *time.Time, text string) (err error) {
	if strings.HasPrefix(text, "0000-00-00") {
		return nil
	}
	layout := time.DateTime
	if strings.HasSuffix(text, "Z") {
		layout = time.RFC3339
	} else if len(text) == len(time.DateOnly) {
		layout = time.DateOnly
	}
	*dest, err = time.Parse(layout, text)
	return err
}
