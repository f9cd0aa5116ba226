// Package httpapi calls the targets whose API is HTTP.
package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

const (
	maxErrorBytes  = 64 << 10
	shownErrorText = 400
	// ClickHouse closes an idle connection after 3 seconds, and a request that meets this fails.
	idleTimeout = 2 * time.Second
)

// Client sends requests to one of a sink's hosts, with its login. It is safe for concurrent use.
type Client struct {
	http           *http.Client
	base           string
	user, password string
}

// Error is a reply whose status is not 2xx.
type Error struct {
	Status int
	Body   []byte
}

func (e *Error) Error() string {
	return fmt.Sprintf("the target answers %d: %.*s", e.Status, shownErrorText, strings.Join(strings.Fields(string(e.Body)), " "))
}

// Status returns the status of a reply that was an Error, or else 0.
func Status(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	return 0
}

// Missing reports whether the reply was 404.
func Missing(err error) bool { return Status(err) == http.StatusNotFound }

// Quote appends text as a JSON string.
func Quote(dst []byte, text string) []byte { return sink.Value{Text: text}.AppendJSON(dst, abi.Text) }

// Foreign reports whether a greeting failed as it does at another kind of server: the path is unknown, or the reply is not the expected JSON.
func Foreign(err error) bool {
	_, notJSON := errors.AsType[*json.SyntaxError](err)
	_, otherJSON := errors.AsType[*json.UnmarshalTypeError](err)
	return notJSON || otherJSON || Missing(err) || Status(err)/100 == 3
}

// Connect returns a client for the first host at which greet succeeds. Paths are relative to root.
func Connect(o *sink.Options, defaultPort, root string, greet func(*Client) error) (*Client, error) {
	password, passwordErr := o.CurrentPassword()
	config, err := o.ClientTLS(strings.HasSuffix(o.Endpoint.Scheme, "+https"))
	if err := errors.Join(passwordErr, err); err != nil {
		return nil, fault.Haltf("%w", err)
	}
	scheme := "http://"
	if config != nil {
		scheme = "https://"
	}
	for _, host := range o.Endpoint.Hosts {
		if _, _, err := net.SplitHostPort(host); err != nil {
			host += ":" + defaultPort
		}
		c := &Client{base: strings.TrimSuffix(scheme+host+"/"+root, "/"), user: o.User, password: string(password), http: &http.Client{
			Transport: &http.Transport{DialContext: o.Dial, TLSClientConfig: config, DisableCompression: true, IdleConnTimeout: idleTimeout},
			// A redirect could take the rows and the login elsewhere.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}}
		if err = greet(c); err == nil {
			return c, nil
		}
		c.Close()
	}
	return nil, err
}

// Close ends the client's connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Open sends a request, and returns the reply's body for the caller to close. The path begins with a slash, and is escaped.
func (c *Client) Open(ctx context.Context, method, path, contentType string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", contentType)
	if c.user != "" || c.password != "" {
		request.SetBasicAuth(c.user, c.password)
	}
	reply, err := c.http.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // without the URL, which may be long
	}
	if reply.StatusCode/100 == 2 {
		return reply.Body, nil
	}
	defer reply.Body.Close()
	refusal := &Error{Status: reply.StatusCode}
	refusal.Body, _ = io.ReadAll(io.LimitReader(reply.Body, maxErrorBytes)) // the status says enough
	if reply.StatusCode == http.StatusUnauthorized || reply.StatusCode == http.StatusForbidden {
		return nil, fault.Haltf("%w; check the sink's user and password, and what that user may do", refusal)
	}
	return nil, refusal
}

// JSON sends a value, or bytes as they are, and decodes the reply into result. Either may be nil.
func (c *Client) JSON(ctx context.Context, method, path string, value, result any) (err error) {
	body, isBytes := value.([]byte)
	if !isBytes && value != nil {
		if body, err = json.Marshal(value); err != nil {
			return err
		}
	}
	return c.Send(ctx, method, path, "application/json", body, result)
}

// Send decodes the JSON reply to a request into result, unless that is nil.
func (c *Client) Send(ctx context.Context, method, path, contentType string, body []byte, result any) error {
	reply, err := c.Open(ctx, method, path, contentType, body)
	if err != nil {
		return err
	}
	defer reply.Close()
	data, err := io.ReadAll(reply)
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(data, result)
}
