package kafka_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/kafka"
	. "github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
)

func TestEachConnectionReadsTheAuthorityAgain(t *testing.T) {
	t.Parallel()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	issue := func() (pair tls.Certificate, trust func()) {
		public, private, keyErr := ed25519.GenerateKey(nil)
		template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
		der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
		Must(t, errors.Join(keyErr, err))
		return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, func() {
			Must(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
		}
	}
	_, trustOld := issue()
	renewed, trustRenewed := issue()
	cluster := startKafka(t, kfake.TLS(&tls.Config{Certificates: []tls.Certificate{renewed}}))
	trustOld()
	options, err := kafka.OptionsOf(conf.Kafka{Brokers: cluster.ListenAddrs(), TLS: conf.TLS{CA: ca}})
	Must(t, err)
	client, err := kgo.NewClient(options...)
	Must(t, err)
	defer client.Close()
	if client.Ping(t.Context()) == nil {
		t.Error("a certificate of another authority was trusted")
	}
	trustRenewed()
	Must(t, client.Ping(t.Context()))
}
