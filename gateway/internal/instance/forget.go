package instance

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
)

const (
	forgetInterval = 10 * time.Minute
	forgetTimeout  = 30 * time.Second
	// moduleGrace keeps a module whose chain or push is still being stored, also by a gateway whose clock is off.
	moduleGrace = time.Hour
)

// moduleSweeps lets one instance at a time look after the modules, which all share.
var moduleSweeps = rate.Sometimes{Interval: forgetInterval}

// forgetChains frees what the store holds of chains that can never run again.
func (t *term) forgetChains(ctx context.Context) {
	limited, cancel := context.WithTimeout(ctx, forgetTimeout)
	defer cancel()
	inUse := []string{t.plans.Peek().Version}
	for _, source := range t.writer.Sources() {
		for _, cut := range t.writer.Cursor(source).Cuts {
			inUse = append(inUse, cut.Chain)
		}
	}
	err := t.builder.Forget(limited, inUse)
	if err == nil {
		moduleSweeps.Do(func() { err = plan.ForgetModules(limited, t.gateway.Store, time.Now().Add(-moduleGrace)) })
	}
	if err != nil && ctx.Err() == nil {
		t.log.Warn("cannot delete old chains and modules; trying again later", "reason", err)
	}
}
