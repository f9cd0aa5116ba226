package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/wasm"
)

func requireExit(t *testing.T, g *gateway.Gateway, status int, command string) string {
	t.Helper()
	output, err := g.Run(strings.Fields(command)...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != status {
		t.Fatalf("sluice %s: %v, want exit status %d\n%s", command, err, status, output)
	}
	return output
}

func (b *apiBench) guardsEveryRoute() {
	changes := strings.Count(b.Log(), "a change through the API")
	b.contract.each(func(request string, needsFullToken bool) {
		for _, header := range []string{"", "Bearer", "Bearer " + fullTestToken[1:], "Basic " + fullTestToken, fullTestToken} {
			b.full.with("Authorization", header).refused(request, nil, http.StatusUnauthorized, api.Unauthorized)
		}
		if needsFullToken {
			b.reader.refused(request, nil, http.StatusForbidden, api.ReadOnly)
		}
		for _, header := range [][2]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://other.example"}} {
			b.full.with(header[0], header[1]).refused(request, nil, http.StatusForbidden, api.CrossSite)
		}
	})
	if strings.Count(b.Log(), "a change through the API") != changes {
		b.t.Error("a request got past the guards")
	}
	b.full.with("Origin", "http://"+b.HTTP).with("Authorization", "bearer  "+fullTestToken).ok("GET /me", nil)
	b.full.with("Authorization", "").refused("GET /nothing", nil, http.StatusUnauthorized, api.Unauthorized)
	b.full.refused("GET /nothing", nil, http.StatusNotFound, api.NotFound)
	b.full.refused("GET /instances/shop/pause", nil, http.StatusMethodNotAllowed, api.WrongMethod, "takes POST")
	b.full.refused("GET /instances/*/snapshots", nil, http.StatusBadRequest, api.Invalid, "not a valid name")
	for _, open := range []string{"/healthz", "/readyz", "/metrics"} {
		if status, _ := b.Get(open); status != http.StatusOK {
			b.t.Errorf("%s gave %d without a token", open, status)
		}
	}
	b.readsNothingOfTheHost()
	b.keepsItsLimits()
}

func (b *apiBench) readsNothingOfTheHost() {
	source := "source: " + b.db.URL() + "\n"
	b.Write("local.wasm", b.stamps[1])
	b.Write("local", b.stamps[1])
	for text, want := range map[string]string{
		"source: 'mysql://${SLUICE_HTTP_TOKEN}@" + b.db.Addr + "'":          "cannot read",
		"source: {url: 'mysql://u@" + b.db.Addr + "', password_file: read}": "cannot name a file",
		"source: {url: '" + b.db.URL() + "', tls: {ca: read}}":              "cannot name a file",
		"source: {url: '" + b.db.URL() + "', schema_file: read}":            "cannot name a file",
		"source: file://" + b.Dir:                                           "cannot name a file",
		source + "plugins: [{use: local.wasm}]":                             "cannot name a file",
		source + "plugins: [{use: local}]":                                  "no stock plugin",
		source + "plugins: [{use: mask, with: {key: '${HOME}'}}]":           "cannot read",
	} {
		request := api.DefinitionRequest{Text: text}
		b.full.refused("PUT /instances/other/definition", request, http.StatusBadRequest, api.Invalid, want)
		b.full.ok("POST /instances/other/validate", request, `"ok":false`, want)
		b.full.ok("POST /instances/other/check", request, `"ok":false`, want)
	}
	for _, use := range []string{"local", "local.wasm", filepath.Join(b.Dir, "local.wasm"), "store:../local"} {
		b.full.refused("POST /instances/shop/preview", api.PreviewRequest{Use: use}, http.StatusBadRequest, api.Invalid, "stock plugin or store:NAME")
	}
}

func (b *apiBench) keepsItsLimits() {
	// The gateway refuses these by their length, before the client sends them.
	asking := b.full.with("Expect", "100-continue")
	asking.refused("POST /instances/shop/validate", strings.Repeat(" ", 2<<20+1), http.StatusRequestEntityTooLarge, api.TooLarge, "2.0 MiB")
	asking.refused("PUT /plugins/large", strings.Repeat(" ", 64<<20+1), http.StatusRequestEntityTooLarge, api.TooLarge, "64 MiB")
	unsized := io.MultiReader(strings.NewReader(strings.Repeat(" ", 2<<20+1)))
	b.full.refused("POST /instances/shop/validate", unsized, http.StatusRequestEntityTooLarge, api.TooLarge)
	b.full.ok("POST /instances/shop/validate", api.DefinitionRequest{Text: strings.Repeat("#", 1<<20+1)}, "limit of 1 MiB")
	b.full.refused("POST /instances/shop/validate", strings.Repeat("[", 1<<20), http.StatusBadRequest, api.Invalid)
	b.full.refused("GET /logs?limit=1001", nil, http.StatusBadRequest, api.Invalid, "from 1 to 1000")

	const tail, tailsAtOnce = "GET /instances/shop/tail", 32
	var open []*http.Response
	fill := func() bool {
		response, _ := b.reader.open(tail, nil) //nolint:bodyclose // release does
		if response.StatusCode == http.StatusOK {
			open = append(open, response)
		} else {
			_ = response.Body.Close()
		}
		return len(open) == tailsAtOnce
	}
	for range 2 { // those that were left make room
		gateway.Eventually(b.t, "all the tails", fill)
		b.reader.refused(tail, nil, http.StatusTooManyRequests, api.Busy)
		for _, response := range open {
			_ = response.Body.Close()
		}
		open = nil
	}
	gateway.Eventually(b.t, "room for a tail", func() bool { fill(); return len(open) > 0 })
	_ = open[0].Body.Close()
}

