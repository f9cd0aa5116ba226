package main

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
)

const (
	idleInstances = 100
	idleWindow    = 8 * time.Second
)

// measureIdle watches a gateway whose instances all follow a server that nobody writes to.
func measureIdle(ctx context.Context, db *mysqld.Server, runs int) (string, error) {
	g, err := newGateway(nil)
	if err != nil {
		return "", err
	}
	defer g.remove()
	for i := range idleInstances {
		if err := g.define(fmt.Sprint("i", i), db, "now", ""); err != nil {
			return "", err
		}
	}
	if err := g.start(ctx); err != nil {
		return "", err
	}
	var shares series
	for range runs + 1 {
		before, _ := g.usage()
		if !wait.For(ctx, idleWindow) {
			return "", ctx.Err()
		}
		after, _ := g.usage()
		shares = append(shares, 100*float64(after-before)/float64(idleWindow))
	}
	if !g.ready() {
		return "", fmt.Errorf("not all %d instances are streaming", idleInstances)
	}
	_, peak := g.usage()
	// The first window holds the end of starting up.
	return fmt.Sprintf("%d idle instances: %s %% of a core, target 2; peak %d MB, target 400", idleInstances, shares[1:], peak/1e6), nil
}
