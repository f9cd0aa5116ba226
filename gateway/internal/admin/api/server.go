// Package api is /api/v1, as openapi.yaml describes it. Any gateway answers for any instance:
// it reads JetStream, or asks the instance's leader or the other gateways over NATS.
package api

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/registry"
)

// Prefix begins every path.
const Prefix = "/api/v1"

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// Options is what a gateway lends to its API.
type Options struct {
	Gateway *instance.Gateway
	Config  *conf.Config
	// Current returns Config with the login to NATS that works now.
	Current func() *conf.Config
	Tokens  Tokens
	Logbook *Logbook
	// Instances lists those that this gateway has been given.
	Instances func() []*instance.Instance
	// WhileStopped does something while this gateway does not run an instance, or fails as unavailable.
	WhileStopped func(name string, do func() error) error
	// Parse reads a definition from outside the host.
	Parse func(registry.Definition) (*conf.Instance, error)
}

// Server answers the requests under /api/.
type Server struct {
	Options
	nc      *nats.Conn
	started time.Time
	mux     *http.ServeMux
	origins http.CrossOriginProtection
}

// New returns a server. Other gateways can ask it about this one while AnswerPeers runs.
func New(o Options) *Server {
	s := &Server{Options: o, nc: o.Gateway.JetStream.Conn(), started: time.Now().UTC(), mux: http.NewServeMux()}
	for _, r := range routes {
		s.mux.Handle(r.method+" "+Prefix+r.path, s.handler(r))
	}
	s.mux.HandleFunc("/", s.refuseUnrouted)
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	switch {
	case s.isCrossSite(r):
		WriteError(w, fail(CrossSite, "another site's page may not use the API: open the console at the gateway's own address, "+
			"or let the proxy in front of it pass on the browser's Host header, with its port, as Host or X-Forwarded-Host"))
	case s.Tokens.grant(r) == noAccess:
		w.Header().Set("WWW-Authenticate", `Bearer realm="sluice"`)
		WriteError(w, fail(Unauthorized, "the token is missing or wrong: send Authorization: Bearer TOKEN, with what `sluice token` prints on the gateway's host"))
	default:
		s.mux.ServeHTTP(w, r)
	}
}

// isCrossSite also knows the gateway by the name under which a proxy was asked. Over plain HTTP a browser sends no
// Sec-Fetch-Site, and Origin is compared with that name. A page cannot send X-Forwarded-Host to another site without CORS.
func (s *Server) isCrossSite(r *http.Request) bool {
	direct, proxied := withMethod(r, http.MethodPost), withMethod(r, http.MethodPost) // any GET would pass
	first, _, _ := strings.Cut(r.Header.Get("X-Forwarded-Host"), ",")
	proxied.Host = cmp.Or(strings.TrimSpace(first), r.Host)
	return s.origins.Check(direct) != nil && s.origins.Check(proxied) != nil
}

func withMethod(r *http.Request, method string) *http.Request {
	other := r.WithContext(r.Context())
	other.Method = method
	return other
}

func (s *Server) refuseUnrouted(w http.ResponseWriter, r *http.Request) {
	allowed := slices.DeleteFunc([]string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete}, func(method string) bool {
		_, pattern := s.mux.Handler(withMethod(r, method))
		return pattern == "/"
	})
	if len(allowed) == 0 {
		WriteError(w, fail(NotFound, "there is no such route: see %s/openapi.yaml", Prefix))
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	WriteError(w, fail(WrongMethod, "this route takes %s", strings.Join(allowed, " or ")))
}

func (s *Server) handler(r route) http.HandlerFunc {
	running := make(chan struct{}, cmp.Or(r.atOnce, defaultAtOnce))
	return func(w http.ResponseWriter, request *http.Request) {
		c := &call{w: w, request: request, name: request.PathValue("name"), readOnly: s.Tokens.grant(request) != fullAccess, change: r.change}
		if c.readOnly && (r.method != http.MethodGet || r.unmasked) {
			WriteError(w, fail(ReadOnly, "this token is read-only: it changes nothing and sees no unmasked rows"))
			return
		}
		if strings.Contains(r.path, "{name}") && !validName.MatchString(c.name) {
			WriteError(w, fail(Invalid, "%.70q is not a valid name: use up to 64 ASCII letters, digits, - and _", c.name))
			return
		}
		select {
		case running <- struct{}{}:
			defer func() { <-running }()
		default:
			WriteError(w, fail(Busy, "the gateway is answering %d such requests already: end one, or try again", cap(running)))
			return
		}
		s.answer(r, c)
	}
}

func (s *Server) answer(r route, c *call) {
	ctx, cancel := context.WithTimeout(c.request.Context(), cmp.Or(r.timeout, defaultTimeout))
	defer cancel()
	defer c.endStream()
	var reply any
	// The HTTP server would drop the connection, and log the cause only at the debug level.
	err := fault.Contain(func() (err error) {
		reply, err = s.handleUntilTakeover(ctx, r, c)
		return err
	})
	ofInstance := strings.HasPrefix(r.path, "/instances/")
	var failure *Error
	if err != nil && ofInstance {
		failure = s.explain(ctx, c.name, err)
	} else if err != nil {
		failure = classify(err)
	}
	if c.change != "" {
		s.logChange(c, ofInstance, failure)
	}
	c.finish(reply, failure)
}

// logChange also logs a change that failed, since one that timed out may yet be made.
func (s *Server) logChange(c *call, ofInstance bool, failure *Error) {
	subject, result := "plugin", Code("ok")
	if ofInstance {
		subject = "instance"
	}
	if failure != nil {
		result = failure.Code
	}
	s.Gateway.Log.Info("a change through the API",
		append([]any{"action", c.change, subject, c.name, "result", string(result), "from", c.request.RemoteAddr}, c.details...)...)
}