func TestAPIOverTLSWithItsOwnTokensAndFiles(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	requireNoError(t, err)
	shared := "nats: {url: 'nats://" + sharedNATS(t) + "'}"
	g, owner := gateway.New(t, shared), gateway.New(t, shared)
	requirePatterns(t, requireExit(t, g, 3, "status"), "no gateway has run there")
	g.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	g.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	withTLS := []string{"SLUICE_HTTP_TLS_CERT=cert.pem", "SLUICE_HTTP_TLS_KEY=key.pem"}
	for want, env := range map[string][]string{
		"16 to 512":     {"SLUICE_HTTP_TOKEN=short"},
		"the same as":   {"SLUICE_HTTP_TOKEN=" + fullTestToken, "SLUICE_HTTP_READ_TOKEN=" + fullTestToken},
		"no such file":  {"SLUICE_HTTP_TOKEN_FILE=missing"},
		"matching pair": {withTLS[0], "SLUICE_HTTP_TLS_KEY=cert.pem"},
	} {
		g.Env = env
		requirePatterns(t, requireExit(t, g, 1, "run"), want)
	}

	// Only the other gateway has the files, and nothing listens at their source.
	source := "source: mysql://cdc:file-secret@" + gateway.FreeAddress(t)
	owner.Write("open.wasm", string(wasm.Module{Settings: wasm.Declare("token", "word")}.Bytes()))
	owner.Instance("shop", source+" # was old-secret", "plugins: [{use: ../open.wasm, with: {token: shown, word: open-secret}}]")
	owner.Instance("mistyped", source, "passwrod: typo-secret")
	owner.Start()
	g.Env = append(withTLS, "SLUICE_HTTP_LISTEN=127.0.0.1:0")
	g.Start()
	g.WaitLog("listening")
	readData := func(name string) string {
		path := filepath.Join(g.Dir, "data", name)
		stat, err := os.Stat(path)
		if err != nil || stat.Mode().Perm() != 0o600 {
			t.Fatalf("%s: %v, %v", name, stat, err)
		}
		text, _ := os.ReadFile(path)
		return strings.TrimSpace(string(text))
	}
	token, address := readData("api-token"), readData("api-address")
	requirePrints(t, g, "token", token)
	requirePrints(t, g, "token --read-only", readData("api-read-token"))

	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	full := newAPIContract(t).caller(t, g, token)
	full.url, full.client.Transport = address, &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
	full.await("GET /instances", `"name":"mistyped","state":"halted"`, `"name":"shop","state":"retrying"`, `"defined_in":"file","file":"`+owner.Dir)
	full.ok("GET /instances/shop/definition", nil, "source: mysql://cdc:***@", "token: shown")
	full.refused("GET /instances/mistyped/definition", nil, http.StatusUnprocessableEntity, api.Refused, "unknown key")
	full.refused("GET /instances/mistyped/snapshots", nil, http.StatusServiceUnavailable, api.Unavailable, "mistyped is halted")
	full.ok("POST /instances/shop/check", nil, `"ok":false`, `"part":"source of shop","level":"error"`)
	for _, request := range []string{"POST /instances/shop/pause", "DELETE /instances/shop", "PUT /instances/shop/definition"} {
		full.refused(request, nil, http.StatusConflict, api.DefinedInFiles, "definitions: nats")
	}
	next, _ := full.stream("GET /instances/shop/tail", nil)
	requirePatterns(t, next("ready"), "ready")

	requirePatterns(t, requireExit(t, g, 5, "status"), "shop  retrying", "needs attention: mistyped, shop")
	requirePatterns(t, requireExit(t, g, 2, "cursor show"), "give --instance one of: mistyped, shop")
	requirePatterns(t, requireExit(t, g, 1, "status shoop"), "name one of: mistyped, shop")
	requirePatterns(t, requireExit(t, g, 4, "handover -i shop --token-file data/api-read-token"), "read-only")
	requirePrints(t, g, "__complete cursor show --instance s", "mistyped\nshop\n")
	g.Env = nil
	requirePatterns(t, requireExit(t, g, 3, "instance list --api "+address), "not trusted")
	requirePatterns(t, requireExit(t, g, 3, "instance list --api "+strings.Replace(address, "https", "http", 1)), "http or https")
	requirePatterns(t, requireExit(t, g, 4, "instance list --api http://"+owner.HTTP), "has another token")
	g.Env = []string{"SLUICE_HTTP_TLS_CA=cert.pem"}
	requirePrints(t, g, "instance list --api "+address, "shop.yaml")

	g.Stop()
	requirePatterns(t, requireExit(t, g, 3, "status"), "cannot reach the gateway")
	g.Env = nil
	g.StartReady()
	full.url = "http://" + g.HTTP
	full.ok("GET /me", nil)
	if strings.Contains(g.Log(), token) {
		t.Error("the token is in the log")
	}
}
