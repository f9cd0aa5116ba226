package conf

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sluice-cdc/sluice/internal/textfile"
)

// maxComparedItems is the longest edited list in which secrets are kept, since each item is compared with every other.
const maxComparedItems = 100

// KeepSecrets returns an edit of what RedactForEdit made of a stored definition, with the secrets back in their places.
// It refuses an edit that would send one of them to another server or plugin, or store *** as a secret.
func KeepSecrets(name string, edited, stored []byte, isPublic IsPublic) ([]byte, error) {
	edited, stored = textfile.Decode(edited), textfile.Decode(stored)
	root, err := findSecrets(name, edited, isPublic)
	if err != nil || !bytes.Contains(edited, []byte(redacted)) && !root.hasStars() {
		return edited, err
	}
	old, err := findSecrets(name, stored, isPublic)
	if err != nil {
		return nil, err
	}
	root.keep(old)
	// A key that was hidden for one plugin may be public in the plugin that replaces it.
	hiddenKeys := map[string]bool{}
	old.each(func(s *setting) { hiddenKeys[s.withKey] = hiddenKeys[s.withKey] || s.secret && s.withKey != "" })
	lost := root.find(func(s *setting) bool {
		return s.kept == nil && (s.secret && s.Value == s.shown || hiddenKeys[s.withKey] && s.Value == redacted)
	})
	if lost != nil {
		return nil, &Error{File: name, Line: lost.Line, Reason: errors.New("*** stands for a secret that was left out, and is kept only for the same server or plugin; write the real one. If it is a plain setting, have its plugin declare that")}
	}
	whole, err := rewrite(edited, root, (*setting).own, restoreComments(stored, old, root))
	if err != nil {
		return nil, &Error{File: name, Reason: err}
	}
	return whole, nil
}

func (s *setting) hasStars() bool {
	return s.find(func(s *setting) bool { return strings.Contains(s.Value, redacted) }) != nil
}

// destination is equal for two blocks whose secrets go to the same place.
func (s *setting) destination(keys []string) (text string) {
	for _, key := range keys {
		text += key + s.get(key).outline()
	}
	return text
}

// replacesHiddenDestination finds what destination cannot: an address that is itself secret, as a webhook's is, always shows the same.
func (s *setting) replacesHiddenDestination(old *setting) bool {
	return slices.ContainsFunc(s.destinationKeys, func(key string) bool {
		address := s.get(key)
		return address != nil && address.shown == redacted && address.Value != redacted && address.Value != old.text(key)
	})
}

// keep takes the secrets that s leaves out from its stored form.
func (s *setting) keep(old *setting) {
	switch {
	case old == nil:
	case s.Kind == yaml.ScalarNode && old.Kind == yaml.ScalarNode:
		// A plugin may have been replaced since the definition was shown, so any of its values may have been hidden.
		if old.secret && s.Value == old.shown || old.withKey != "" && old.Value != "" && s.Value == redacted {
			s.kept = old.Node
		}
	case s.Kind == yaml.SequenceNode && old.Kind == yaml.SequenceNode:
		unchanged := s.outline() == old.outline()
		for i, item := range s.children {
			if unchanged {
				item.keep(old.children[i])
			} else if item.hasStars() {
				item.keep(item.storedItem(s.children, old.children))
			}
		}
	case s.Kind == yaml.SequenceNode && old.Kind == yaml.MappingNode: // a lone item has become a list
		s.keep(&setting{Node: &yaml.Node{Kind: yaml.SequenceNode}, children: []*setting{old}})
	case s.Kind != yaml.MappingNode:
	case old.Kind == yaml.ScalarNode: // a URL has become a block
		s.keep(old.urlBlock())
	case s.destination(s.destinationKeys) == old.destination(s.destinationKeys) && !s.replacesHiddenDestination(old):
		for _, child := range s.children {
			if child.hasStars() {
				child.keep(old.get(child.key.Value))
			}
		}
	}
}

// storedItem finds a list's item in the stored list, or returns nil if there is a doubt which it is.
func (s *setting) storedItem(items, stored []*setting) *setting {
	if max(len(items), len(stored)) > maxComparedItems {
		return nil
	}
	own := s.destination(s.destinationKeys)
	other := func(item *setting) bool { return item.destination(s.destinationKeys) != own }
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
