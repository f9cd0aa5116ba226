package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/mirror"
)

const sinkPollInterval = 25 * time.Millisecond

// timeSinks times a gateway from when it is ready until it has finished. With a fill, the gateway first
// makes its copies, and is stopped while fill writes the backlog. Without one, it is new.
func timeSinks(ctx context.Context, b *backlog, urls []string, fill func() error, finished func(*gateway) bool) (s sample, err error) {
	g, err := newGateway(nil)
	if err != nil {
		return s, err
	}
	defer g.remove()
	settings := fmt.Sprintf("tables: {include: ['%s\\.(t|done)']}\nsinks:\n", b.name)
	for i, url := range urls {
		// Like the loader and the replica, a sink writes without TLS.
		tls := ""
		if strings.HasPrefix(url, "mysql:") || strings.HasPrefix(url, "postgres:") {
			tls = ", tls: {mode: disabled}"
		}
		settings += fmt.Sprintf("  s%d: {url: '%s'%s}\n", i, url, tls)
	}
	if err := g.define("bench", b.db, "now", settings); err != nil {
		return s, err
	}
	if fill != nil {
		if err := g.start(ctx); err != nil {
			return s, err
		}
		if err := g.await(ctx, "the sinks to follow", sinkPollInterval, func() bool { return g.sinksHave(len(urls), 0) }); err != nil {
			return s, err
		}
		g.stop()
		if err := fill(); err != nil {
			return s, err
		}
	}
	if err := g.start(ctx); err != nil {
		return s, err
	}
	starting, _ := g.usage()
	began := time.Now()
	err = g.await(ctx, "the last row", sinkPollInterval, func() bool { return finished(g) })
	s.elapsed = time.Since(began)
	s.cpu, s.peakBytes = g.usage()
	s.cpu -= starting
	return s, err
}

// sinksHave reports whether so many sinks have nothing left to copy, and have written so many rows.
func (g *gateway) sinksHave(count, rows int) bool {
	token, _ := os.ReadFile(filepath.Join(g.dir, "data", "api-token"))
	request, _ := http.NewRequest(http.MethodGet, "http://"+g.http+"/api/v1/instances/bench", nil) // the URL is sound
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	var status struct{ Sinks []mirror.Status }
	return json.NewDecoder(response.Body).Decode(&status) == nil && count <= len(slices.DeleteFunc(status.Sinks, func(s mirror.Status) bool {
		return s.State != mirror.Following || s.Tables == 0 || s.Counters.Changes+s.Counters.Copied < uint64(rows)
	}))
}
