package conf

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"github.com/sluice-cdc/sluice/internal/textfile"
)

// Passwords and certificates are rotated while the gateway runs. So a configuration holds only
// the names of their files, and each connection reads them.

// CurrentPassword returns Password, or what PasswordFile holds now.
func (s Source) CurrentPassword() (Secret, error) {
	if s.PasswordFile == "" {
		return s.Password, nil
	}
	text, err := textfile.ReadUnchecked(s.PasswordFile, 1)
	return Secret(strings.TrimRight(string(text), "\r\n")), err
}

// Client reads the files for one connection to a server. An error begins with the key at fault.
func (t TLS) Client() (*tls.Config, error) {
	config := &tls.Config{ServerName: t.ServerName}
	if t.CA != "" {
		authorities, err := os.ReadFile(t.CA)
		if err != nil {
			return nil, fmt.Errorf("tls.ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("tls.ca: %s holds no PEM certificate", t.CA)
		}
	}
	if t.Cert != "" {
		pair, err := t.readPair()
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// Server returns the settings of a listener, which read the files for each connection. It returns nil if Cert is not set.
func (t TLS) Server() (*tls.Config, error) {
	if t.Cert == "" {
		return nil, nil
	}
	current, err := Reread(t.readPair)
	if err != nil {
		return nil, err
	}
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return new(current()), nil }}, nil
}

func (t TLS) readPair() (tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(t.Cert, t.Key)
	if err != nil {
		err = fmt.Errorf("tls: cert and key must be a matching pair of PEM files: %w", err)
	}
	return pair, err
}

// Reread calls read once, and returns a function that calls it again each time. That gives the last good
// value when read fails, so that a listener goes on serving while its files are being replaced.
func Reread[T any](read func() (T, error)) (current func() T, err error) {
	first, err := read()
	if err != nil {
		return nil, err
	}
	var last atomic.Pointer[T]
	last.Store(&first)
	return func() T {
		if value, err := read(); err == nil {
			last.Store(&value)
		}
		return *last.Load()
	}, nil
}
