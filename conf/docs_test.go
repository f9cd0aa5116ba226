package conf

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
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

func TestSamplesInTheManualLoad(t *testing.T) {
	t.Setenv("CDC_PASSWORD", "secret")
	samples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(manual(t), -1)
	if len(samples) == 0 {
		t.Fatal("found no samples")
	}
	for _, sample := range samples {
		path := filepath.Join(t.TempDir(), "sample.yaml")
		err := os.WriteFile(path, []byte(sample[1]), 0o600)
		if err != nil {
			t.Fatal(err)
		}
		if strings.HasPrefix(sample[1], "source") {
			_, err = new(Config).LoadInstance("sample", path)
		} else {
			_, err = Load(path, nil)
		}
		if err != nil {
			t.Errorf("%v in\n%s", err, sample[1])
		}
	}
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
