package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// measureSaving times a script's way from its file to a stored row, while rows keep coming.
// The first script of a new gateway also pays for compiling the engine.
func measureSaving(ctx context.Context, db *mysqld.Server, runs int) (string, error) {
	if err := db.RunScript("CREATE DATABASE live; CREATE TABLE live.t " + plainTable + "; INSERT live.t VALUES (1, 0, '', '')"); err != nil {
		return "", err
	}
	g, err := startLive(ctx, db)
	if err != nil {
		return "", err
	}
	defer g.remove()
	js, stream, err := g.connect(ctx)
	if err != nil {
		return "", err
	}
	defer js.Conn().Close()
	var delays series
	for run := range 1 + runs {
		path, mark := filepath.Join(g.dir, "tidy.ts"), fmt.Sprintf(`"version %d"`, run)
		saved := time.Now()
		err := os.WriteFile(path, fmt.Appendf(nil, "export default (change) => { change.after.pad = %s }", mark), 0o600)
		if err == nil && run == 0 {
			err = g.define("bench", db, "now", fmt.Sprintf("plugins: [{use: '%s'}]", path))
		}
		if err != nil {
			return "", err
		}
		if err := g.await(ctx, mark, 5*time.Millisecond, func() bool {
			_, _ = db.DB().ExecContext(ctx, "UPDATE live.t SET k = k + 1") // the wait fails if this does
			last, err := stream.GetLastMsgForSubject(ctx, "cdc.bench.live.t")
			return err == nil && bytes.Contains(last.Data, []byte(mark))
		}); err != nil {
			return "", err
		}
		delays = append(delays, time.Since(saved).Seconds())
	}
	return fmt.Sprintf("A saved script is in force after %s s, and a gateway's first after %.2f s; target 1", delays[1:], delays[0]), nil
}
