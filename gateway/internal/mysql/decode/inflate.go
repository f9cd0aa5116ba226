package decode

import (
	"bytes"
	"compress/flate"
	"errors"
	"hash/adler32"
	"io"
	"sync"

	"github.com/sluice-cdc/sluice/internal/codec"
)

var errCompressed = errors.New("compressed data is malformed, or holds more than 1 GiB")

// inflater is kept between values because a flate reader is costly to make.
type inflater struct {
	source bytes.Reader
	flate  io.ReadCloser
}

var inflaters = sync.Pool{New: func() any { return &inflater{flate: flate.NewReader(nil)} }}

// inflate reads what MariaDB compressed: a header byte, the original size, and a zlib or bare deflate stream.
// The size that is claimed is trusted only as far as deflate could reach it.
func inflate(data []byte) ([]byte, error) {
	const method, zlib, bare, sizeBytes = 0xf0, 0x80, 0x08, 0x07
	const bestRatio = 1032
	r := reader{rest: data}
	header := r.fixed(1)
	size := bigEndian(r.bytes(header & sizeBytes))
	wrapped := header&bare == 0
	if wrapped {
		r.bytes(2)
	}
	if r.short || header&method != zlib || size > codec.MaxRowSize {
		return nil, errCompressed
	}
	f := inflaters.Get().(*inflater)
	defer inflaters.Put(f)
	f.source.Reset(r.rest)
	defer f.source.Reset(nil)
	if err := f.flate.(flate.Resetter).Reset(&f.source, nil); err != nil {
		return nil, errCompressed
	}
	plain := bytes.NewBuffer(make([]byte, 0, min(size, bestRatio*uint64(len(data)))+bytes.MinRead))
	if n, err := plain.ReadFrom(io.LimitReader(f.flate, int64(size)+1)); err != nil || uint64(n) != size {
		return nil, errCompressed
	}
	if trailer := r.rest[len(r.rest)-f.source.Len():]; wrapped && bigEndian(trailer) != uint64(adler32.Checksum(plain.Bytes())) {
		return nil, errCompressed
	}
	return plain.Bytes(), nil
}

// decompressing reads a COMPRESSED column. A value too short to gain is stored as it is, after a zero.
func decompressing(convert converter) converter {
	return func(dst, raw []byte) ([]byte, error) {
		if len(raw) == 0 {
			return dst, nil
		}
		if raw[0] == 0 {
			return convert(dst, raw[1:])
		}
		plain, err := inflate(raw)
		if err != nil {
			return dst, err
		}
		return convert(dst, plain)
	}
}
