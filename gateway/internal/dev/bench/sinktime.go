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
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
)

const sinkPollInterval = 25 * time.Millisecond

// lead brings a new gateway to where the clock starts.
type lead func(ctx context.Context, g *gateway, sinks int) error

// asNew leaves the sinks all rows to copy.
func asNew(ctx context.Context, g *gateway, _ int) error { return g.start(ctx) }

func (g *gateway) startFollowing(ctx context.Context, sinks int) error {
	if err := g.start(ctx); err != nil {
		return err
	}
	return g.await(ctx, "the sinks to follow", sinkPollInterval, func() bool { return g.sinksHave(sinks, 0) })
}

// fromBinlog has fill write a backlog while the gateway is stopped.
func fromBinlog(fill func() error) lead {
	return func(ctx context.Context, g *gateway, sinks int) error {
		if err := g.startFollowing(ctx, sinks); err != nil {
			return err
		}
		g.stop()
		if err := fill(); err != nil {
			return err
		}
		return g.start(ctx)
	}
}

// fromStream has a backlog stored in the stream while the one sink is paused.
func fromStream(fill func() error, rows int) lead {
	return func(ctx context.Context, g *gateway, sinks int) error {
		var now status.Instance
		for _, step := range []func() error{
			func() error { return g.startFollowing(ctx, sinks) },
			func() error { return g.call(http.MethodPost, "/sinks/s0/pause", nil) },
			fill,
			func() error {
				return g.await(ctx, "the stream", sinkPollInterval, func() bool {
					return g.call(http.MethodGet, "", &now) == nil && now.Totals.RowsPublished > uint64(rows)
				})
			},
		} {
			if err := step(); err != nil {
				return err
			}
		}
		return g.call(http.MethodPost, "/sinks/s0/resume", nil)
	}
}

// timeSinks times a gateway from the end of its lead until it has finished.
func timeSinks(ctx context.Context, b *backlog, urls []string, begin lead, finished func(*gateway) bool) (s sample, err error) {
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
	if err := begin(ctx, g, len(urls)); err != nil {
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
	var now status.Instance
	return g.call(http.MethodGet, "", &now) == nil && count <= len(slices.DeleteFunc(now.Sinks, func(s mirror.Status) bool {
		return s.State != mirror.Following || s.Tables == 0 || s.Counters.Changes+s.Counters.Copied < uint64(rows)
	}))
}

// call requests a route of the instance, and decodes its status if reply is set.
func (g *gateway) call(method, path string, reply *status.Instance) error {
	token, _ := os.ReadFile(filepath.Join(g.dir, "data", "api-token"))
	request, _ := http.NewRequest(method, "http://"+g.http+"/api/v1/instances/bench"+path, nil) // the URL is sound
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s %s: %s", method, path, response.Status)
	} else if reply == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(reply)
}
