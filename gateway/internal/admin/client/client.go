// Package client calls a gateway's API.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
)

const (
	connectTimeout = 10 * time.Second
	// silenceLimit ends a stream whose heartbeats have stopped.
	silenceLimit = time.Minute
	// longestCall outlasts the gateway's own limit on any but a replay of countless letters.
	longestCall = 2 * time.Hour
)

// ErrAddress refuses a gateway's address.
var ErrAddress = errors.New("expected a URL such as https://sluice.example.com:8089")

// Client calls one gateway.
type Client struct {
	// URL is the gateway's, without a path.
	URL   string
	token conf.Secret
	http  *http.Client
}

// Module is a request's body that is sent as it is.
type Module []byte

// New returns a client of the gateway at address, or if that is empty of the one that the configuration describes.
func New(c *conf.Config, address string) (*Client, error) {
	local := address == ""
	if local {
		written, _ := os.ReadFile(api.AddressFile(c)) // there is none while no gateway runs
		address = cmp.Or(strings.TrimSpace(string(written)), api.LocalURL(c.HTTP.Listen, c.HTTP.TLS))
	}
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return nil, ErrAddress
	}
	token, err := api.FullToken(c).Read()
	if errors.Is(err, api.ErrNoToken) && local {
		return nil, unavailable("%v, so no gateway has run there: start `sluice run`, or say where it is with --config, --data-dir or --api", err)
	} else if err != nil {
		return nil, &api.Error{Code: api.Unauthorized, Message: err.Error() + "; give a token with --token-file or SLUICE_HTTP_TOKEN"}
	}
	trust, err := trustOf(c.HTTP.TLS, local)
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig: trust, TLSHandshakeTimeout: connectTimeout, ResponseHeaderTimeout: longestCall,
	}
	return &Client{URL: strings.TrimSuffix(strings.TrimRight(u.String(), "/"), api.Prefix), token: token, http: &http.Client{Transport: transport}}, err
}

// trustOf trusts the configured authority, or else the system's. On the gateway's own host it trusts
// the gateway's certificate instead, under its first name.
func trustOf(c conf.TLS, local bool) (*tls.Config, error) {
	config, err := conf.TLS{CA: c.CA, ServerName: c.ServerName}.Client()
	if err != nil {
		return nil, fmt.Errorf("http.%w", err)
	}
	own, _ := os.ReadFile(c.Cert) // another user may not be allowed to
	if block, _ := pem.Decode(own); block != nil && local {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			config.RootCAs = cmp.Or(config.RootCAs, x509.NewCertPool())
			config.RootCAs.AddCert(certificate)
			config.ServerName = cmp.Or(config.ServerName, firstName(certificate))
		}
	}
	return config, nil
}

func firstName(c *x509.Certificate) string {
	switch {
	case len(c.DNSNames) > 0:
		return strings.Replace(c.DNSNames[0], "*", "sluice", 1)
	case len(c.IPAddresses) > 0:
		return c.IPAddresses[0].String()
	}
	return ""
}

func unavailable(format string, args ...any) error {
	return &api.Error{Code: api.Unavailable, Message: fmt.Sprintf(format, args...)}
}

// Call sends a request to a path under /api/v1, and decodes the answer into reply. The body and the reply may be nil.
// A refusal, or a gateway that cannot be reached, is an *api.Error.
func (c *Client) Call(ctx context.Context, method, path string, body, reply any) error {
	response, err := c.send(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if reply == nil {
		return nil
	}
	if err := json.NewDecoder(response.Body).Decode(reply); err != nil {
		return unavailable("the answer of %s cannot be read: %v", c.URL, err)
	}
	return nil
}

// Get calls a path that takes no body.
func (c *Client) Get(ctx context.Context, path string, reply any) error {
	return c.Call(ctx, http.MethodGet, path, nil, reply)
}

// Post calls a path with a body.
func (c *Client) Post(ctx context.Context, path string, body, reply any) error {
	return c.Call(ctx, http.MethodPost, path, body, reply)
}

// Stream posts a body, and passes each event to visit until the one of type done, which it returns.
func (c *Client) Stream(ctx context.Context, path string, body any, visit func(api.Event) error) (api.Event, error) {
	streaming, cancel := context.WithCancel(ctx)
	defer cancel()
	response, err := c.send(streaming, http.MethodPost, path, body)
	if err != nil {
		return api.Event{}, err
	}
	defer response.Body.Close()
	for decoder := json.NewDecoder(response.Body); ; {
		var e api.Event
		silence := time.AfterFunc(silenceLimit, cancel)
		err := decoder.Decode(&e)
		switch silence.Stop(); {
		case err != nil:
			return e, cmp.Or(ctx.Err(), unavailable("the gateway at %s stopped answering: %v", c.URL, err))
		case e.Type == "error":
			return e, errors.New(e.Message)
		case e.Type == "done":
			return e, nil
		}
		if err := visit(e); err != nil {
			return e, err
		}
	}
}

func (c *Client) send(ctx context.Context, method, path string, body any) (*http.Response, error) {
	data, isModule := body.(Module)
	contentType := "application/wasm"
	if !isModule && body != nil {
		var err error
		if data, err = json.Marshal(body); err != nil {
			return nil, err
		}
		contentType = "application/json"
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+api.Prefix+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+string(c.token))
	if body != nil {
		request.Header.Set("Content-Type", contentType)
	}
	response, err := c.http.Do(request)
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return nil, unavailable("the gateway at %s is not trusted: %v; name its authority with SLUICE_HTTP_TLS_CA", c.URL, errors.Unwrap(err))
	case err != nil:
		return nil, cmp.Or(ctx.Err(), unavailable("cannot reach the gateway at %s: %v; start `sluice run`, or say where it is with --config or --api", c.URL, errors.Unwrap(err)))
	case response.StatusCode < http.StatusMultipleChoices:
		return response, nil
	}
	defer response.Body.Close()
	const maxErrorBytes = 1 << 20
	failure := new(api.Error)
	if json.NewDecoder(io.LimitReader(response.Body, maxErrorBytes)).Decode(failure) != nil || failure.Code == "" {
		return nil, unavailable("%s answers %s, and not as Sluice does: check the address, and whether it is http or https", c.URL, response.Status)
	}
	if failure.Code == api.Unauthorized {
		failure.Message = "the gateway at " + c.URL + " has another token: give its --config or --data-dir, or the token with --token-file or SLUICE_HTTP_TOKEN"
	}
	return nil, failure
}
