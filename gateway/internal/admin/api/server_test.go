package api

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestAProxyMayNameTheSite(t *testing.T) {
	for _, c := range []struct {
		origin, forwarded, fetchSite string
		crossSite                    bool
	}{
		{origin: "http://gateway.test:8089"},
		{origin: "http://gateway.test:8089", forwarded: "ops.test"},
		{origin: "http://ops.test:81", forwarded: "ops.test:81"},
		{origin: "http://ops.test", forwarded: "ops.test, inner.test"},
		{origin: "http://ops.test", crossSite: true},
		{origin: "http://ops.test:81", forwarded: "ops.test", crossSite: true},
		{origin: "http://other.test", forwarded: "ops.test", crossSite: true},
		{origin: "null", crossSite: true},
		{origin: "http://ops.test", forwarded: "ops.test", fetchSite: "cross-site", crossSite: true},
	} {
		r := httptest.NewRequest(http.MethodGet, "http://gateway.test:8089/api/v1/me", nil)
		r.Header = http.Header{"Origin": {c.origin}, "X-Forwarded-Host": {c.forwarded}, "Sec-Fetch-Site": {c.fetchSite}}
		if got := new(Server).isCrossSite(r); got != c.crossSite {
			t.Errorf("%+v gives %t", c, got)
		}
	}
}
