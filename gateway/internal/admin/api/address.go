package api

import (
	"net"
	"net/url"
	"path/filepath"

	"github.com/sluice-cdc/sluice/conf"
)

// AddressFile holds the URL of the gateway that runs on a data directory, for the local command line.
func AddressFile(c *conf.Config) string { return filepath.Join(c.DataDir, "api-address") }

// LocalURL is where a listener is reached from its own host.
func LocalURL(listen string, tls conf.TLS) string {
	u := url.URL{Scheme: "http", Host: listen}
	if host, port, _ := net.SplitHostPort(listen); host == "" || net.ParseIP(host).IsUnspecified() {
		u.Host = net.JoinHostPort("127.0.0.1", port)
	}
	if tls.Cert != "" {
		u.Scheme = "https"
	}
	return u.String()
}
