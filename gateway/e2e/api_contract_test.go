package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

// apiContract is openapi.yaml, made strict: an object may have no property that it does not describe.
type apiContract struct {
	document map[string]any
	compiler *jsonschema.Compiler
	// operations routes a request to its pattern, such as "GET /api/v1/me".
	operations *http.ServeMux
	// succeeded has each operation, and whether a good reply of it was seen.
	succeeded map[string]bool
}

func newAPIContract(t *testing.T) *apiContract {
	text, err := os.ReadFile("../internal/admin/api/openapi.yaml")
	requireNoError(t, err)
	c := &apiContract{compiler: jsonschema.NewCompiler(), operations: http.NewServeMux(), succeeded: map[string]bool{}}
	requireNoError(t, yaml.Unmarshal(text, &c.document))
	closeObjects(c.document)
	c.compiler.AssertFormat()
	requireNoError(t, c.compiler.AddResource("urn:api", c.document))
	for path, item := range c.document["paths"].(map[string]any) {
		for method := range item.(map[string]any) {
			if method != "parameters" {
				pattern := strings.ToUpper(method) + " " + api.Prefix + path
				c.operations.Handle(pattern, http.NotFoundHandler())
				c.succeeded[pattern] = false
			}
		}
	}
	return c
}

func closeObjects(value any) {
	if object, ok := value.(map[string]any); ok {
		if _, open := object["additionalProperties"]; !open && object["type"] == "object" {
			object["additionalProperties"] = false
		}
		for _, inner := range object {
			closeObjects(inner)
		}
	}
}

// locate follows keys and references through the document. The value is nil if there is none.
func (c *apiContract) locate(keys ...string) (value any, pointer string) {
	value = c.document
	for _, key := range keys {
		object, _ := value.(map[string]any)
		if reference, ok := object["$ref"].(string); ok {
			value, pointer = c.locate(strings.Split(reference, "/")[1:]...)
			object, _ = value.(map[string]any)
		}
		value, pointer = object[key], pointer+"/"+strings.ReplaceAll(key, "/", "~1")
	}
	return value, pointer
}

// keysOf returns the keys that lead to an operation.
func (c *apiContract) keysOf(pattern string) []string {
	method, path, _ := strings.Cut(pattern, " "+api.Prefix)
	return []string{"paths", path, strings.ToLower(method)}
}

// require holds JSON to the schema under the keys.
func (c *apiContract) require(t *testing.T, data []byte, keys ...string) {
	t.Helper()
	found, pointer := c.locate(keys...)
	if found == nil {
		t.Fatalf("openapi.yaml has no %s, for %.200s", pointer, data)
	}
	schema, err := c.compiler.Compile("urn:api#" + pointer)
	requireNoError(t, err)
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err == nil {
		err = schema.Validate(value)
	}
	if err != nil {
		t.Errorf("%v\nin %.2000s", err, data)
	}
}

// each visits every operation, with a path that reaches it.
func (c *apiContract) each(visit func(request string, needsFullToken bool)) {
	for _, pattern := range slices.Sorted(maps.Keys(c.succeeded)) {
		marked, _ := c.locate(append(c.keysOf(pattern), "x-full-token")...)
		visit(strings.NewReplacer(api.Prefix, "", "{name}", "shop", "{id}", "1", "{sink}", "cache").Replace(pattern), marked == true || !strings.HasPrefix(pattern, "GET"))
	}
}

// apiCaller calls one gateway, and holds each exchange to the contract.
type apiCaller struct {
	t        *testing.T
	contract *apiContract
	client   *http.Client
	url      string
	header   http.Header
}

func (c *apiContract) caller(t *testing.T, g *gateway.Gateway, token string) apiCaller {
	client := &http.Client{Timeout: gateway.Patience, Transport: &http.Transport{ExpectContinueTimeout: gateway.Patience}}
	return apiCaller{t, c, client, "http://" + g.HTTP, http.Header{}}.with("Authorization", "Bearer "+token)
}

// with returns a caller that sends a header, or with an empty value does not.
func (c apiCaller) with(header, value string) apiCaller {
	c.header = c.header.Clone()
	if c.header.Set(header, value); value == "" {
		c.header.Del(header)
	}
	return c
}

