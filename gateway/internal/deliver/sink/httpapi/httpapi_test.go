package httpapi

import (
	"net/http"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
)

func TestIdleConnectionEndsBeforeClickHouseEndsIt(t *testing.T) {
	o := &sink.Options{}
	o.Endpoint.Hosts = []string{"unused"}
	c, err := Connect(o, "80", "", func(*Client) error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	if idle := c.http.Transport.(*http.Transport).IdleConnTimeout; idle == 0 || idle >= 3*time.Second {
		t.Errorf("an idle connection is kept for %v", idle)
	}
}
