package console_test

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

const (
	proxyPrefix    = "/ops/sluice"
	proxyBodyLimit = 1 << 20 // as in nginx
)

// listen serves until the test ends, and returns the origin. To the browser it is plain HTTP on another machine.
func listen(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.Config.Close() // Close alone would wait for the streams
		server.Close()
	})
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	return "http://" + net.JoinHostPort(remoteName, port)
}

// errorPage answers as a proxy does by itself.
func errorPage(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, "<html><h1>"+http.StatusText(status)+"</h1></html>")
	}
}

// forward passes each request to the gateway that pick returns. adjust sets its headers.
func forward(pick func() *gateway.Gateway, adjust func(*httputil.ProxyRequest)) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: pick().HTTP})
			adjust(r)
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if errors.As(err, new(*http.MaxBytesError)) {
				errorPage(http.StatusRequestEntityTooLarge)(w, r)
			} else {
				errorPage(http.StatusBadGateway)(w, r)
			}
		},
		ErrorLog: log.New(io.Discard, "", 0),
	}
}

func keepHost(r *httputil.ProxyRequest) { r.Out.Host = r.In.Host }

// proxy takes the prefix off each request, and gives the rest to a handler that the test can change.
type proxy struct {
	t    *testing.T
	next atomic.Pointer[http.Handler]
}

func (p *proxy) use(next http.Handler) { p.next.Store(&next) }

// Like many proxies, it does not redirect from the prefix to the prefix with a slash.
func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !strings.HasPrefix(r.URL.Path+"/", proxyPrefix+"/") {
		p.t.Errorf("a request left the prefix: %s", r.URL)
	}
	http.StripPrefix(proxyPrefix, http.MaxBytesHandler(*p.next.Load(), proxyBodyLimit)).ServeHTTP(w, r)
}

func TestConsoleBehindAProxy(t *testing.T) {
	t.Parallel()
	g, p := gateway.New(t, "definitions: nats"), &proxy{t: t}
	passOn := func(adjust func(*httputil.ProxyRequest)) {
		p.use(forward(func() *gateway.Gateway { return g }, adjust))
	}
	origin := listen(t, p)
	withoutSlash := origin + proxyPrefix
	d := deploy(t, []*gateway.Gateway{g})
	d.entry = withoutSlash + "/"

	d.step("the Host header is passed on", func() {
		passOn(keepHost)
		d.enter(d.entry, d.token("api-token"))
		d.expectValue("isSecureContext", "false")
		d.readAndWrite("Kept")
	})
	d.step("the address lacks its slash", func() {
		d.eval("sessionStorage.clear()")
		d.enter(withoutSlash, d.token("api-token"))
		d.load(withoutSlash + "#/instances/shop/")
		d.expect(".pipeline", "^Source shop")
		d.expectValue("getComputedStyle(document.querySelector('.shell')).display", "grid")
	})
	d.step("the Host header is rewritten", func() {
		passOn(func(*httputil.ProxyRequest) {})
		d.askForSnapshot()
		d.click("Start")
		d.expect("dialog [role=alert]", "proxy .*X-Forwarded-Host")
		d.confirm("Cancel")
		passOn((*httputil.ProxyRequest).SetXForwarded)
		d.readAndWrite("Rewritten")
	})
	d.step("the proxy refuses a large upload", func() {
		d.chooseFile("large.wasm", strings.Repeat("x", proxyBodyLimit+1))
		d.click("Upload")
		d.expect("dialog [role=alert]", "proxy .*413.* Raise its limit")
	})
	d.step("the proxy answers in the gateway's place", func() {
		d.visit("/")
		for pattern, answer := range map[string]http.HandlerFunc{
			"proxy .*401.* Reload": errorPage(http.StatusUnauthorized),
			"proxy .*200":          errorPage(http.StatusOK),
			"proxy .*redirect":     http.RedirectHandler("/login", http.StatusFound).ServeHTTP,
			"proxy .*429": func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(http.StatusTooManyRequests)
				_, _ = io.WriteString(w, `{"code": 429, "message": "slow down"}`)
			},
		} {
			p.use(answer)
			d.expect("[role=alert]", "These figures are not live [^.]*"+pattern)
		}
		passOn(keepHost)
		d.visit("/instances/shop/")
		d.expect("[role=alert]", "^$")
	})
	d.step("the proxy ends a stream as if it were whole", func() {
		streams, cut := context.WithCancel(t.Context())
		defer cut()
		next := *p.next.Load()
		// With no server in its context, ReverseProxy does not abort a reply that it could not finish.
		p.use(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { next.ServeHTTP(w, r.WithContext(streams)) }))
		d.startPreview()
		p.use(next)
		cut()
		d.expect("[role=alert]", "The preview failed .*connection")
	})
	d.step("the gateway is down", func() {
		d.openTail("")
		d.click("Pause")
		g.Kill()
		d.click("Pause")
		d.expect("dialog [role=alert]", "proxy .*502.* may or may not have been made")
		d.confirm("Cancel")
		d.expect("[role=alert]", "These figures are not live .*proxy .*502")
		d.capture("proxy-502")
		g.Start()
		d.expect("[role=alert]", "^$")
		d.tailRow("Restarted")
		d.expect(".feed", "Restarted.* may be missing")
	})
	d.audit(origin + "/") // the proxy has watched the prefix
}
