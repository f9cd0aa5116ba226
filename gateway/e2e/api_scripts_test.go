package e2e

import (
	"net/http"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
)

func (b *apiBench) takesAScriptAsText() {
	const text = "export default (c: Change) => c.drop();\n"
	b.Write("drop.ts", text)
	digest := decodeReply[struct{ Current string }](b.t, mustRun(b.t, b.Gateway, "plugin", "push", "drop.ts", "--json")).Current
	b.full.ok("PUT /plugins/drop/candidate", strings.NewReader("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), `"candidate":{"sha256":"`+digest)
	b.full.ok("PUT /plugins/again?file=drop.ts", strings.NewReader(text), `"current":"`+digest)
	b.full.refused("PUT /plugins/again?replaces=none", strings.NewReader(text), http.StatusConflict, api.Conflict, "someone else")
	b.full.ok("PUT /plugins/again?file=drop.ts&replaces="+digest, strings.NewReader(text))
	b.full.ok("GET /plugins/again/script", nil, `{"sha256":"`+digest+`","file":"drop.ts","text":"export default (c: Change) => c.drop();\n"}`)
	b.full.refused("GET /plugins/again/script?sha256=00", nil, http.StatusNotFound, api.NotFound, "no version")

	for _, c := range []struct{ query, body, want string }{
		{"", "\nexport default (;", "drop.ts:2:"},
		{"?file=plain.js", text, "plain.js:1:"},
		{"", "\n// \xff", "drop.ts:2: this line is not UTF-8"},
		{"", "import tag from './tag';\nexport default () => tag;", "drop.ts:1:…no folder to import from"},
		{"", "", "empty"},
		{"?file=drop.wasm", text, "WebAssembly"},
	} {
		b.full.refused("PUT /plugins/drop"+c.query, strings.NewReader(c.body), http.StatusBadRequest, api.Invalid, c.want)
	}
	b.full.with("Content-Type", "application/wasm").refused("PUT /plugins/drop", strings.NewReader(text), http.StatusBadRequest, api.Invalid, "WebAssembly")
}
