package server

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

const natsAddressFile = "nats-address"

// dataDir is the data directory, locked for this process.
type dataDir struct {
	path string
	lock *flock.Flock
	// gateway names this gateway in leases. It is made once for each data directory.
	gateway string
}

func openDataDir(path string) (*dataDir, error) {
	d := &dataDir{path: path, lock: flock.New(filepath.Join(path, "lock"))}
	if err := os.MkdirAll(d.spool(), 0o700); err != nil {
		return nil, fmt.Errorf("%w: choose a data_dir (--data-dir) that this user may write to", err)
	}
	locked, err := d.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("another Sluice process is using the data directory %s: stop it, or choose another data_dir (--data-dir)", path)
	}
	if d.gateway, err = d.readOrName(); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *dataDir) spool() string { return filepath.Join(d.path, "spool") }

func (d *dataDir) close() { _, _ = os.Remove(filepath.Join(d.path, natsAddressFile)), d.lock.Unlock() }

func (d *dataDir) noteNATS(address string) error {
	return os.WriteFile(filepath.Join(d.path, natsAddressFile), []byte(address+"\n"), 0o600)
}

// NATSAddress returns the host and port of NATS for the gateway that runs on a data directory,
// or "" after a clean stop. A killed gateway's address stays until the next one starts.
func NATSAddress(dataDir string) string {
	address, _ := os.ReadFile(filepath.Join(dataDir, natsAddressFile))
	return strings.TrimSpace(string(address))
}

func (d *dataDir) readOrName() (string, error) {
	file := filepath.Join(d.path, "gateway")
	stored, err := os.ReadFile(file)
	if name := strings.TrimSpace(string(stored)); name != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return name, err
	}
	host, err := os.Hostname()
	if err != nil {
		return "", err
	}
	host, _, _ = strings.Cut(host, ".")
	name := host + "-" + strings.ToLower(rand.Text()[:6])
	return name, os.WriteFile(file, []byte(name+"\n"), 0o600)
}
