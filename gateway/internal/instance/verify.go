package instance

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/verify"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/runner"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
	"github.com/sluice-cdc/sluice/schema"
)

const (
	maxVerifications = 4
	verifyAbandoned  = 30 * time.Second
	verifyAnswerWait = 250 * time.Millisecond
)

// VerifyRequest asks to compare a table with the stream, or with a sink.
type VerifyRequest struct {
	Source string      `json:"source,omitempty"`
	Table  schema.Name `json:"table"`
	Output string      `json:"output,omitempty"`
	// Sink, if set, is compared in place of the stream. It repairs at once, and queues no snapshot.
	Sink   string `json:"sink,omitempty"`
	Repair bool   `json:"repair,omitempty"`
}

// VerifyStatus has the rows read so far, and at the end the report.
type VerifyStatus struct {
	SourceRows uint64         `json:"source_rows"`
	StreamRows uint64         `json:"stream_rows"`
	Report     *verify.Report `json:"report,omitempty"`
	// Repair is the ID of the snapshot that was queued to repair the differences.
	Repair string `json:"repair,omitempty"`
}

type verification struct {
	progress  verify.Progress
	abandoned *time.Timer
	done      chan struct{}
	status    VerifyStatus
	err       error
}

// verifier runs a term's verifications.
type verifier struct {
	*term
	lock    sync.Mutex
	running map[string]*verification
}

func (v *verifier) start(ctx context.Context, r VerifyRequest) (string, error) {
	work, err := v.choose(r)
	if err != nil {
		return "", err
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
		job.err = fault.Contain(func() error { return work(ctx, job) })
	})
	return id, nil
}

// choose returns the comparison that a request asks for.
func (v *verifier) choose(r VerifyRequest) (func(context.Context, *verification) error, error) {
	sources := v.sources.Runners // a sink's table may have rows of each
	if r.Sink == "" {
		source, err := v.sources.Get(r.Source)
		if err != nil {
			return nil, err
		}
		sources = []*runner.Runner{source}
	}
	for _, source := range sources {
		if s := source.Status(); s.State == status.Halted {
			return nil, fmt.Errorf("the source is halted, so the stream cannot catch up with it: %s", s.Reason)
		}
	}
	return func(ctx context.Context, job *verification) (err error) {
		if r.Sink != "" {
			job.status.Report, err = v.verifySink(ctx, r, &job.progress)
		} else {
			job.status.Report, job.status.Repair, err = sources[0].Verify(ctx, verify.Options{Table: r.Table, Output: r.Output, Progress: &job.progress}, r.Repair)
		}
		return err
	}, nil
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
		return VerifyStatus{}, fault.Unavailable.Errorf("the gateway restarted, or stopped the verification: run this again")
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
