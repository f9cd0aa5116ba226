package source

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
)

// A server rotates after the transaction that fills a file, so only those that commit together with a
// huge one begin past 4 GiB. To get there surely, this test pads a stopped server's file with
// ignorable events, which take no disk, and has the server send it.
func TestOffsetsPastFourGiB(t *testing.T) {
	if os.Getenv("SLUICE_TEST_ALL") == "" {
		t.Skip("reads gigabytes: set SLUICE_TEST_ALL=1")
	}
	db := mysqld.New(t, mysqld.Options{NoGTID: true})
	db.Exec(t, "CREATE DATABASE one; CREATE DATABASE two; FLUSH BINARY LOGS; CREATE DATABASE three")
	if err := db.Stop(); err != nil {
		t.Fatal(err)
	}
	padded := pad(t, filepath.Join(db.Dir, "binlog.000001"))
	if err := db.Restart(); err != nil {
		t.Fatal(err)
	}
	src, err := Open(t.Context(), conf.Source{Address: db.Addr, User: mysqld.User, Password: mysqld.Password, Timeout: 5 * time.Minute, TLS: conf.TLS{Mode: "disabled"}})
	if err != nil {
		t.Fatal(err)
	}
	defer src.Close()

	// Resuming after the first transaction takes an offset that the dump command cannot carry.
	var got []binlog.Point
	from := binlog.Position{Point: binlog.Point{File: "binlog.000001", Offset: padded[1]}}
	reader := NewReader(src, from, "")
	err = reader.scan(t.Context(), visitor{
		event: func(*binlog.Event) error {
			got = append(got, binlog.Point{File: reader.group.txn.File, Offset: reader.group.txn.Offset})
			return nil
		},
		step: func(binlog.Step) error { return nil },
	})
	if err != nil || len(got) != 2 || got[0] != from.Point || got[0].Offset < 1<<32 || got[1].File != "binlog.000002" {
		t.Fatalf("read %v, %v; want %s and one in the next file", got, err, from.Point)
	}
}

// pad puts 4 GiB before a file's first transaction, and returns where its transactions then begin.
func pad(t *testing.T, path string) (transactions []uint64) {
	t.Helper()
	const fillerSize, ignorable = 8 << 20, 0x80
	data, err := os.ReadFile(path)
	file, createErr := os.Create(path)
	if err := errors.Join(err, createErr); err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	offset, le := int64(0), binary.LittleEndian
	put := func(b []byte, at int64) {
		if _, err := file.WriteAt(b, at); err != nil {
			t.Fatal(err)
		}
	}
	// write leaves a hole in place of a filler's zeros.
	write := func(event []byte, body int) {
		end := len(event) - 4
		le.PutUint32(event[13:], uint32(offset)+uint32(len(event)))
		le.PutUint32(event[end:], crc32.ChecksumIEEE(event[:end]))
		put(event[:binlog.HeaderSize+body], offset)
		put(event[end:], offset+int64(end))
		offset += int64(len(event))
	}
	filler := make([]byte, fillerSize)
	filler[4], filler[17] = byte(replication.IGNORABLE_EVENT), ignorable
	le.PutUint32(filler[9:], fillerSize)
	put(data[:binlog.FirstOffset], 0)
	offset = binlog.FirstOffset
	for r := io.Reader(bytes.NewReader(data[binlog.FirstOffset:])); ; {
		event, _, err := readEvent(r, nil)
		if err != nil {
			return transactions
		}
		if replication.EventType(event[4]) == replication.ANONYMOUS_GTID_EVENT {
			for offset < 1<<32 {
				write(filler, 0)
			}
			transactions = append(transactions, uint64(offset))
		}
		write(event, len(event)-binlog.HeaderSize-4)
	}
}
