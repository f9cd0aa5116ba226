package mysqlconn

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net"

	"github.com/sluice-cdc/sluice/conf"
)

func insistsOnTLS(settings conf.TLS) bool { return settings.Mode != "" && settings.Mode != "preferred" }

// TLSConfig follows the mysql command's --ssl-mode. It returns nil for plain text.
func TLSConfig(settings conf.TLS, address string) (config *tls.Config, err error) {
	if settings.Mode == "disabled" {
		return nil, nil
	}
	if config, err = settings.Client(); err != nil {
		return nil, err
	}
	host, _, _ := net.SplitHostPort(address)
	config.ServerName, config.InsecureSkipVerify = cmp.Or(settings.ServerName, host), settings.Mode != "verify_identity"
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
