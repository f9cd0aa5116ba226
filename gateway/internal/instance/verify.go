package instance

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/verify"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/control"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin/lookup"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
	"github.com/sluice-cdc/sluice/schema"
)

// VerifyCommand starts a verification and answers with its ID. Ask VerifyStatusCommand until it gives the report:
// a verification that nobody asks about is dropped.
const (
	VerifyCommand       control.Command[VerifyRequest, string] = "verify"
	VerifyStatusCommand control.Command[string, VerifyStatus]  = "verify_status"
)

const (
	maxVerifications = 4
	verifyAbandoned  = 30 * time.Second
	verifyAnswerWait = 250 * time.Millisecond
)

// VerifyRequest asks to compare a table with the stream.
type VerifyRequest struct {
	Source string      `json:"source,omitempty"`
	Table  schema.Name `json:"table"`
	Output string      `json:"output,omitempty"`
	Repair bool        `json:"repair,omitempty"`
}

// VerifyStatus has the rows read so far, and at the end the report.
type VerifyStatus struct {
	SourceRows uint64         `json:"source_rows"`
	StreamRows uint64         `json:"stream_rows"`
	Report     *verify.Report `json:"report,omitempty"`
	// Repair is the ID of the snapshot that was queued to mend the differences.
	Repair string `json:"repair,omitempty"`
}

type verification struct {
	progress  verify.Progress
	abandoned *time.Timer
	done      chan struct{}
	status    VerifyStatus
	err       error
}

// verifier runs a session's verifications.
type verifier struct {
	*session
	lock    sync.Mutex
	running map[string]*verification
}

func (s *session) handleVerify(h control.Handlers) {
	v := &verifier{session: s, running: map[string]*verification{}}
	VerifyCommand.Handle(h, v.start)
	VerifyStatusCommand.Handle(h, v.status)
}

func (v *verifier) start(ctx context.Context, r VerifyRequest) (string, error) {
	m, err := v.member(r.Source)
	if err != nil {
		return "", err
	}
	if state, reason := m.condition.get(); state == Halted {
		return "", fmt.Errorf("the source is halted, so the stream cannot catch up with it: %s", reason)
	}
	v.lock.Lock()
	defer v.lock.Unlock()
	if len(v.running) == maxVerifications {
		return "", fmt.Errorf("%d verifications are running already: wait for one to end", maxVerifications)
	}
	ctx, cancel := context.WithCancel(ctx)
	id, job := rand.Text(), &verification{done: make(chan struct{})}
	job.abandoned = time.AfterFunc(verifyAbandoned, func() {
		cancel()
		v.forget(id)
	})
	v.running[id] = job
	v.verifying.Go(func() {
		defer close(job.done)
		defer cancel()
		job.err = fault.Contain(func() error { return m.verifyTable(ctx, r, job) })
	})
	return id, nil
}

func (v *verifier) forget(id string) {
	v.lock.Lock()
	defer v.lock.Unlock()
	delete(v.running, id)
}

func (v *verifier) status(_ context.Context, id string) (VerifyStatus, error) {
	v.lock.Lock()
	job := v.running[id]
	v.lock.Unlock()
	if job == nil {
		return VerifyStatus{}, errors.New("the gateway restarted, or stopped the verification: run this again")
	}
	job.abandoned.Reset(verifyAbandoned)
	select {
	case <-job.done:
		v.forget(id)
		return job.status, job.err
	case <-time.After(verifyAnswerWait):
		return VerifyStatus{SourceRows: job.progress.Source.Load(), StreamRows: job.progress.Stream.Load()}, nil
	}
}

func (m *member) verifyTable(ctx context.Context, r VerifyRequest, job *verification) error {
	conn, err := m.connectForRows(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	s := m.session
	current := s.plans.Acquire()
	if current == nil {
		return errors.New("the instance is stopping")
	}
	defer current.Release()
	report, err := verify.Run(lookup.On(ctx, m.previewLookups), verify.Options{
		Instance: s.name, Source: m.name, Table: r.Table, Output: r.Output, Conn: conn, Plan: current, Catalog: m.catalog,
		Writer: m.writer, JetStream: s.gateway.JetStream, Shapes: s.shapes, SpoolDir: s.gateway.SpoolDir, Progress: &job.progress,
	})
	if job.status.Report = report; err != nil || !r.Repair || report.Repair == nil {
		return err
	}
	ids, err := m.enqueue(ctx, []cursor.Snapshot{*report.Repair})
	if err == nil {
		job.status.Repair = ids[0]
	}
	return err
}
