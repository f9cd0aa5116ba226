package textfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRead(t *testing.T) {
	for name, c := range map[string]struct{ saved, want, problem string }{
		"empty":           {"", "", ""},
		"one byte":        {"a", "a", ""},
		"UTF-8":           {"a: 名\r\n", "a: 名\r\n", ""},
		"UTF-8 with mark": {"\xef\xbb\xbfa: 名", "a: 名", ""},
		"only a mark":     {"\xef\xbb\xbf", "", ""},
		"UTF-16LE":        {"\xff\xfea\x00\x0d\x54", "a名", ""},
		"UTF-16BE":        {"\xfe\xff\x00a\x54\x0d", "a名", ""},
		"UTF-16 cut":      {"\xff\xfea\x00\x0d", "a\ufffd", ""},
		"GBK":             {"a: 1\r\n\r\nb: \xc3\xfb\r\n", "", "file:3: this line is not UTF-8"},
		"at the limit":    {strings.Repeat("a", 1<<20), strings.Repeat("a", 1<<20), ""},
		"past the limit":  {strings.Repeat("a", 1<<20+1), "", "larger than the limit of 1 MiB"},
	} {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte(c.saved), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := Read(path, 1)
		if c.problem == "" && (err != nil || string(got) != c.want) || c.problem != "" && (err == nil || !strings.Contains(err.Error(), c.problem)) {
			t.Errorf("%s: got %.40q, %v", name, got, err)
		}
	}
}
