package conf

import (
	"bytes"
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/sluice-cdc/sluice/internal/textfile"
)

// AddTo returns a definition whose lists and blocks have the further items and keys of another. It replaces nothing.
// Comments stay, but blank lines do not.
func (c *Config) AddTo(definition, additions []byte) ([]byte, error) {
	more, err := parse("the additions", additions)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(definition, &document); err != nil {
		return nil, err
	}
	if more.Kind != yaml.MappingNode || len(more.children) == 0 || len(document.Content) == 0 {
		return nil, errors.New("expected keys to add, such as sinks: {cache: 'redis://127.0.0.1:6379'}")
	}
	if err := addKeys(document.Content[0], more, c.defaults, ""); err != nil {
		return nil, err
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(&document), encoder.Close())
	return text.Bytes(), err
}

// addKeys merges only the top of a definition, so that two sinks of one name are not made one.
func addKeys(block *yaml.Node, more *setting, inherited map[string]any, parent string) error {
	for _, child := range more.children {
		name, added := child.key.Value, child.plain()
		var present *yaml.Node
		for pair := range slices.Chunk(block.Content, 2) {
			if _, same := match(pair[0].Value, []string{name}); same {
				present = pair[1]
			}
		}
		_, inheritsList := inherited[strings.ToLower(name)].([]any)
		switch key := join(parent, name); {
		case (present == nil || isNull(present)) && inheritsList:
			return keyError(key, "a list here would replace that of the defaults block; write the whole list into the definition first")
		case present == nil:
			block.Content = append(block.Content, scalarNode(name), added)
		case isNull(present):
			*present = *added
		case parent != "", present.Kind == yaml.AliasNode, present.Anchor != "", added.Kind == yaml.ScalarNode:
			return keyError(key, "the definition has this already; choose another name, or edit the definition")
		case added.Kind == yaml.MappingNode && present.Kind == yaml.MappingNode:
			if err := addKeys(present, child, nil, key); err != nil {
				return err
			}
		case added.Kind == yaml.SequenceNode && present.Kind == yaml.SequenceNode:
			present.Content = append(present.Content, added.Content...)
		case added.Kind == yaml.SequenceNode: // a lone item stands for a list of one
			added.Content = slices.Insert(added.Content, 0, new(*present))
			*present = *added
		default:
			return keyError(key, "keys cannot be added to %s; edit the definition", describe(present))
		}
	}
	return nil
}

// plain returns a setting as people write YAML, also if it came as JSON.
func (s *setting) plain() *yaml.Node {
	node := &yaml.Node{Kind: s.Kind, Tag: s.Tag, Value: s.Value}
	for _, child := range s.children {
		if child.key != nil {
			node.Content = append(node.Content, scalarNode(child.key.Value))
		}
		node.Content = append(node.Content, child.plain())
	}
	return node
}

// LineOf returns the line of the setting that a refusal speaks of, or 0. A plugin refuses in its own words, so this goes by what they quote.
func LineOf(definition []byte, refusal string) int {
	root, err := parse("", textfile.Decode(definition))
	if err != nil {
		return 0
	}
	refusal, _, _ = strings.Cut(refusal, "; ") // what follows is advice, which names other settings
	if prefix := refusedBy.FindString(refusal); prefix != "" {
		return cmp.Or(root.lineOf(refusal[len(prefix):]), root.lineOf(prefix))
	}
	return root.lineOf(refusal)
}

// refusedBy is the start of a plugin's refusal. Its name counts only if the rest names no setting.
var refusedBy = regexp.MustCompile(`^.*?plugin \S+(?: on \S+)?: `)

func (s *setting) lineOf(refusal string) (line int) {
	best := 0
	s.each(func(s *setting) {
		at, weight := s.Line, mention(refusal, strings.TrimPrefix(s.Value, "store:"))
		if s.key != nil {
			at, weight = s.key.Line, weight+mention(refusal, s.key.Value)
		}
		if weight > best {
			line, best = at, weight
		}
	})
	return line
}

// mention weighs how surely a text names a word: by the word's length, and more if it stands in quotes.
func mention(text, word string) (weight int) {
	const quotes, quotedWeight = `"'`, 100
	inWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '.' }
	for from := 0; word != ""; {
		at := strings.Index(text[from:], word)
		if at < 0 {
			break
		}
		before, _ := utf8.DecodeLastRuneInString(text[:from+at])
		from += at + len(word)
		if after, _ := utf8.DecodeRuneInString(text[from:]); before == after && strings.ContainsRune(quotes, after) {
			return quotedWeight + len(word)
		} else if !inWord(before) && !inWord(after) {
			weight = len(word)
		}
	}
	return weight
}
