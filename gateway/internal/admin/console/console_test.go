package console_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

func TestMain(m *testing.M) { os.Exit(gateway.Main(m)) }

const shopSchema = `
CREATE DATABASE shop CHARACTER SET utf8mb4;
CREATE TABLE shop.book (id INT PRIMARY KEY, title VARCHAR(80), author VARCHAR(40), price DECIMAL(6,2), stock INT);
CREATE TABLE shop.user (id INT PRIMARY KEY, name VARCHAR(40), email VARCHAR(80));
CREATE TABLE shop.sale (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, book_id INT, total DECIMAL(8,2));
INSERT INTO shop.book VALUES (1, '三体', '刘慈欣', 23.00, 5), (2, 'Middlemarch', 'George Eliot', 9.50, 1)`

// shop is an operator's browser, and the gateway and server behind it.
type shop struct {
	*browser
	gateway *gateway.Gateway
	source  *mysqld.Server
	js      jetstream.JetStream
}

func openShop(t *testing.T) *shop {
	chromium := findChromium(t)
	s := &shop{gateway: gateway.New(t, "definitions: nats")}
	s.gateway.Start()
	s.source = mysqld.New(t, mysqld.Options{})
	s.source.Exec(t, shopSchema)
	s.browser = openBrowser(t, chromium)
	s.gateway.WaitReady("")
	s.js = gateway.Connect(t, s.gateway.NATS)
	return s
}

func (s *shop) address() string { return "http://" + s.gateway.HTTP + "/" }

func (s *shop) token(file string) string {
	token, err := os.ReadFile(filepath.Join(s.gateway.Dir, "data", file))
	s.check(err)
	return strings.TrimSpace(string(token))
}

func (s *shop) signInByLink(file string) {
	s.load(s.address() + "#token=" + s.token(file))
	s.expect("h1", "Overview")
}

func (s *shop) definition() string {
	return "source:\n  url: " + s.source.URL() + "\ntables:\n  include: ['shop\\..*']\n" +
		"plugins:\n  - use: mask\n    with:\n      columns: { 'shop.user.email': redact }\n"
}

func (s *shop) skipUnlessAll() {
	if os.Getenv("SLUICE_TEST_ALL") == "" {
		s.t.Skip("takes long: set SLUICE_TEST_ALL=1")
	}
}

// command runs sluice beside the console.
func (s *shop) command(args ...string) string {
	s.t.Helper()
	output, err := s.gateway.Run(args...)
	if err != nil {
		s.t.Fatalf("%v: %s", err, output)
	}
	return output
}

// apply defines an instance without the console.
func (s *shop) apply(name, definition string) {
	s.t.Helper()
	s.gateway.Write(name+".yaml", definition)
	s.command("instance", "apply", name+".yaml")
	s.gateway.WaitReady(name)
}

func (s *shop) exec(statements string, args ...any) {
	s.t.Helper()
	s.source.Exec(s.t, statements, args...)
}

// expectStored waits for a message with the text in the stream itself, and returns the first.
func (s *shop) expectStored(table, text string) (found gateway.Message) {
	s.t.Helper()
	gateway.Consume(s.t, s.js, "shop", "cdc.shop.shop."+table, func(m gateway.Message) bool {
		found = m
		return !strings.Contains(string(m.Data), text)
	})
	return found
}

// Each step goes on from where the last one left the shop.
func TestConsole(t *testing.T) {
	s := openShop(t)
	for _, step := range []struct {
		name string
		run  func()
	}{
		{"sign in and out", s.signInAndOut},
		{"create an instance", s.createInstance},
		{"overview and pipeline", s.watchFigures},
		{"live tail", s.followChanges},
		{"schema history", s.browseHistory},
		{"markup stays text", s.showMarkup},
		{"snapshots", s.takeSnapshots},
		{"pause and resume", s.pauseAndResume},
		{"rewind", s.rewind},
		{"edit an instance", s.editInstance},
		{"emitted and routed messages, and a preview's place", s.followPlugins},
		{"plugins and dead letters", s.shipPlugin},
		{"a halt, its logs and deleting", s.haltAndDelete},
		{"a group", s.operateGroup},
		{"keyboard", s.useKeyboard},
		{"themes", s.switchThemes},
		{"every page in every window", s.inspectPages},
		{"the read-only token", s.onlyRead},
		{"an outage, and instances in files", s.restartOnFiles},
		{"nothing leaves the gateway's origin", s.auditRequests},
	} {
		if !t.Run(step.name, func(t *testing.T) { s.t = t; step.run() }) {
			break
		}
	}
}

func (s *shop) auditRequests() {
	requests, faults := s.recorded()
	if len(requests) == 0 {
		s.t.Error("no request was recorded")
	}
	token := s.token("api-token")
	for _, url := range requests {
		if !strings.HasPrefix(url, s.address()) || strings.Contains(url, token) {
			s.t.Errorf("the console asked for %s", url)
		}
	}
	for _, fault := range faults {
		s.t.Error(fault)
	}
	if got := s.eval(`document.createElement("p").innerHTML = "<b>bold</b>"`); !strings.Contains(got, "TrustedHTML") {
		s.t.Errorf("the page's policy lets a string become markup: %s", got)
	}
	for _, path := range []string{"/assets/", "/assets/ui", "/assets/absent.js", "/absent"} {
		if status, _ := s.gateway.Get(path); status != http.StatusNotFound {
			s.t.Errorf("%s answers %d", path, status)
		}
	}
}
