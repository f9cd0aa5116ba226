package source

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/change/spill"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
)

// maxWindow is what zstd needs at the server's highest compression level.
const maxWindow = 128 << 20

// inflate assembles the events of a compressed transaction.
func (r *Reader) inflate(e *binlog.Event, at change.Event) error {
	events, compressed, err := binlog.ParsePayload(e.Body)
	if err != nil {
		return err
	}
	e.Body = events
	payload := e.Reader()
	// No row is delivered before the checksum is known to be right, and that comes last.
	if e.Len() > len(e.Body) && !r.statementsOnly {
		checked := spill.Buffer{Dir: r.spoolDir}
		defer checked.Reset()
		if _, err := e.WriteTo(&checked); err != nil {
			return fmt.Errorf("read a compressed transaction: %w", err)
		}
		payload = checked.Reader(0)
	}
	err = r.inflater.each(payload, compressed, func(inner *binlog.Event) error { return r.assemble(inner, at) })
	return cmp.Or(e.Skip(), err) // to zstd, a lost connection looks like bad data
}

// inflater streams the events of a compressed transaction.
type inflater struct {
	decoder *zstd.Decoder
	event   []byte
}

func (f *inflater) each(r io.Reader, compressed bool, visit func(*binlog.Event) error) (err error) {
	if compressed {
		if err := f.reset(r); err != nil {
			return err
		}
		r = f
	}
	var e binlog.Event
	for {
		var rest io.Reader
		switch f.event, rest, err = readEvent(r, f.event); {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return fmt.Errorf("%w: a compressed transaction ends inside an event", binlog.ErrMalformed)
		case err != nil:
			return err
		}
		if e, err = binlog.ParseHead(f.event, rest, false); err != nil {
			return err
		}
		if e.Type == replication.TRANSACTION_PAYLOAD_EVENT {
			return fmt.Errorf("%w: a compressed transaction inside another", binlog.ErrMalformed)
		}
		if err := visit(&e); err != nil {
			return err
		}
		if err := e.Skip(); err != nil {
			return err
		}
	}
}

func (f *inflater) reset(r io.Reader) (err error) {
	if f.decoder == nil {
		f.decoder, err = zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		return err
	}
	return f.decoder.Reset(r)
}

// Read reads the inflated bytes.
func (f *inflater) Read(p []byte) (int, error) {
	n, err := f.decoder.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: compressed transaction: %w", binlog.ErrMalformed, err)
	}
	return n, err
}

func (f *inflater) close() {
	if f.decoder != nil {
		f.decoder.Close()
	}
}
