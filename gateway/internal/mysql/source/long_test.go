package source

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
)

// testLongEventsInFiles reads copies of a binlog file whose last transaction is mostly one long event, and never loads that.
func (r rig) testLongEventsInFiles(t *testing.T) {
	const noise = "INSERT d.t SELECT TO_BASE64(GROUP_CONCAT(SHA2(RAND(), 512))) FROM information_schema.collations, (SELECT 1 FROM information_schema.collations LIMIT 50) few"
	settings := []string{"DO 0"}
	if info := r.src.Info(); !info.MariaDB && info.Version >= 80020 {
		settings = append(settings, "SET binlog_transaction_compression = ON")
	}
	for _, setting := range settings {
		r.db.Exec(t, "FLUSH BINARY LOGS")
		from := r.now(t)
		must(t, r.db.RunScript("SET group_concat_max_len = 1 << 24;"+setting+";"+noise))
		whole, err := os.ReadFile(filepath.Join(r.db.Dir, from.File))
		must(t, err)
		if len(whole) < 2*binlog.MaxBuffered {
			t.Fatalf("%s: the file has only %d bytes", setting, len(whole))
		}
		damaged := bytes.Clone(whole)
		damaged[len(whole)-1000]++
		read := func(data []byte) (rows, commits int, err error) {
			dir := t.TempDir()
			must(t, os.WriteFile(filepath.Join(dir, from.File), data, 0o600))
			folder, err := openFolder(dir)
			must(t, err)
			reader := NewReader(folder, binlog.Position{Point: binlog.Point{File: from.File, Offset: from.Offset}}, dir)
			defer reader.Close()
			err = reader.readToEnd(t.Context(), visitor{
				event: func(e *binlog.Event) error {
					if decode.IsRows(byte(e.Type)) {
						rows++
					}
					return nil
				},
				step: func(step binlog.Step) error {
					if !step.Time.IsZero() {
						commits++
					}
					return nil
				},
			})
			return rows, commits, err
		}
		if rows, commits, err := read(whole); rows != 1 || commits != 1 || !errors.Is(err, io.EOF) {
			t.Errorf("%s: the whole file gave %d rows events, %d commits and %v", setting, rows, commits, err)
		}
		if rows, commits, err := read(whole[:len(whole)-1000]); rows+commits != 0 || !errors.Is(err, io.EOF) {
			t.Errorf("%s: a file that is still being copied gave %d rows events, %d commits and %v", setting, rows, commits, err)
		}
		if _, commits, err := read(damaged); commits != 0 || !fault.IsHalt(err) || !errors.Is(err, binlog.ErrMalformed) {
			t.Errorf("%s: a damaged file gave %d commits and %v", setting, commits, err)
		}
	}
}
