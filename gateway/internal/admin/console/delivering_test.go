package console_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/targets"
)

const (
	hookSecret = "path-secret"
	// sales is enough rows for a slow copy to be seen under way.
	sales = 1000
)

// depot is a shop whose instance has a sink, a relay and a view.
type depot struct {
	*shop
	redis *targets.RedisServer
	hook  *hook
}

// hook is the receiver of a webhook.
type hook struct {
	*httptest.Server
	mu       sync.Mutex
	refusing bool
	taken    strings.Builder
}

func (h *hook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.refusing {
		w.WriteHeader(http.StatusUnprocessableEntity)
	} else {
		_, _ = io.Copy(&h.taken, r.Body)
	}
}

func (h *hook) refuse(refusing bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refusing = refusing
}

func (h *hook) has(text string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Contains(h.taken.String(), text)
}

func openDepot(t *testing.T) *depot {
	d := &depot{shop: openShop(t), hook: &hook{}}
	var err error
	d.redis, err = targets.StartRedis(t.TempDir(), "appendonly yes")
	d.check(err)
	t.Cleanup(d.redis.Close)
	d.hook.Server = httptest.NewServer(d.hook)
	t.Cleanup(d.hook.Close)
	d.exec("CREATE TABLE shop.note (text VARCHAR(40)); INSERT INTO shop.sale (book_id, total) VALUES (1, 1)" + strings.Repeat(", (1, 1)", sales-1))
	return d
}

func (d *depot) define(rowsPerSecond int, onError string) {
	d.t.Helper()
	d.apply("shop", d.definition()+fmt.Sprintf(`snapshot: {rows_per_second: %d}
outputs: [{webhook: {url: '%s/%s'}}]
sinks: {cache: {url: '%s', on_error: %s}}
views:
  shop.shelf: {sql: 'SELECT b.id, b.title, b.stock FROM shop.book b'}
`, rowsPerSecond, d.hook.URL, hookSecret, d.redis.URL(), onError))
}

// Each step goes on from where the last one left the depot.
func TestDelivery(t *testing.T) {
	t.Parallel()
	d := openDepot(t)
	for _, step := range []struct {
		name string
		run  func()
	}{
		{"a first copy fills", d.watchFirstCopy},
		{"pause and resume a sink", d.pauseSink},
		{"recopy", d.recopy},
		{"verify and repair a sink", d.verifySink},
		{"verify and repair the stream", d.verifyStream},
		{"consumers", d.manageConsumers},
		{"a failing relay", d.failRelay},
		{"a failing sink", d.failSink},
		{"add a sink", d.addSink},
		{"a paused instance", d.pauseInstance},
		{"a group with two outputs", d.verifyGroup},
		{"views", d.watchView},
		{"the read-only token", d.readWithoutSecrets},
		{"nothing leaves the gateway's origin", d.auditRequests},
	} {
		if !t.Run(step.name, func(t *testing.T) { d.t = t; step.run() }) {
			break
		}
	}
}

func (d *depot) cached(key string) string { return d.redis.Client.Get(d.t.Context(), key).Val() }

func (d *depot) expectCached(key, text string) {
	d.t.Helper()
	d.await("find "+text+" in "+key, func() string {
		if value := d.cached(key); !strings.Contains(value, text) {
			return fmt.Sprintf("it holds %q", value)
		}
		return ""
	})
}

func (d *depot) readWithoutSecrets() {
	// A failure's reason is where an address would get out.
	d.hook.Close()
	d.redis.Kill()
	d.exec("UPDATE shop.book SET title = 'Unsent' WHERE id = 1")
	d.signInByLink("api-read-token")
	d.expect("main", "The sink cache of shop is retrying .*A webhook relay of shop is retrying")
	for path, actions := range map[string][]string{
		"":          {"Hand over"},
		"sinks":     {"Add sink", "Verify sink cache", "Recopy sink cache", "Pause sink cache"},
		"consumers": {"Add consumer", "Replay search", "Remove search"},
		"views":     {"Verify shop.shelf"},
		"verify":    {"Compare"},
	} {
		d.visit("/instances/shop/" + path)
		for _, action := range actions {
			d.clickDisabled(action)
			d.expect(".toasts", "is not available.*read-only token")
			d.click("Dismiss")
		}
		seen := d.eval("document.body.outerHTML") + d.readAs("api-read-token", "instances") + d.readAs("api-read-token", "logs")
		for _, secret := range []string{targets.RedisPassword, hookSecret} {
			if strings.Contains(seen, secret) {
				d.t.Errorf("the read-only token sees %s at %q", secret, path)
			}
		}
	}
}

// readAs returns what the API gives a token.
func (s *shop) readAs(tokenFile, path string) string {
	s.t.Helper()
	reply := s.eval(fmt.Sprintf(`fetch("api/v1/%s", {headers: {Authorization: "Bearer %s"}}).then(async (r) => r.status + " " + await r.text())`, path, s.token(tokenFile)))
	if !strings.HasPrefix(reply, "200 ") {
		s.t.Fatalf("%s: %s", path, reply)
	}
	return reply
}
