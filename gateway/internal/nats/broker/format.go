package broker

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

// checkFormat keeps the server, which repairs what it cannot read, off the files of a newer version.
// A folder without the file has format 1.
func checkFormat(dir string) error {
	text, err := os.ReadFile(filepath.Join(dir, "format"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if found := strings.TrimSpace(string(text)); err == nil && found != "1" {
		return fault.Haltf("%s has format %.20s, and this version of Sluice reads up to 1: upgrade Sluice", dir, found)
	}
	return err
}
