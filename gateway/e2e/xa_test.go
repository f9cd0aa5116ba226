package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

func prepareXA(id, statement string) string {
	return strings.ReplaceAll("XA START @; "+statement+"; XA END @; XA PREPARE @;", "@", "'"+id+"'")
}

func TestTheCommitOfAPurgedXATransactionHalts(t *testing.T) {
	t.Parallel()
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) {
			db := mysqld.New(t, mysqld.Options{Version: version})
			db.Exec(t, "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY)")
			early, lost, undone, empty := ownSession(t, db), ownSession(t, db), ownSession(t, db), ownSession(t, db)
			early(prepareXA("early", "INSERT d.t VALUES (1)"))
			lost(prepareXA("lost", "INSERT d.t VALUES (2)"))
			empty(prepareXA("empty", "SELECT id FROM d.t"))
			g := gateway.New(t)
			source := "source: {url: '" + db.URL() + "'}"
			g.Instance("saw", source)
			g.StartReady()
			seen := ownSession(t, db)
			seen(prepareXA("seen", "INSERT d.t VALUES (3)"))
			undone(prepareXA("undone", "INSERT d.t VALUES (-1)"))
			early("XA COMMIT 'early'")
			requireLines(t, changeLines(t, g, db, "saw"), `insert t {"id":1}`)
			purgeBinlog(t, db)
			g.Instance("late", source)
			g.WaitReady("late")
			requireLines(t, changeLines(t, g, db, "saw"), `insert t {"id":1}`)
			g.Stop()

			// No rows are missing yet.
			undone("XA ROLLBACK 'undone'")
			empty("XA COMMIT 'empty'")
			db.Exec(t, "INSERT d.t VALUES (4)")
			g.StartReady()
			requireLines(t, changeLines(t, g, db, "late"), `insert t {"id":4}`)
			requireLines(t, changeLines(t, g, db, "saw"), `insert t {"id":1}`, `insert t {"id":4}`)

			lost("XA COMMIT 'lost'")
			db.Exec(t, "INSERT d.t VALUES (5)")
			for _, instance := range []string{"saw", "late"} {
				mendHalt(t, g, instance, "x'6c6f7374'")
			}
			seen("XA COMMIT 'seen'")
			for _, instance := range []string{"saw", "late"} {
				mendHalt(t, g, instance, "x'7365656e'")
			}
			requireLines(t, changeLines(t, g, db, "late"), `insert t {"id":4}`, `insert t {"id":5}`)
			mustRun(t, g, "snapshot", "start", "d.t", "--wait", "-i", "late")
			requireFolds(t, gateway.Connect(t, g.NATS), db, "late", "d")
		})
	}
}

// mendHalt waits for a halt that names a cause, and runs the command that status offers for it.
func mendHalt(t *testing.T, g *gateway.Gateway, instance, cause string) {
	t.Helper()
	var status [1]struct{ Reason, Mend string }
	g.Await("a halt for "+cause, func() bool {
		output, _ := g.Run("status", instance, "--json")
		return json.NewDecoder(strings.NewReader(output)).Decode(&status) == nil && strings.Contains(status[0].Reason, cause)
	})
	mustRun(t, g, append(strings.Fields(status[0].Mend)[1:], "--yes")...)
}
