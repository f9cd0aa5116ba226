package server

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

const headerTimeout = 10 * time.Second

// front is the HTTP server. It answers probes from the start, since the wait for NATS may be long.
type front struct {
	server *http.Server
	routes atomic.Pointer[http.Handler]
	failed chan error
}

func openFront(listener net.Listener) *front {
	f := &front{failed: make(chan error, 1)}
	f.server = &http.Server{Handler: f, ReadHeaderTimeout: headerTimeout}
	go func() { f.failed <- f.server.Serve(listener) }()
	return f
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch routes := f.routes.Load(); {
	case routes != nil:
		(*routes).ServeHTTP(w, r)
	case r.URL.Path == "/healthz":
		fmt.Fprintln(w, "ok")
	default:
		http.Error(w, "starting", http.StatusServiceUnavailable)
	}
}

// serve answers with the routes until ctx ends.
func (f *front) serve(ctx context.Context, routes http.Handler) error {
	f.routes.Store(&routes)
	defer f.close()
	select {
	case err := <-f.failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

func (f *front) close() { _ = f.server.Close() }
