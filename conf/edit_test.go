package conf_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice-cdc/sluice/conf"
)

func TestAddTo(t *testing.T) {
	const cache, tidy = `{"sinks":{"cache":{"url":"redis://h:1"}}}`, `{"plugins":[{"use":"store:tidy"}]}`
	for _, c := range []struct{ definition, additions, want, problem string }{
		{"# why\nsource: a # here\n", cache, "# why\nsource: a # here\nsinks:\n  cache:\n    url: redis://h:1\n", ""},
		{"Sinks: {db: b}\n", cache, "Sinks: {db: b, cache: {url: 'redis://h:1'}}\n", ""},
		{"sinks:\npaused: true\n", cache, "sinks:\n  cache:\n    url: redis://h:1\npaused: true\n", ""},
		{"plugins:\n  - use: mask # first\n", tidy, "plugins:\n  - use: mask # first\n  - use: store:tidy\n", ""},
		{"plugins: {use: mask}\n", tidy, "plugins:\n  - {use: mask}\n  - use: store:tidy\n", ""},
		{"source: a\n", `{"sinks":{"007":{"target":"true"}}}`, "source: a\nsinks:\n  \"007\":\n    target: \"true\"\n", ""},
		{"sinks: {cache: {target: x}}\n", cache, "", "sinks.cache: the definition has this already"},
		{"plugins: &p [{use: mask}]\noutputs: [{plugins: *p}]\n", tidy, "", "plugins: the definition has this already"},
		{"paused: true\n", "paused: false", "", "paused: the definition has this already"},
		{"source: a\n", "source: {user: u}", "", "keys cannot be added"},
		{"source: a\n", "", "", "expected keys to add"},
	} {
		got, err := new(conf.Config).AddTo([]byte(c.definition), []byte(c.additions))
		if c.problem != "" {
			wantError(t, err, c.problem)
		} else if err != nil || string(got) != c.want {
			t.Errorf("%s with %s gives %v\n%s", c.definition, c.additions, err, got)
		}
	}
}

func TestAddToKeepsTheInheritedMask(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sluice.yaml")
	if err := os.WriteFile(path, []byte("defaults: {plugins: {use: mask}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	config, err := conf.Load(path, nil)
	if err == nil {
		_, err = config.AddTo([]byte("source: a"), []byte("plugins: [{use: 'store:tidy'}]"))
	}
	wantError(t, err, "would replace that of the defaults block")
}

func TestLineOf(t *testing.T) {
	const definition = `source: mysql://cdc@db
tables: {include: ['shop\.usr']}
plugins:
  - use: store:tidy
  - use: mask
    with:
      key: k
      colums: {}
      columns:
        shop.user.email: redact
        shop.user.emial: redact
        shop.user.name: hsah
  - use: columns
    with: {drop: [y]}
`
	for refusal, want := range map[string]int{
		`plugin mask: unknown key "colums"; did you mean "columns"?`:                                   8,
		`plugin mask: columns: shop.user.name: unknown method "hsah"; use redact`:                      12,
		`plugin mask: the rule shop.user.emial matches no column; the nearest name is shop.user.email`: 11,
		`tables.include: 'shop\.usr' matches no table`:                                                 2,
		`output cdc.shop: plugin columns on shop.t: the rule y matches no column`:                      14,
		`plugin tidy: it trapped`: 4,
		`nothing of it`:           0,
	} {
		if got := conf.LineOf([]byte(definition), refusal); got != want {
			t.Errorf("%s: line %d, want %d", refusal, got, want)
		}
	}
}
