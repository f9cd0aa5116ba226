package e2e

import (
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

func TestLongNumbersUnderWithKeepTheirDigits(t *testing.T) {
	const numbers = "{add: {a: 9007199254740993, b: 18446744073709551615, c: 123456789012345678901234567890, d: 0.12345678901234567890123}}"
	const published = `"a":9007199254740993,"b":18446744073709551615,"c":"123456789012345678901234567890","d":"0.12345678901234567890123"`
	b := newPluginBench(t)
	b.define("shop", "plugins: [{use: columns, with: "+numbers+"}]")
	b.begin()
	b.insert(1, 1, "''")
	gateway.Consume(t, b.js, "shop", "cdc.shop.shop.t", func(m gateway.Message) bool {
		if !strings.Contains(string(m.Data), published) {
			t.Errorf("got %s", m.Data)
		}
		return false
	})

	// A preview runs the chain as it was stored, beside the settings that it is given.
	previewed, _ := b.preview(1, "columns", "--with", strings.Replace(numbers, "}}", ", e: 1}}", 1))
	if strings.Count(previewed, published) != 4 {
		t.Errorf("the preview shows:\n%s", previewed)
	}
}