// open sends a request such as "GET /me". The body is JSON in a string, a reader of anything, or a value to encode.
// It returns the keys of the reply's schema.
func (c apiCaller) open(request string, body any) (*http.Response, []string) {
	c.t.Helper()
	reader, isReader := body.(io.Reader)
	text, isText := body.(string)
	if !isReader && !isText && body != nil {
		data, err := json.Marshal(body)
		requireNoError(c.t, err)
		text = string(data)
	}
	if !isReader {
		reader = strings.NewReader(text)
	}
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(c.t.Context(), method, c.url+api.Prefix+path, reader)
	requireNoError(c.t, err)
	r.Header = c.header
	response, err := c.client.Do(r)
	requireNoError(c.t, err)
	if response.StatusCode >= http.StatusBadRequest {
		return response, []string{"components", "schemas", "Error"}
	}
	_, pattern := c.contract.operations.Handler(r)
	operation := c.contract.keysOf(pattern)
	if text != "" {
		c.contract.require(c.t, []byte(text), append(operation, "requestBody", "content", "application/json", "schema")...)
	}
	reply := append(operation, "responses", strconv.Itoa(response.StatusCode))
	if described, pointer := c.contract.locate(reply...); described == nil {
		c.t.Fatalf("openapi.yaml has no %s", pointer)
	}
	c.contract.succeeded[pattern] = true
	return response, append(reply, "content", response.Header.Get("Content-Type"), "schema")
}

func (c apiCaller) send(request string, body any) (status int, reply string) {
	c.t.Helper()
	response, schema := c.open(request, body)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	requireNoError(c.t, err)
	if len(data) > 0 && response.Header.Get("Content-Type") != "application/yaml" {
		c.contract.require(c.t, data, schema...)
	}
	requireNoSecret(c.t, string(data))
	return response.StatusCode, string(data)
}

// ok requires a good reply that holds the texts, in which … stands for anything.
func (c apiCaller) ok(request string, body any, texts ...string) string {
	c.t.Helper()
	status, reply := c.send(request, body)
	if status >= http.StatusMultipleChoices || !holdsPatterns(reply, texts) {
		c.t.Fatalf("%s gave %d %s\nwant %q", request, status, reply, texts)
	}
	return reply
}

func holdsPatterns(reply string, texts []string) bool {
	return !slices.ContainsFunc(texts, func(text string) bool { return !regexp.MustCompile(patternOf(text)).MatchString(reply) })
}

// await repeats a request until its reply holds the texts.
func (c apiCaller) await(request string, texts ...string) (reply string) {
	c.t.Helper()
	defer func() {
		if !holdsPatterns(reply, texts) {
			c.t.Log("the last reply:", reply)
		}
	}()
	gateway.Eventually(c.t, request+" to hold "+strings.Join(texts, " "), func() bool {
		_, reply = c.send(request, nil)
		return holdsPatterns(reply, texts)
	})
	return reply
}

func (c apiCaller) refused(request string, body any, status int, code api.Code, texts ...string) {
	c.t.Helper()
	if got, reply := c.send(request, body); got != status || !holdsPatterns(reply, append(texts, `"code":"`+string(code)+`"`)) {
		c.t.Errorf("%s gave %d %.500s\nwant %d %s %q", request, got, reply, status, code, texts)
	}
}

// stream opens a streamed reply. next returns its next event of a type, and "" once it has ended.
func (c apiCaller) stream(request string, body any) (next func(eventType string) string, stop func()) {
	c.t.Helper()
	response, schema := c.open(request, body)
	stop = func() { _ = response.Body.Close() }
	c.t.Cleanup(stop)
	lines := bufio.NewScanner(response.Body)
	return func(eventType string) string {
		c.t.Helper()
		for lines.Scan() {
			c.contract.require(c.t, lines.Bytes(), schema...)
			if event := decodeReply[api.Event](c.t, lines.Text()); event.Type == eventType {
				return lines.Text()
			} else if event.Message != "" && event.Type != "ready" && event.Type != "notice" {
				c.t.Fatalf("%s gave %s", request, lines.Text())
			}
		}
		requireNoError(c.t, lines.Err())
		return ""
	}, stop
}

func decodeReply[T any](t *testing.T, reply string) (value T) {
	t.Helper()
	requireNoError(t, json.Unmarshal([]byte(reply), &value))
	return value
}

func requirePatterns(t *testing.T, reply string, texts ...string) {
	t.Helper()
	if !holdsPatterns(reply, texts) {
		t.Fatalf("got %s\nwant %q", reply, texts)
	}
}
