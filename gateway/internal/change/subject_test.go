package change

import (
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestTable(t *testing.T) {
	for table, want := range map[string]string{
		"book":       "book",
		"":           "%",
		"%":          "%25",
		"a.b*c>d e":  "a%2Eb%2Ac%3Ed%20e",
		"\r\n\t\x7f": "%0D%0A%09%7F",
		"订单\u3000表":  "订单%E3%80%80表",
		"\u0085\xff": "%C2%85%FF",
		"\ufffd$-":   "\ufffd$-",
	} {
		if got := TableSubject("cdc.x", "s.1", table); got != "cdc.x.s%2E1."+want {
			t.Errorf("table %q goes to %q, want the token %q", table, got, want)
		}
	}
}

func TestTokenIsOneValidTokenThatGivesTheNameBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringN(1, 64, -1).Draw(t, "name") + string(rapid.SliceOfN(rapid.Byte(), 0, 4).Draw(t, "tail"))
		token := SubjectToken(name)
		back, err := url.PathUnescape(token)
		if !ValidSubject(token) || strings.Contains(token, ".") || err != nil || back != name {
			t.Fatalf("%q became %q, which reads back as %q (%v)", name, token, back, err)
		}
	})
}

func TestValid(t *testing.T) {
	for _, suffix := range []string{"a", "orders.eu.7", "订单.%", strings.Repeat("a", MaxSubjectSuffix)} {
		if !ValidSubject(suffix) {
			t.Errorf("%q is refused", suffix)
		}
	}
	for _, suffix := range []string{"", ".", "a.", ".a", "a..b", "a.*", "a>", "a b", "a\r\nPUB", "a\x00", "\xff", strings.Repeat("a", MaxSubjectSuffix+1)} {
		if ValidSubject(suffix) {
			t.Errorf("%q is accepted", suffix)
		}
	}
}
