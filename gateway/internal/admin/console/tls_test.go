package console_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

// giveCertificate sets http.tls, and returns the digest by which Chromium knows the key.
func giveCertificate(t *testing.T, g *gateway.Gateway) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // Chromium takes no Ed25519
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, privateErr := x509.MarshalPKCS8PrivateKey(key)
	public, publicErr := x509.MarshalPKIXPublicKey(key.Public())
	if err := errors.Join(certificateErr, privateErr, publicErr); err != nil {
		t.Fatal(err)
	}
	g.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	g.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	g.Env = []string{"SLUICE_HTTP_TLS_CERT=cert.pem", "SLUICE_HTTP_TLS_KEY=key.pem"}
	digest := sha256.Sum256(public)
	return base64.StdEncoding.EncodeToString(digest[:])
}

func TestConsoleOverTLS(t *testing.T) {
	t.Parallel()
	g := gateway.New(t, "definitions: nats")
	d := deploy(t, []*gateway.Gateway{g}, chromedp.Flag("ignore-certificate-errors-spki-list", giveCertificate(t, g)))
	d.entry = "https://" + g.HTTP + "/"

	d.step("reads, writes and the tail use HTTP/2", func() {
		d.enter(d.entry, d.token("api-token"))
		d.readAndWrite("Encrypted")
		d.expectValue(`[...new Set(performance.getEntriesByType("resource").map((entry) => entry.nextHopProtocol))].filter(Boolean)`, "h2")
	})
	d.step("an upload that is larger than HTTP/2's window", func() {
		d.chooseFile("long.js", "// "+strings.Repeat("long ", 300_000)+"\nexport default (change) => change.drop();")
		d.confirm("Upload")
		d.expect("main", "store:long .* candidate")
	})
	d.step("a preview", func() {
		d.startPreview()
		d.exec("INSERT INTO shop.book (id, title, author) VALUES (3, 'Ulysses', 'Joyce')")
		d.expect(".difference del mark", `"author":"Joyce"`)
	})
	d.step("a tail that is left ends, though its connection stays", func() {
		const moreThanTheLimit = 33
		for range moreThanTheLimit {
			d.openTail("")
		}
	})
	d.step("a restart", func() {
		g.Stop()
		d.expect("[role=alert]", "These figures are not live")
		g.Start()
		d.expect("[role=alert]", "^$")
		d.tailRow("Restarted")
		d.expect(".feed", "Restarted.* may be missing")
	})
	d.audit(d.entry)
}
