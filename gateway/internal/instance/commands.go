package instance

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/history"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/pipeline"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/snapshot"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/consumers"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/decide"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/letters"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/runner"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/control"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin/lookup"
	"github.com/sluice-cdc/sluice/schema"
)

// The commands that an instance's leader answers.
const (
	StatusCommand control.Command[struct{}, status.Instance]    = "status"
	ResyncCommand control.Command[ResyncRequest, *schema.Table] = "resync"
	// MoveCommand moves a source's cursor, or says what moving it would do.
	MoveCommand control.Command[MoveRequest, runner.Moved] = "move"
	// HandoverCommand passes the instance to the named gateway, or with "" to any, and returns which.
	HandoverCommand control.Command[string, string] = "handover"
	// PurgeCommand removes stored messages, and leaves the cursor where it is.
	PurgeCommand control.Command[PurgeRequest, Purged] = "purge"
	// PluginErrorsCommand lists what plugins have lately said of the rows that they failed on, oldest first.
	PluginErrorsCommand control.Command[struct{}, []PluginError] = "plugin_errors"

	// SnapshotStartCommand answers with the IDs of the snapshots, and SnapshotCancelCommand with how many it ended.
	SnapshotStartCommand  control.Command[SnapshotRequest, []string]   = "snapshot_start"
	SnapshotCancelCommand control.Command[SnapshotRequest, int]        = "snapshot_cancel"
	SnapshotStatusCommand control.Command[struct{}, []snapshot.Status] = "snapshot_status"

	// These act on one sink. A pause is stored, and so outlasts a restart.
	SinkPauseCommand  control.Command[SinkRequest, struct{}] = "sink_pause"
	SinkResumeCommand control.Command[SinkRequest, struct{}] = "sink_resume"
	// SinkRecopyCommand answers with how many tables are to be copied again.
	SinkRecopyCommand control.Command[SinkRequest, int] = "sink_recopy"

	// These act on durable consumers. ConsumerRemoveCommand takes a name.
	ConsumerListCommand   control.Command[struct{}, []status.Consumer]               = "consumer_list"
	ConsumerAddCommand    control.Command[consumers.AddRequest, consumers.Placed]    = "consumer_add"
	ConsumerReplayCommand control.Command[consumers.ReplayRequest, consumers.Placed] = "consumer_replay"
	ConsumerRemoveCommand control.Command[string, struct{}]                          = "consumer_remove"

	// ReplayCommand and DiscardCommand answer with why some of the dead letters stay.
	ReplayCommand  control.Command[letters.Request, map[uint64]string] = "replay"
	DiscardCommand control.Command[letters.Request, map[uint64]string] = "discard"

	// VerifyCommand starts a verification and answers with its ID. Ask VerifyStatusCommand until it gives the report:
	// a verification that nobody asks about is dropped.
	VerifyCommand       control.Command[VerifyRequest, string] = "verify"
	VerifyStatusCommand control.Command[string, VerifyStatus]  = "verify_status"

	// TapCommand reads the named tap, and UntapCommand ends it. With LookupCommand they serve a preview,
	// which runs its own copies of the plugins, on any gateway.
	TapCommand    control.Command[string, pipeline.Samples]   = "tap"
	UntapCommand  control.Command[string, struct{}]           = "untap"
	LookupCommand control.Command[LookupRequest, LookupReply] = "lookup"
)

func (t *term) commands() control.Handlers {
	h, v := control.Handlers{}, &verifier{term: t, running: map[string]*verification{}}
	StatusCommand.Handle(h, func(context.Context, struct{}) (status.Instance, error) { return t.Status(), nil })
	ResyncCommand.Handle(h, t.resync)
	MoveCommand.Handle(h, t.move)
	HandoverCommand.Handle(h, t.handOver)
	PurgeCommand.Handle(h, t.purge)
	PluginErrorsCommand.Handle(h, t.plugins.latestErrors)
	SnapshotStartCommand.Handle(h, t.startSnapshots)
	SnapshotCancelCommand.Handle(h, t.cancelSnapshots)
	SnapshotStatusCommand.Handle(h, func(context.Context, struct{}) ([]snapshot.Status, error) { return t.sources.Snapshots(), nil })
	SinkPauseCommand.Handle(h, t.pauseSink)
	SinkResumeCommand.Handle(h, t.resumeSink)
	SinkRecopyCommand.Handle(h, t.recopySink)
	ConsumerListCommand.Handle(h, func(ctx context.Context, _ struct{}) ([]status.Consumer, error) { return t.monitor.Consumers(ctx) })
	ConsumerAddCommand.Handle(h, t.consumers.Add)
	ConsumerReplayCommand.Handle(h, t.consumers.Replay)
	ConsumerRemoveCommand.Handle(h, t.consumers.Remove)
	ReplayCommand.Handle(h, t.letters.Replay)
	DiscardCommand.Handle(h, t.letters.Discard)
	VerifyCommand.Handle(h, v.start)
	VerifyStatusCommand.Handle(h, v.status)
	TapCommand.Handle(h, t.taps.Read)
	UntapCommand.Handle(h, func(_ context.Context, name string) (struct{}, error) {
		t.taps.Close(name)
		return struct{}{}, nil
	})
	LookupCommand.Handle(h, t.lookUp)
	return h
}

