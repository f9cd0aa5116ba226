package conf

import (
	"regexp"
	"strings"
)

// secretInComment finds what follows a word that announces a secret, and the address of a webhook that is commented out.
var secretInComment = regexp.MustCompile(`(?i)((?:passw|pwd|secret|token|authorization)\w*\b|密码|密钥|(?:url|hook)\s*:\s*['"]?https?://)([\s:=]*)[^\s:=].*`)

// keyInComment finds a key of some length, and so leaves "primary key: id" alone.
var keyInComment = regexp.MustCompile(`(?i)((?:key|pass|salt)\s*[:=]\s*)[^\s\[]{6}.*`)

// shortestQuoted keeps a setting such as 1 or true from being hidden in every comment.
const shortestQuoted = 6

// hideInComments returns a function that puts *** for what may be a secret in one of a definition's comments.
func hideInComments(root *setting) func(comment string) string {
	var pairs []string
	root.each(func(s *setting) {
		before, after, _ := strings.Cut(s.shown, redacted)
		if secret := strings.TrimSuffix(strings.TrimPrefix(s.own().Value, before), after); (s.secret || s.kept != nil) && len(secret) >= shortestQuoted {
			pairs = append(pairs, secret, redacted)
		}
	})
	own := strings.NewReplacer(pairs...)
	return func(comment string) string {
		comment = urlPassword.ReplaceAllString(own.Replace(comment), "${1}"+redacted+"@")
		return keyInComment.ReplaceAllString(secretInComment.ReplaceAllString(comment, "${1}${2}"+redacted), "${1}"+redacted)
	}
}

// restoreComments returns a function that gives an edit's unchanged comments their hidden parts back.
// A part stays out if it would no longer be hidden, as a password that the edit has replaced.
func restoreComments(stored []byte, old, edited *setting) func(comment string) string {
	hide, hideNow, originals := hideInComments(old), hideInComments(edited), map[string][]string{}
	_, _ = rewrite(stored, old, (*setting).own, func(comment string) string { // it only collects
		comment = strings.TrimSpace(comment)
		originals[hide(comment)] = append(originals[hide(comment)], comment)
		return ""
	})
	return func(comment string) string {
		shown := strings.TrimSpace(comment)
		if same := originals[shown]; len(same) > 0 && hideNow(same[0]) == shown {
			originals[shown] = same[1:]
			return strings.Replace(comment, shown, same[0], 1)
		}
		return comment
	}
}
