package mysqlconn

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"

	"github.com/sluice-cdc/sluice/conf"
)

func insistsOnTLS(settings conf.TLS) bool { return settings.Mode != "" && settings.Mode != "preferred" }

// tlsConfig follows the mysql command's --ssl-mode. It returns nil for plain text.
func tlsConfig(src conf.Source) (config *tls.Config, err error) {
	settings := src.TLS
	if settings.Mode == "disabled" {
		return nil, nil
	}
	host, _, _ := net.SplitHostPort(src.Address)
	config = &tls.Config{
		ServerName:         cmp.Or(settings.ServerName, host),
		InsecureSkipVerify: settings.Mode != "verify_identity",
	}
	if settings.CA != "" {
		pem, err := os.ReadFile(settings.CA)
		if err != nil {
			return nil, fmt.Errorf("source.tls.ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("source.tls.ca: %s holds no PEM certificate", settings.CA)
		}
	}
	if settings.Cert != "" {
		certificate, err := tls.LoadX509KeyPair(settings.Cert, settings.Key)
		if err != nil {
			return nil, fmt.Errorf("source.tls.cert and key: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	if settings.Mode == "verify_ca" {
		config.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, config.RootCAs) }
	}
	return config, nil
}

// verifyChain checks who signed the certificate but not whom it names.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
