package conf

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	redacted = "***"
	// maxTwins is the longest list in which secrets are kept, since each item is compared with every other.
	maxTwins = 100
)

var (
	// secretKey passes over a column's name in a plugin's settings, such as shop.user.password.
	secretKey = regexp.MustCompile(`(?i)^[^.]*((password|passwd|passphrase|secret|token|salt|credential|webhook)[^.]*|keys?)\s*$`)
	// urlPassword runs to the last @, as a source's URL is read.
	urlPassword = regexp.MustCompile(`(?s)(://[^:]*:).*@`)
	// webURL is hidden whole, since its path may be the secret.
	webURL = regexp.MustCompile(`(?i)^\s*https?://`)

	// destinations are the keys that say where the secrets beside them are sent.
	destinations = []string{"use", "url", "standby", "tls", "allow_cleartext_password", "brokers", "use_tls", "sasl"}
)

// Redact returns an instance's definition without its comments, and with *** for each password and key.
func Redact(definition []byte) ([]byte, error) {
	root, err := (&reader{name: "the definition"}).settings(definition)
	if err != nil {
		return nil, err
	}
	return root.encode(func(s *setting) string { return s.shown })
}

// HoldsSecret reports whether Redact would hide any of a plugin's settings.
func HoldsSecret(with map[string]any) bool {
	var node yaml.Node
	if node.Encode(with) != nil {
		return true
	}
	root, err := (&reader{}).expandSettings(&node)
	return err != nil || root.find(func(s *setting) bool { return s.secret }) != nil
}

// KeepSecrets returns an edit of what Redact made of a stored definition, with the secrets back in their places.
// It refuses an edit that would send one of them to another server or plugin.
func KeepSecrets(name string, edited, stored []byte) ([]byte, error) {
	r := &reader{name: name}
	root, err := r.settings(edited)
	if err != nil || root.find((*setting).hasStars) == nil {
		return edited, err
	}
	old, err := (&reader{name: name}).settings(stored)
	if err != nil {
		return nil, err
	}
	root.keep(old)
	if lost := root.find((*setting).leftOut); lost != nil {
		return nil, r.fail(lost.Node, "", errors.New("*** stands for a secret that was left out, and is kept only for the same server or plugin; write the real one"))
	}
	return root.encode(func(s *setting) string { return s.Value })
}

// refuseRedacted keeps what Redact wrote from being stored as a password or a mask's key.
func (r *reader) refuseRedacted(node *yaml.Node) error {
	root, err := (&reader{name: r.name}).expandSettings(node)
	if err != nil {
		return err
	}
	if lost := root.find((*setting).leftOut); lost != nil {
		return r.fail(lost.Node, "", errors.New("*** stands for a secret that was left out; write the real one"))
	}
	return nil
}

func (s *setting) hasStars() bool { return strings.Contains(s.Value, redacted) }

func (s *setting) leftOut() bool { return s.secret && s.Value == s.shown }

// hide decides what is shown of a value. named says that its key names a secret.
func (s *setting) hide(named bool) {
	s.secret = s.Kind == yaml.ScalarNode && s.Value != "" && !isNull(s.Node)
	switch {
	case s.secret && named:
		s.shown = redacted
	case webURL.MatchString(s.Value):
		s.shown = "https://" + redacted
	default:
		s.secret, s.shown = urlPassword.MatchString(s.Value), urlPassword.ReplaceAllString(s.Value, "${1}"+redacted+"@")
	}
}

// keep takes the secrets that s leaves out from its stored form.
func (s *setting) keep(old *setting) {
	same := func(key string) bool { return s.get(key).outline() == old.get(key).outline() }
	switch {
	case old == nil:
	case s.Kind == yaml.ScalarNode && old.Kind == yaml.ScalarNode:
		if old.secret && s.Value == old.shown {
			s.Node = old.Node
		}
	case s.Kind == yaml.SequenceNode && old.Kind == yaml.SequenceNode:
		for _, item := range s.children {
			if item.find((*setting).hasStars) != nil {
				item.keep(item.twin(s.children, old.children))
			}
		}
	case s.Kind == yaml.SequenceNode && old.Kind == yaml.MappingNode: // a lone item has become a list
		s.keep(&setting{Node: &yaml.Node{Kind: yaml.SequenceNode}, children: []*setting{old}})
	case s.Kind != yaml.MappingNode:
	case old.Kind == yaml.ScalarNode && urlPassword.MatchString(old.Value): // a source's URL has become a block
		url := *old
		url.key = scalarNode("url")
		s.keep(&setting{Node: &yaml.Node{Kind: yaml.MappingNode}, children: []*setting{&url}})
	case !slices.ContainsFunc(destinations, func(key string) bool { return !same(key) }):
		for _, child := range s.children {
			if child.find((*setting).hasStars) != nil {
				child.keep(old.get(child.key.Value))
			}
		}
	}
}

// twin finds a list's item in the stored list, or returns nil if there is a doubt which it is.
func (s *setting) twin(items, stored []*setting) *setting {
	identity := func(item *setting) string { return item.get("use").outline() + item.get("prefix").outline() }
	other := func(item *setting) bool { return identity(item) != identity(s) }
	if max(len(items), len(stored)) > maxTwins {
		return nil
	}
	items, stored = slices.DeleteFunc(slices.Clone(items), other), slices.DeleteFunc(slices.Clone(stored), other)
	outline := s.outline()
	unchanged := slices.DeleteFunc(slices.Clone(stored), func(item *setting) bool { return item.outline() != outline })
	switch {
	case len(unchanged) == 1:
		return unchanged[0]
	case len(items) == len(stored):
		return stored[slices.Index(items, s)]
	}
	return nil
}
