package conf_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-cdc/sluice/conf"
)

const withSecrets = "\ufeff# the old one was hunter0\r\n" + `
sources:
  east: &common {url: 'mysql://cdc@east', Password: 007, standby: [spare], tls: {mode: required}}
  west: {<<: *common, url: 'mysql://cdc@west'}
  south: mysql://cdc:hunter1@south
plugins:
  - {use: mask, with: {key: hunter2, columns: {a.b.c: hash}}}
  - {use: mask, with: {key: hunter3, columns: {a.b.d: hash}}}
  - {use: 'store:notify', with: {hook: 'https://chat.example/hunter4', api_keys: [hunter5], secrets: {a: hunter6}, retries: 3}}
outputs:
  - {format: canal-json, kafka: {brokers: ['k:9092'], user: u, password: hunter7}}
`

// editRedacted applies replacements to what Redact shows, and parses that with the secrets kept.
func editRedacted(t *testing.T, replacements ...string) (*conf.Instance, error) {
	t.Helper()
	shown, err := conf.Redact([]byte(withSecrets))
	if err != nil || strings.Contains(string(shown), "hunter") || strings.Contains(string(shown), "007") {
		t.Fatalf("%v in\n%s", err, shown)
	}
	edited := string(shown)
	for i := 0; i < len(replacements); i += 2 {
		if !strings.Contains(edited, replacements[i]) {
			t.Fatalf("there is no %s in\n%s", replacements[i], edited)
		}
		edited = strings.Replace(edited, replacements[i], replacements[i+1], 1)
	}
	kept, err := conf.KeepSecrets("shop", []byte(edited), []byte(withSecrets))
	if err != nil {
		return nil, err
	}
	return new(conf.Config).ParseInstance("shop", kept)
}

func TestAnEditKeepsTheSecrets(t *testing.T) {
	const firstMask = "  - {use: mask, with: {key: '***', columns: {a.b.c: hash}}}\n"
	for name, test := range map[string]struct {
		edit []string
		want func(*conf.Instance)
	}{
		"nothing":          {nil, func(*conf.Instance) {}},
		"a plugin's own":   {[]string{"a.b.c", "a.b.x"}, func(in *conf.Instance) { in.Plugins[0].With["columns"] = map[string]any{"a.b.x": "hash"} }},
		"a new secret":     {[]string{"key: '***'", "key: fresh"}, func(in *conf.Instance) { in.Plugins[0].With["key"] = "fresh" }},
		"a plugin removed": {[]string{firstMask, ""}, func(in *conf.Instance) { in.Plugins = in.Plugins[1:] }},
		"a plugin moved": {[]string{firstMask, "", "outputs:", firstMask + "outputs:"}, func(in *conf.Instance) {
			in.Plugins = append(in.Plugins[1:], in.Plugins[0])
		}},
		"a URL made a block": {[]string{"mysql://cdc:***@south", "{url: 'mysql://cdc:***@south'}"}, func(*conf.Instance) {}},
		"a key respelled":    {[]string{"Password", "pass_word"}, func(*conf.Instance) {}},
	} {
		want, err := new(conf.Config).ParseInstance("shop", []byte(withSecrets))
		if err != nil {
			t.Fatal(err)
		}
		test.want(want)
		if got, err := editRedacted(t, test.edit...); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAKeptSecretGoesNowhereNew(t *testing.T) {
	for _, edit := range [][]string{
		{"cdc@east", "cdc@other"},
		{"@south", "@south:3307"},
		{"[spare]", "[spare, other]"},
		{"mode: required", "mode: disabled"},
		{"mysql://cdc:***@south", "{url: 'mysql://cdc:***@south', Stand-By: other}"},
		{"mysql://cdc:***@south", "{url: 'mysql://cdc:***@south', <<: {standby: other}}"},
		{"k:9092", "other:9092"},
		{"user: u", "user: u, sasl: plain"},
		{"use: mask", "use: 'store:echo'"},
		{"Password: '***'", "Password: &p '***'", "retries: 3", "retries: *p"},
		{"a.b.c", "a.b.x", "  - {use: mask, with: {key: '***', columns: {a.b.d: hash}}}\n", ""},
	} {
		if _, err := editRedacted(t, edit...); err == nil || !strings.Contains(err.Error(), "write the real one") {
			t.Errorf("%q: %v", edit, err)
		}
	}
	_, err := conf.KeepSecrets("shop", []byte("paused: true\nsource: mysql://cdc:***@south"), nil)
	wantError(t, err, "shop:2: *** stands for a secret")
}

func TestRedactRefusesWhatAliasesBlowUp(t *testing.T) {
	text := "a: &a [x, x, x, x, x, x, x, x, x]\n"
	for name := 'b'; name < 'z'; name++ {
		text += string(name) + ": &" + string(name) + " [" + strings.Repeat("*"+string(name-1)+", ", 9) + "]\n"
	}
	for _, text := range []string{text, "a: &a {b: *a}"} {
		_, err := conf.Redact([]byte(text))
		wantError(t, err, "passes the limit")
	}
}
