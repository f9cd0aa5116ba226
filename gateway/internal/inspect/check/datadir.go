package check

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/broker"
)

// StoredFiles fails if this user may not use all of the embedded server's files. NATS would start without those.
func StoredFiles(config *conf.Config) error {
	if config.NATS.URL != "" {
		return nil
	}
	const readAndWrite = 0o6
	return filepath.WalkDir(filepath.Join(config.DataDir, broker.Folder), func(path string, _ fs.DirEntry, _ error) error {
		if !errors.Is(syscall.Access(path, readAndWrite), fs.ErrPermission) {
			return nil
		}
		return fmt.Errorf("this user may not read and write %s, as happens once root has run Sluice there: run sudo chown -R %d %s",
			path, syscall.Getuid(), fault.ShellQuote(config.DataDir))
	})
}
