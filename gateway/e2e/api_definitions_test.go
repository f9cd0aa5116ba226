package e2e

import (
	"net/http"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

func (b *apiBench) editsTheDefinition() {
	shown := decodeReply[api.Definition](b.t, b.reader.ok("GET /instances/shop/definition", nil))
	elsewhere := api.DefinitionRequest{Text: strings.Replace(shown.Text, b.db.Addr, gateway.FreeAddress(b.t), 1)}
	b.full.refused("PUT /instances/shop/definition", elsewhere, http.StatusBadRequest, api.Invalid, "write the real one")
	b.full.ok("POST /instances/shop/check", elsewhere, `"ok":false`, "write the real one")
	b.full.ok("POST /instances/copy/check", api.DefinitionRequest{Text: shown.Text}, `"ok":false`, "write the real one")
	b.full.ok("POST /instances/shop/validate", api.DefinitionRequest{Text: "\n\n\n" + shown.Text + "strem: {}"}, `"line":7`, "did you mean")
	b.full.ok("POST /instances/copy/validate", api.DefinitionRequest{Text: "source: " + b.db.URL() + "\noutputs: {prefix: cdc}"}, "overlaps cdc.shop of shop")

	edit := api.DefinitionRequest{Text: shown.Text + "stream: {max_bytes: 1GiB}\n", Revision: &shown.Revision}
	b.full.ok("PUT /instances/shop/definition", edit, `"revisions":[1,2]`)
	b.full.refused("PUT /instances/shop/definition", edit, http.StatusConflict, api.Conflict)
	b.reader.ok("GET /instances/shop/definition?revision=1", nil, `"revision":1,`)
	b.full.ok("POST /instances/shop/pause", nil, `"paused":true`)
	b.reader.await("GET /instances/shop", `"name":"shop","state":"paused"`)
	// The pause has made revision 3, and that is no conflict.
	edit.Text, edit.Revision = "# Ask the shop's team.\n\n"+edit.Text+"# password: old-secret\n", new(uint64(2))
	b.full.ok("PUT /instances/shop/definition", edit, `"text":"# Ask the shop's team.\n\nsource: …# password: ***\n","paused":true`)
	b.full.ok("POST /instances/shop/definition/add", api.AddRequest{Text: "stream: {max_age: 3d}"}, `# Ask the shop's team.…stream: {max_bytes: 1GiB, max_age: 3d}`)
	b.full.refused("POST /instances/shop/definition/add", api.AddRequest{Text: "stream: {max_age: 4d}"}, http.StatusBadRequest, api.Invalid, "has this already")
	if text := b.reader.ok("GET /instances/shop/definition", nil, "max_age"); strings.Contains(text, "#") {
		b.t.Errorf("the read-only token sees comments: %s", text)
	}
	b.full.ok("POST /instances/shop/resume", nil, `"paused":false`)
	// It connects anew, and so with the password that was kept.
	b.reader.await("GET /instances/shop", `"name":"shop","state":"streaming"`, `"max_bytes":1073741824`)
	requirePrints(b.t, b.Gateway, "instance check shop", "instance shop is valid", "source of shop")
}