// ResyncRequest asks to replace a table's definition at the cursor.
type ResyncRequest struct {
	Source string      `json:"source,omitempty"`
	Table  schema.Name `json:"table"`
	// Definition is a CREATE TABLE statement. Without it, the server's is taken.
	Definition string `json:"definition,omitempty"`
}

func (t *term) resync(ctx context.Context, r ResyncRequest) (*schema.Table, error) {
	source, err := t.sources.Get(r.Source)
	if err != nil {
		return nil, err
	}
	return source.Resync(ctx, r.Table, r.Definition)
}

// MoveRequest asks to move a cursor.
type MoveRequest struct {
	Source string `json:"source,omitempty"`
	// To is now, earliest, FILE:OFFSET, a GTID, a GTID set or a time.
	To string `json:"to"`
	// Confirmed makes the move. Without it, the reply only describes it.
	Confirmed bool `json:"confirmed,omitempty"`
	// Kind and From are those of the description. With them, a move that has become another is refused.
	Kind decide.MoveKind `json:"kind,omitempty"`
	From string          `json:"from,omitempty"`
	// Force makes a move after which the source halts.
	Force bool `json:"force,omitempty"`
}

// Consent returns what the request agrees to, or nil if it only asks for a description.
func (r MoveRequest) Consent() (*runner.Consent, error) {
	from, err := history.ParseMoment(r.From)
	switch {
	case r.From != "" && (err != nil || from.Point.File == ""):
		return nil, errors.New("from must be FILE:OFFSET, as the move's description gave it")
	case !slices.Contains([]decide.MoveKind{"", decide.Stay, decide.Rewind, decide.Skip, decide.Jump}, r.Kind):
		return nil, errors.New("kind must be stay, rewind, skip or jump, as the move's description gave it")
	case !r.Confirmed:
		return nil, nil
	}
	return &runner.Consent{Described: decide.Described{Kind: r.Kind, From: from.Point}, Force: r.Force}, nil
}

func (t *term) move(ctx context.Context, r MoveRequest) (runner.Moved, error) {
	source, err := t.sources.Get(r.Source)
	if err != nil {
		return runner.Moved{}, err
	}
	consent, err := r.Consent()
	if err != nil {
		return runner.Moved{}, err
	}
	move, err := source.Move(ctx, r.To, consent)
	// The reply does without the positions' own GTID sets, which may be too large for it.
	for _, p := range []*binlog.Position{&move.From, &move.To} {
		if p.File != "" {
			p.GTIDs = binlog.GTIDSet{}
		}
	}
	return move, err
}

// SnapshotRequest names some tables of a source, or with none all that it captures.
type SnapshotRequest struct {
	Source string        `json:"source,omitempty"`
	Tables []schema.Name `json:"tables,omitempty"`
	Where  string        `json:"where,omitempty"`
	Rate   int           `json:"rate,omitempty"`
	// IDs, in place of Tables, names the snapshots to cancel.
	IDs []string `json:"ids,omitempty"`
}

func (t *term) startSnapshots(ctx context.Context, r SnapshotRequest) ([]string, error) {
	source, err := t.sources.Get(r.Source)
	if err != nil {
		return nil, err
	}
	return source.StartSnapshots(ctx, r.Tables, r.Where, r.Rate)
}

func (t *term) cancelSnapshots(ctx context.Context, r SnapshotRequest) (int, error) {
	source, err := t.sources.Get(r.Source)
	if err != nil {
		return 0, err
	}
	return source.CancelSnapshots(ctx, r.Tables, r.IDs)
}

// SinkRequest names a sink. A recopy is of some of its tables, or with none of all.
type SinkRequest struct {
	Sink   string        `json:"sink"`
	Tables []schema.Name `json:"tables,omitempty"`
}

// LookupRequest asks to run one of the instance's declared lookups.
type LookupRequest struct {
	Source string           `json:"source"`
	Name   string           `json:"name"`
	Keys   [][]plugin.Value `json:"keys"`
}

// LookupReply is a lookup's result, or why the plugin should not have asked.
type LookupReply struct {
	Result plugin.LookupResult `json:"result"`
	Bad    lookup.Bad          `json:"bad,omitempty"`
}

func (t *term) lookUp(ctx context.Context, r LookupRequest) (reply LookupReply, err error) {
	source, err := t.sources.Get(r.Source)
	if err != nil {
		return reply, err
	}
	reply.Result, err = lookup.Declared(t.plans.Peek().Lookups).Run(lookup.On(ctx, source.SideLookups), r.Name, r.Keys)
	if errors.As(err, &reply.Bad) {
		return LookupReply{Bad: reply.Bad}, nil
	}
	return reply, err
}
