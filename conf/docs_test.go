package conf

import (
	"os"
	"reflect"
	"regexp"
	"testing"
)

func manual(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheManualNamesEveryKey(t *testing.T) {
	text := manual(t)
	for _, block := range []any{configFile{}, NATS{}, instanceFile{}, sourceFile{}, TLS{}, Tables{}, Plugin{}, Limits{}, Output{}, Partition{}, Stream{}, History{}} {
		for key := range fieldsOf(reflect.TypeOf(block)) {
			if !regexp.MustCompile("[`.]" + key + "[`.:]").MatchString(text) {
				t.Errorf("docs/configuration.md lacks the key %s of %T", key, block)
			}
		}
	}
}
