package console_test

import (
	"net/http"
	"net/http/httputil"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

// Pages of one origin share the browser's storage.
func TestTwoConsolesOnOneSite(t *testing.T) {
	t.Parallel()
	chromium, site := findChromium(t), http.NewServeMux()
	for _, name := range []string{"east", "west"} {
		g, token := gateway.New(t, "definitions: nats"), "the-token-of-"+name
		g.Env = []string{"SLUICE_HTTP_TOKEN=" + token}
		g.StartReady()
		site.Handle("/"+name+"/", http.StripPrefix("/"+name, forward(func() *gateway.Gateway { return g }, func(r *httputil.ProxyRequest) {
			if sent := r.In.Header.Get("Authorization"); sent != "" && !strings.HasSuffix(sent, token) {
				t.Errorf("%s was sent %s", name, sent)
			}
			keepHost(r)
		})))
	}
	origin, b := listen(t, site), openBrowser(t, chromium)
	for _, name := range []string{"east", "west"} {
		b.load(origin + "/" + name + "/")
		b.fill("Token", "the-token-of-"+name)
		b.click("Stay signed in on this browser", "Sign in")
		b.expect(".sidebar", "Sign out")
	}
	b.click("Sign out")
	b.expect("h1", "Sign in")
	b.load(origin + "/east/")
	b.expect(".sidebar", "Sign out")
}
