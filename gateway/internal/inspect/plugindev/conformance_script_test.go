package plugindev

import (
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin/script"
)

func TestScriptConformance(t *testing.T) {
	module, _, err := script.Read(root + "sdk/conformance/ts/ts.ts")
	if err != nil {
		t.Fatal(err)
	}
	out := new(strings.Builder)
	suite, err := newSuite("plugin.ts", module, root+"sdk/conformance/testdata", out)
	if err != nil {
		t.Fatal(err)
	}
	defer suite.Close()
	if _, err := suite.Test(t.Context()); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wantIn(t, out.String(), `level=WARN msg="ts.ts:`, `: a line for the log"`)
	public := suite.host.PublicKeys(t.Context(), plugin.Spec{Wasm: module})
	if got := strings.Join(public, " "); got != "optional reveal withhold numbers nested tables subject hide" {
		t.Errorf("its public keys are %q", got)
	}
}
