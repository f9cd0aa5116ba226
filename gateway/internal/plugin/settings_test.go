package plugin

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/wasm"
)

func TestStockPluginsDeclareTheirSecrets(t *testing.T) {
	load(t, Env{}, stockSpecs("route {subject: a}")...) // keeps the module compiled
	for _, name := range compiledNames {
		keys := host.PublicKeys(t.Context(), Spec{Plugin: conf.Plugin{Use: name}})
		want := map[string]string{"mask": "columns", "merge": "unique_keys"}[name]
		if len(keys) == 0 || containsName(keys, "key") || want != "" && !containsName(keys, want) {
			t.Errorf("%s shows %q", name, keys)
		}
	}
}

func TestOnlyASoundDeclarationMakesKeysPublic(t *testing.T) {
	sound := wasm.Declare("column", "key")
	for name, test := range map[string]struct {
		reply string
		want  []string
	}{
		"sound":           {sound, []string{"column"}},
		"no export":       {"", nil},
		"an error":        {"\x01no", nil},
		"cut short":       {sound[:len(sound)-1], nil},
		"bytes left over": {sound + "\x00", nil},
		"both":            {wasm.Declare("key", "KEY"), nil},
		"too long":        {wasm.Declare(strings.Repeat("a", maxSettingsReply), "key"), nil},
	} {
		if got := host.PublicKeys(t.Context(), assembly{Settings: test.reply}.spec("halt")); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %.20q, want %q", name, got, test.want)
		}
	}
}

func TestAPluginIsAskedForItsSettingsOnce(t *testing.T) {
	spec := assembly{Settings: wasm.Declare("once", "key")}.spec("halt")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	host.PublicKeys(ended, spec)
	if keys := host.PublicKeys(t.Context(), spec); len(keys) != 1 {
		t.Fatalf("after a cancelled request it has %q", keys)
	}
	if keys := host.PublicKeys(ended, spec); len(keys) != 1 {
		t.Errorf("with no time to compile it has %q", keys)
	}
}
