package plugin

import (
	"cmp"
	"errors"
	"reflect"
	"strings"
)

// Secrets lists the keys of the `with` block whose values Sluice must not show. Give it to Register, even if it is empty.
// Without it, every value counts as secret.
type Secrets []string

// check refuses a name that is not a key, since the key that was meant would be shown.
func (s Secrets) check(keys []string) error {
	for _, secret := range s {
		if !Lists(keys, secret) {
			return errors.New("plugin.Secrets lists " + secret + ", which is not a key of the settings")
		}
	}
	return nil
}

// keysOf lists the keys that encoding/json reads into a struct.
func keysOf(config reflect.Type) (keys []string) {
	if config.Kind() == reflect.Pointer {
		config = config.Elem()
	}
	if config.Kind() != reflect.Struct {
		return nil
	}
	for _, field := range reflect.VisibleFields(config) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.IsExported() && name != "-" && (!field.Anonymous || name != "") {
			keys = append(keys, cmp.Or(name, field.Name))
		}
	}
	return keys
}

func (g *guest) Settings(request []byte) []byte {
	r := g.begin(request)
	found, err := find(r.Str())
	if err != nil {
		return g.refuse(err)
	}
	g.reply.U32(len(found.keys))
	for _, key := range found.keys {
		g.reply.Str(key)
		g.reply.Bool(Lists(found.secrets, key))
	}
	return g.reply
}
