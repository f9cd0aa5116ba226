package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"

	"github.com/sluice-cdc/sluice/gateway/internal/binlog"
)

// maxWindow is what zstd needs at the server's highest compression level.
const maxWindow = 128 << 20

// inflater streams the events of a compressed transaction, one in memory at a time.
type inflater struct {
	decoder *zstd.Decoder
	event   []byte
}

func (f *inflater) each(payload []byte, visit func(*binlog.Event) error) error {
	data, compressed, err := binlog.ParsePayload(payload)
	if err != nil {
		return err
	}
	var r io.Reader = bytes.NewReader(data)
	if compressed {
		if r, err = f.decompress(r); err != nil {
			return err
		}
	}
	var e binlog.Event
	for {
		raw, err := readEvent(r, f.event)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("%w: compressed transaction: %w", binlog.ErrMalformed, err)
		}
		if cap(raw) <= readBufferSize {
			f.event = raw
		}
		if e, err = binlog.Parse(raw, false); err != nil {
			return err
		}
		if e.Type == replication.TRANSACTION_PAYLOAD_EVENT {
			return fmt.Errorf("%w: a compressed transaction inside another", binlog.ErrMalformed)
		}
		if err := visit(&e); err != nil {
			return err
		}
	}
}

func (f *inflater) decompress(r io.Reader) (_ io.Reader, err error) {
	if f.decoder == nil {
		f.decoder, err = zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		return f.decoder, err
	}
	return f.decoder, f.decoder.Reset(r)
}

func (f *inflater) close() {
	if f.decoder != nil {
		f.decoder.Close()
	}
}
