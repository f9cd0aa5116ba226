package binlog

import (
	"bytes"
	"compress/flate"
	"errors"
	"hash/adler32"
	"io"
	"sync"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice-cdc/sluice/internal/codec"
)

var errCompressed = errors.New("compressed data is malformed, or holds more than 1 GiB")

// inflater is kept between values because a flate reader is costly to make.
type inflater struct {
	source bytes.Reader
	flate  io.ReadCloser
}

var inflaters = sync.Pool{New: func() any { return &inflater{flate: flate.NewReader(nil)} }}

// Inflate reads what MariaDB compressed: a header byte, the original size, and a zlib or bare deflate stream.
// The size that is claimed is trusted only as far as deflate could reach it.
func Inflate(data []byte) ([]byte, error) {
	const method, zlib, bare, sizeBytes = 0xf0, 0x80, 0x08, 0x07
	const bestRatio = 1032
	r := Fields{Rest: data}
	header := r.Uint(1)
	size := mysql.BFixedLengthInt(r.Bytes(int(header & sizeBytes)))
	wrapped := header&bare == 0
	if wrapped {
		r.Bytes(2)
	}
	if r.Short || header&method != zlib || size > codec.MaxRowSize {
		return nil, errCompressed
	}
	f := inflaters.Get().(*inflater)
	defer inflaters.Put(f)
	f.source.Reset(r.Rest)
	defer f.source.Reset(nil)
	if err := f.flate.(flate.Resetter).Reset(&f.source, nil); err != nil {
		return nil, errCompressed
	}
	plain := bytes.NewBuffer(make([]byte, 0, min(size, bestRatio*uint64(len(data)))+bytes.MinRead))
	if n, err := plain.ReadFrom(io.LimitReader(f.flate, int64(size)+1)); err != nil || uint64(n) != size {
		return nil, errCompressed
	}
	if trailer := r.Rest[len(r.Rest)-f.source.Len():]; wrapped && mysql.BFixedLengthInt(trailer) != uint64(adler32.Checksum(plain.Bytes())) {
		return nil, errCompressed
	}
	return plain.Bytes(), nil
}
