package server

import (
	"bytes"
	"context"
	"log/slog"
	"os"

	"github.com/sluice-cdc/sluice/conf"
)

// warnOfEdits says that a change to sluice.yaml is not in force, which surprises since one to an instance's file is.
func warnOfEdits(ctx context.Context, c *conf.Config, inForce []byte, log *slog.Logger) error {
	if c.Path == "" {
		return nil
	}
	w, err := newWatcher(c, log)
	if err != nil {
		return err
	}
	defer w.close()
	for seen := inForce; ; {
		if w.add(c.Path); !w.wait(ctx) {
			return nil
		}
		text, err := os.ReadFile(c.Path)
		if err != nil || bytes.Equal(text, seen) {
			continue
		}
		if seen = text; !bytes.Equal(text, inForce) {
			log.Warn("the gateway's configuration has changed: restart it to apply that", "file", c.Path)
		}
	}
}
