package conf_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-cdc/sluice/conf"
)

const annotated = `# The shop, 商店. Ask the data team first.
---
source: &east   # primary
  url: "mysql://cdc@east"
  user: 名字 # was root
  password: 'hunter''1'   # since May
  # password: hunter2
  # url: mysql://cdc:hunter3@old

plugins:
  # GDPR
  - use: mask
    with:
      key: hunter4-4   # hunter4-4 is also in the vault
      columns: { 'a.b.#c': hash,   # not partial
                 a.b.d: redact }

  - use: store:tidy
    with:
      column: |  # inline
        # no comment
        fetch('https://u:hunter5@shop')

          indented
      retries: !!str 3
  # - {use: mask, with: {key: hunter6}}
  # primary key: id, then name

# outputs: [{webhook: {url: 'https://chat.example/hunter7'}}]
`

func TestADefinitionKeepsItsLayoutThroughAnEdit(t *testing.T) {
	for name, stored := range map[string]string{"LF": annotated, "CRLF": strings.ReplaceAll(strings.Replace(annotated, "u:hunter5@", "", 1), "\n", "\r\n")} {
		shown, err := conf.RedactForEdit([]byte(stored), isPublic)
		if err != nil || strings.Contains(string(shown), "hunter") {
			t.Fatalf("%s: %v in\n%s", name, err, shown)
		}
		shownLines := strings.Split(string(shown), "\n")
		for i, line := range strings.Split(stored, "\n") {
			if !strings.Contains(line, "hunter") && shownLines[i] != line {
				t.Errorf("%s: line %d is %q, not %q", name, i+1, shownLines[i], line)
			}
		}
		edit := strings.NewReplacer("# GDPR", "# privacy", "a.b.d", "a.b.e").Replace
		kept, err := conf.KeepSecrets("shop", []byte(edit(string(shown))), []byte(stored), isPublic)
		if diff := cmp.Diff(edit(stored), string(kept)); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", name, err, diff)
		}
	}
}

func TestAReaderSeesNoComments(t *testing.T) {
	shown, err := conf.Redact([]byte(annotated), isPublic)
	if text := string(shown); err != nil || strings.Count(text, "#") != 2 || !strings.Contains(text, "a.b.#c") || !strings.Contains(text, "# no comment") {
		t.Errorf("got %v\n%s", err, shown)
	}
}

func TestASecretIsHiddenAndKeptHoweverItIsWritten(t *testing.T) {
	for _, written := range []string{
		"hunter", `"hun\x74er \"2\""`, "'hunter,\n    2'", "hunter\n    two", "|\n    hunter\n    # two\n", ">-  # why\n    hunter\n\n    two", "&p hunter",
		"!!str &p # why\n    007", "\n    hunter?[2]", "\"\u2028hunter\"", "hunter\u00a02",
	} {
		stored := []byte("\ufeffsource:\n  url: mysql://cdc@east # 名\u2028  password: " + written + "\npaused: true\n")
		shown, err := conf.RedactForEdit(stored, isPublic)
		if err != nil || strings.Contains(string(shown), "hun") || strings.Contains(string(shown), "007") {
			t.Fatalf("%q gives %v\n%s", written, err, shown)
		}
		want, err := new(conf.Config).ParseInstance("shop", stored)
		if err != nil {
			t.Fatal(err)
		}
		for _, edit := range []string{string(shown), "{source: {url: 'mysql://cdc@east', password: '***'}, paused: true}"} {
			kept, err := conf.KeepSecrets("shop", []byte(edit), stored, isPublic)
			if err != nil {
				t.Fatalf("%q: %v", written, err)
			}
			if got, err := new(conf.Config).ParseInstance("shop", kept); err != nil || !cmp.Equal(got, want) {
				t.Errorf("%q became %v\n%s", written, err, kept)
			}
		}
	}
}

func TestAnAliasCarriesNoSecretElsewhere(t *testing.T) {
	const stored = "sources:\n  a: {url: 'mysql://u@a', password: hunter1}\n  b: {url: 'mysql://u@b', password: hunter2}\n"
	for _, edit := range []string{
		"sources:\n  a: {url: 'mysql://u@a', password: &p '***'}\n  b: {url: 'mysql://u@b', password: *p}\n",
		"sources:\n  a: {url: 'mysql://u@a', password: &p '***'}\nplugins: [{use: mask, with: {*p : 1}}]\n",
	} {
		_, err := conf.KeepSecrets("shop", []byte(edit), []byte(stored), isPublic)
		wantError(t, err, "without an alias")
	}
	shown, err := conf.Redact([]byte("source: {<<: {password: hunter1}, password: hunter2}"), isPublic)
	if err != nil || strings.Contains(string(shown), "hunter") {
		t.Errorf("got %s, %v", shown, err)
	}
}

func TestACommentDoesNotGiveAwayAReplacedPassword(t *testing.T) {
	const stored = "source:\n  url: mysql://cdc@east\n  password: >- # hunter1 is in the vault\n    hunter1\n"
	shown, err := conf.RedactForEdit([]byte(stored), isPublic)
	if err != nil {
		t.Fatal(err)
	}
	kept, err := conf.KeepSecrets("shop", []byte(strings.Replace(string(shown), "'***'", "fresh-one", 1)), []byte(stored), isPublic)
	if err != nil || !strings.HasSuffix(string(kept), "password: fresh-one # *** is in the vault\n") {
		t.Errorf("got %v\n%s", err, kept)
	}
}

func TestStarsDoNotStandForAnEmptySetting(t *testing.T) {
	_, err := conf.KeepSecrets("shop", []byte("plugins: [{use: mask, with: {key: '***'}}]"), []byte("plugins: [{use: mask, with: {key: }}]"), isPublic)
	wantError(t, err, "write the real one")
}
