package conf

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// guardAccount refuses a definition from outside the host that would send the account in
// defaults.source to a server which that block does not name.
func guardAccount(in *Instance, defaults, own map[string]any) error {
	var shared struct {
		Source sourceFile `koanf:"source"`
	}
	if err := unmarshal(&shared, map[string]any{"source": defaults["source"]}); err != nil {
		return err
	}
	inherited := shared.Source.Source
	if err := inherited.resolveFailover(); err != nil {
		return err
	}
	trusted := append(inherited.Standby, string(shared.Source.URL))
	for _, name := range slices.Sorted(maps.Keys(in.Sources)) {
		source, key, written := in.Sources[name], "source", own["source"]
		if members, ok := own["sources"].(map[string]any); ok {
			key, written = "sources."+name, members[name]
		}
		if block, _ := written.(map[string]any); block["password"] != nil || inherited.Password == "" {
			continue
		}
		for _, address := range append([]string{source.Address}, source.Standby...) {
			if !slices.Contains(trusted, address) {
				return fmt.Errorf("%s: the password in defaults.source goes only to the servers named there, and %s is not one; give this source its own password", key, address)
			}
		}
		if inherited.fillDefaults(); source.TLS != inherited.TLS {
			return errors.New(key + ".tls: the password in defaults.source goes only over the TLS set there; give this source its own password")
		}
	}
	return nil
}

const redacted = "***"

var (
	// secretKey passes over a column's name in a plugin's settings, such as shop.user.password.
	secretKey = regexp.MustCompile(`(?i)^[^.]*((password|secret|token|salt)[^.]*|key)$`)
	// urlPassword runs to the last @, as a source's URL is read.
	urlPassword = regexp.MustCompile(`(?s)(://[^:]*:).*@`)
)

// Redact returns an instance's definition without its comments, and with *** for each password and key.
func Redact(definition []byte) ([]byte, error) {
	root, err := parse("the definition", definition)
	if err != nil {
		return nil, err
	}
	walk(root, "", func(node *yaml.Node, key string) {
		node.HeadComment, node.LineComment, node.FootComment = "", "", ""
		node.Value = hide(key, node)
	})
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(root), encoder.Close())
	return []byte(text.String()), err
}

// refuseRedacted keeps what Redact wrote from being stored as a password or a mask's key.
func (r *reader) refuseRedacted(root *yaml.Node) (err error) {
	walk(root, "", func(node *yaml.Node, key string) {
		if node.Value == redacted && isSecret(key) || strings.Contains(node.Value, ":"+redacted+"@") {
			err = r.fail(node, "", errors.New("*** stands for a secret that was left out; write the real one"))
		}
	})
	return err
}

func isSecret(key string) bool { return secretKey.MatchString(withoutSeparators.Replace(key)) }

func hide(key string, node *yaml.Node) string {
	if node.Kind != yaml.ScalarNode || node.Value == "" || !isSecret(key) {
		return urlPassword.ReplaceAllString(node.Value, "${1}"+redacted+"@")
	}
	node.Tag = "!!str"
	return redacted
}

// walk visits each node with the key whose value it is. An alias gives its key to the value that it names.
func walk(node *yaml.Node, key string, visit func(node *yaml.Node, key string)) {
	visit(node, key)
	if node.Alias != nil {
		visit(node.Alias, key)
	}
	for i, child := range node.Content {
		key := ""
		if node.Kind == yaml.MappingNode && i%2 == 1 {
			key = node.Content[i-1].Value
		}
		walk(child, key, visit)
	}
}
