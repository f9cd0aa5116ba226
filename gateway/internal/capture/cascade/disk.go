package cascade

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// minFreeBytes is more than Pebble writes between two commits.
const minFreeBytes = 64 << 20

var errNoRoom = fmt.Errorf("the data directory has less than %d MiB free: make room, or set cascades: ignore", minFreeBytes>>20)

// checkRoom stops the work before the disk is full, which Pebble does not survive.
func checkRoom(dir string) error {
	if usage, err := vfs.Default.GetDiskUsage(dir); err == nil && usage.AvailBytes < minFreeBytes {
		return errNoRoom
	}
	return nil
}

// disk is the file system as Pebble sees it. A commit must outlast the process, but need not outlast a power cut:
// an index that is behind the stream is built anew. Pebble writes its log out only to sync it, so that sync is skipped.
type disk struct {
	vfs.FS
	syncs *atomic.Bool
}

func newDisk(dir string) disk {
	return disk{vfs.OnDiskFull(vfs.Default, func() { // something else has filled it since the last commit
		for checkRoom(dir) != nil {
			time.Sleep(time.Second)
		}
	}), new(atomic.Bool)}
}

// syncing runs work during which no sync is skipped.
func (d disk) syncing(work func() error) error {
	d.syncs.Store(true)
	defer d.syncs.Store(false)
	return work()
}

func (d disk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := d.FS.Create(name, category)
	return d.skipLogSyncs(name, file, err)
}

func (d disk) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := d.FS.ReuseForWrite(old, name, category)
	return d.skipLogSyncs(name, file, err)
}

func (d disk) skipLogSyncs(name string, file vfs.File, err error) (vfs.File, error) {
	if err == nil && filepath.Ext(name) == ".log" {
		return logFile{file, d.syncs}, nil
	}
	return file, err
}

type logFile struct {
	vfs.File
	syncs *atomic.Bool
}

func (f logFile) Sync() error {
	if f.syncs.Load() {
		return f.File.Sync()
	}
	return nil
}

func (f logFile) SyncData() error { return f.Sync() }

// Close syncs, so that a power cut can take only the end of the newest log.
func (f logFile) Close() error { return errors.Join(f.File.Sync(), f.File.Close()) }
