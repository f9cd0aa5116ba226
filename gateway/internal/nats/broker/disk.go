package broker

import (
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/nats-io/nats-server/v2/server"
)

func freeBytes(dir string) (int64, error) {
	var disk syscall.Statfs_t
	err := syscall.Statfs(dir, &disk)
	return int64(disk.Bavail) * int64(disk.Bsize), err //nolint:unconvert // its type differs between systems
}

// Disk is what the embedded server's disk holds and has room for.
type Disk struct {
	Free int64
	// Files and Messages have each stream's size by its name. Its files also hold some of what was trimmed.
	Files, Messages map[string]int64
}

// Disk measures the disk.
func (e *Embedded) Disk() (d Disk, err error) {
	account, err := e.server().JszAccount(&server.JSzOptions{Account: server.DEFAULT_GLOBAL_ACCOUNT, Streams: true})
	if err != nil {
		return d, err
	}
	d.Files, d.Messages = map[string]int64{}, map[string]int64{}
	for _, stream := range account.Streams {
		d.Messages[stream.Name] = int64(stream.State.Bytes)
		folder := filepath.Join(e.dir, server.JetStreamStoreDir, account.Id, "streams", stream.Name)
		_ = filepath.Walk(folder, func(_ string, file fs.FileInfo, err error) error {
			if err == nil && !file.IsDir() { // trimming may remove a file meanwhile
				d.Files[stream.Name] += file.Size()
			}
			return nil
		})
	}
	d.Free, err = freeBytes(e.dir)
	return d, err
}
