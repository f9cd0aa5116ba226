package instance

import (
	"context"
	"encoding/json"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/deadletter"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/mirror"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/verify"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

func (t *term) newSinks(epoch uint64) *mirror.Set {
	g, config, sources := t.sources, t.Config(), map[string]mirror.Source{}
	for _, r := range g.Runners {
		sources[r.Name] = r
	}
	return mirror.NewSet(mirror.Env{
		Instance: t.name, Epoch: epoch, JetStream: g.JetStream, Store: t.gateway.Store, Writer: t.writer, Plans: g.Plans, Shapes: g.Shapes,
		Sources: sources, SourceConfigs: config.Sources, Snapshot: func() conf.Snapshot { return t.Config().Snapshot },
		NewTarget: deliver.NewSink, DeadLetter: t.storeLetter, SpoolDir: g.SpoolDir, Log: t.log,
	}, config.Sinks)
}

// storeLetter publishes a sink's dead letter. A full stream must take it, since it may be waiting for that sink.
func (t *term) storeLetter(ctx context.Context, letter *deadletter.Letter) error {
	data, err := json.Marshal(letter)
	if err != nil {
		return err
	}
	if source, err := t.sources.Get(letter.Source); err == nil {
		source.Stats.DeadLetters.Add(1)
	}
	return t.writer.Publish(ctx, &stream.Message{Subject: deadletter.Subject(t.name), Data: data, Urgent: true})
}

func (t *term) pauseSink(ctx context.Context, r SinkRequest) (struct{}, error) {
	return struct{}{}, t.sinks.SetPaused(ctx, r.Sink, true)
}

func (t *term) resumeSink(ctx context.Context, r SinkRequest) (struct{}, error) {
	return struct{}{}, t.sinks.SetPaused(ctx, r.Sink, false)
}

func (t *term) recopySink(ctx context.Context, r SinkRequest) (int, error) {
	return t.sinks.Recopy(ctx, r.Sink, r.Tables)
}

func (t *term) verifySink(ctx context.Context, r VerifyRequest, progress *verify.Progress) (*verify.Report, error) {
	found, err := t.sinks.Verify(ctx, r.Sink, r.Table, r.Repair, &progress.Source)
	if err != nil {
		return nil, err
	}
	report := &verify.Report{
		Table: found.Table, Output: t.Config().Sinks[r.Sink].Output, Sink: r.Sink, Position: found.Position,
		Rows: found.Rows, Differing: found.Differing, Repaired: found.Repaired && found.Differing > 0,
	}
	for _, d := range found.Differences {
		report.Differences = append(report.Differences, verify.Difference(d))
	}
	return report, nil
}
