// Package preview shows what a candidate plugin would change in an instance's real traffic.
// The leader only copies changes out. Both chains run here as copies, so the live one never waits for them.
package preview

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/format/jsonformat"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

const callTimeout = 30 * time.Second

// Preview is one comparison of a candidate with the live chain.
type Preview struct {
	NATS     *nats.Conn
	Store    *store.Store
	Host     *plugin.Host
	Instance string

	Candidate conf.Plugin
	// Module is the candidate's, unless that is a stock plugin.
	Module []byte
	Place  plan.Place
	// The preview ends after Duration, or after Limit changes if that is set.
	Limit    uint
	Duration time.Duration
	// Notify is told what is compared, once every later change will be seen.
	Notify       func(text string)
	OnDifference func(Difference) error
	// OnState is told the instance's state after Notify, and whenever that changes. Unless it is streaming, text says what that means.
	OnState func(state status.State, text string)
	// OnLog is given each line that the candidate prints. A line may quote an unmasked row, so it goes to no log.
	OnLog func(text string)
	// OnProgress is called whenever the counts have grown.
	OnProgress func(Counts)

	Counts

	live, candidate side
	watched         watched
	// source is that of the change at hand.
	source string
}

// Counts says how many changes went through both chains, how many of them differ, and how many passed too fast.
type Counts struct {
	Compared  uint `json:"compared"`
	Differing uint `json:"differing"`
	Missed    uint `json:"missed"`
}

// Run reports each difference, until ctx ends or a limit is reached.
func (p *Preview) Run(ctx context.Context) error {
	description, err := p.load(ctx)
	if err != nil {
		return err
	}
	defer p.candidate.plan.Release()
	defer p.live.plan.Release()
	tap := rand.Text()
	defer func() {
		_, _ = instance.UntapCommand.CallWithin(context.WithoutCancel(ctx), time.Second, p.NATS, p.Instance, tap) // it would expire anyway
	}()
	if err := p.compareNext(ctx, tap); err != nil {
		return err
	}
	p.Notify(description)
	p.watched.heard = time.Now().Add(-stateInterval) // so the state is asked for at once
	ctx, cancel := context.WithTimeout(ctx, p.Duration)
	defer cancel()
	for err == nil && !p.enough() {
		before := p.Counts
		if err = p.watchState(ctx, tap); err == nil {
			err = p.compareNext(ctx, tap)
		}
		if p.Counts != before {
			p.OnProgress(p.Counts)
		}
		if err != nil {
			err = p.awaitLeader(ctx, err)
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (p *Preview) enough() bool { return p.Limit > 0 && p.Compared >= p.Limit }

// load builds both chains and says how they differ.
func (p *Preview) load(ctx context.Context) (string, error) {
	found, err := instance.StatusCommand.CallWithin(ctx, callTimeout, p.NATS, p.Instance, struct{}{})
	if err != nil {
		return "", err
	}
	builder := &plan.Builder{
		Instance: p.Instance, Host: p.Host, Store: p.Store, MaxPayload: stream.MaxPayload(p.NATS),
		NewFormat: func(o conf.Output) (format.Format, error) { return jsonformat.New(o), nil },
	}
	live, err := builder.Recall(ctx, found.Chain)
	if err != nil {
		return "", err
	}
	amended, place, err := live.Amend(ctx, p.Host, p.Place, p.Candidate, p.Module)
	if err != nil {
		return "", err
	}
	builder.Env = func(d *plan.Definition) plugin.Env {
		if d == live {
			return plugin.Env{Lookup: p.lookUp}
		}
		return plugin.Env{Lookup: p.lookUp, Log: slog.New(printed{plugin: plugin.Name(p.Candidate.Use), send: p.OnLog})}
	}
	if p.candidate.plan, err = builder.Build(ctx, amended); err != nil {
		return "", err
	}
	if p.live.plan, err = builder.Build(ctx, live); err != nil {
		p.candidate.plan.Release()
	}
	return fmt.Sprintf("previewing %s on %s, %s", p.Candidate.Use, p.Instance, place), err
}

// lookUp asks the leader, which has the source's address and password.
func (p *Preview) lookUp(ctx context.Context, name string, keys [][]plugin.Value) (plugin.LookupResult, error) {
	reply, err := instance.LookupCommand.CallWithin(ctx, callTimeout, p.NATS, p.Instance, instance.LookupRequest{Source: p.source, Name: name, Keys: keys})
	if reply.Bad != "" {
		err = reply.Bad
	}
	return reply.Result, err
}
