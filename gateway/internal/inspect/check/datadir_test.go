package check

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-cdc/sluice/conf"
)

func TestStoredFilesOfAnotherUserAreRefused(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("", "data") // not t.TempDir, which is closed to the user below
	must(err)
	defer os.RemoveAll(dir)
	config, block := &conf.Config{DataDir: dir}, filepath.Join(dir, "nats", "1.blk")
	must(StoredFiles(config))
	must(errors.Join(os.Mkdir(filepath.Dir(block), 0o700), os.WriteFile(block, nil, 0o600), os.Mkdir(filepath.Join(dir, "lost+found"), 0)))
	if os.Getuid() == 0 { // root may use any file
		const nobody = 65534
		must(errors.Join(os.Chown(dir, nobody, -1), os.Chown(filepath.Dir(block), nobody, -1), os.Chown(block, nobody, -1)))
		must(syscall.Setreuid(nobody, 0))
		defer func() { must(syscall.Setreuid(0, 0)) }()
	}
	must(StoredFiles(config))

	must(os.Chmod(block, 0o400))
	if err := StoredFiles(config); err == nil || !strings.Contains(err.Error(), block) || !strings.Contains(err.Error(), "chown -R") {
		t.Errorf("got %v", err)
	}
}
