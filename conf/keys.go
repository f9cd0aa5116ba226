package conf

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// fieldsOf returns a struct's fields by key, with those of embedded structs.
func fieldsOf(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		if key := field.Tag.Get("koanf"); key != "" && key != "-" && !field.Anonymous {
			fields[key] = field
		}
	}
	return fields
}

// dottedKeys lists every setting of a struct and of the structs in it, as "nats.tls.ca".
func dottedKeys(t reflect.Type) []string {
	var keys []string
	for key, field := range fieldsOf(t) {
		inner := []string(nil)
		if field.Type.Kind() == reflect.Struct {
			inner = dottedKeys(field.Type)
		}
		if len(inner) == 0 {
			keys = append(keys, key)
		}
		for _, rest := range inner {
			keys = append(keys, key+"."+rest)
		}
	}
	slices.Sort(keys)
	return keys
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

// match finds the choice that word spells, whatever its letter case and separators.
func match(word string, choices []string) (string, bool) {
	for _, choice := range choices {
		if strings.EqualFold(withoutSeparators.Replace(strings.TrimSpace(word)), withoutSeparators.Replace(choice)) {
			return choice, true
		}
	}
	return "", false
}

// suggestKey says what an unknown key of t probably meant.
func suggestKey(key string, t reflect.Type) string {
	key = strings.ToLower(key)
	valid := slices.Sorted(maps.Keys(fieldsOf(t)))
	for _, dotted := range dottedKeys(t) {
		if block, _, _ := strings.Cut(dotted, "."); dotted == key || dotted == block+"."+key {
			return "did you mean " + dotted + "? Indent it under " + block + ":"
		}
	}
	gateway, instance := reflect.TypeFor[configFile](), reflect.TypeFor[instanceFile]()
	if _, ok := fieldsOf(instance)[key]; ok && t == gateway {
		return "it belongs in an instance's file, instances/NAME.yaml, which is read along with sluice.yaml"
	}
	if _, ok := fieldsOf(gateway)[key]; ok && t == instance {
		return "it belongs at the top level of sluice.yaml"
	}
	nearest := slices.MinFunc(valid, func(a, b string) int { return distance(key, a) - distance(key, b) })
	if distance(key, nearest) <= max(2, len(key)/2) {
		return `did you mean "` + nearest + `"?`
	}
	return "the keys here are " + strings.Join(valid, ", ")
}

// distance counts the single-byte edits that turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
