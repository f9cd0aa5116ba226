package conf_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"math/big"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice-cdc/sluice/conf"
)

func TestARenewedCertificateIsTakenUpOnceItsPairIsWhole(t *testing.T) {
	files := conf.TLS{Cert: filepath.Join(t.TempDir(), "cert.pem"), Key: filepath.Join(t.TempDir(), "key.pem")}
	write := func(path, kind string, der []byte) {
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	issue := func(serial int64) (writeKey func()) {
		public, private, keyErr := ed25519.GenerateKey(nil)
		template := &x509.Certificate{SerialNumber: big.NewInt(serial)}
		certificate, certificateErr := x509.CreateCertificate(nil, template, template, public, private)
		key, err := x509.MarshalPKCS8PrivateKey(private)
		if err := errors.Join(keyErr, certificateErr, err); err != nil {
			t.Fatal(err)
		}
		write(files.Cert, "CERTIFICATE", certificate)
		return func() { write(files.Key, "PRIVATE KEY", key) }
	}
	issue(1)()
	config, err := files.Server()
	if err != nil {
		t.Fatal(err)
	}
	expect := func(serial int64) {
		t.Helper()
		if pair, err := config.GetCertificate(nil); err != nil || pair.Leaf.SerialNumber.Int64() != serial {
			t.Fatalf("want certificate %d, got %v, %v", serial, pair, err)
		}
	}
	writeKey := issue(2)
	expect(1)
	writeKey()
	expect(2)
}
