package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/targets"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

func newRedis(t *testing.T) targets.Server {
	redis, err := targets.Redis.Start(t.TempDir())
	requireNoError(t, err)
	t.Cleanup(redis.Close)
	return redis
}

func hostOf(target targets.Server) string {
	return target.URL()[strings.LastIndex(target.URL(), "@")+1:]
}

// idTable and oneRow put a row into a target behind its sink's back.
func idTable(name schema.Name) *abi.Table {
	return &abi.Table{Schema: name.Schema, Name: name.Table, Columns: []abi.Column{{Name: "id", Kind: abi.Int}}, Key: []int{0}}
}

func oneRow(id string) func() []targets.Row {
	rows := []targets.Row{{"id": &id}}
	return func() (next []targets.Row) {
		next, rows = rows, nil
		return next
	}
}

// sinkBench is a gateway with one sink, and the alarms that it has sent.
type sinkBench struct {
	*pluginBench
	redis  targets.Server
	alarms alarmBook
}

var shopTable = idTable(schema.Name{Schema: "shop", Table: "t"})

func TestAnOperatorRunsASink(t *testing.T) {
	t.Parallel()
	b := &sinkBench{pluginBench: &pluginBench{Gateway: gateway.New(t, "alarms: {lag: 1s}"), t: t, db: mysqld.New(t, mysqld.Options{})}, redis: newRedis(t)}
	b.db.Exec(t, "CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, note TEXT); CREATE TABLE shop.log (line TEXT)")
	b.insert(1, 3, "'old'")
	b.Env = []string{"SLUICE_SOURCE=" + b.db.URL(), "SLUICE_SINK=" + b.redis.URL()}
	b.beginListening()
	for _, step := range []func(){b.showsItself, b.verifiesAndRepairs, b.outlastsItsTarget, b.staysPaused} {
		step()
	}
	_, page := b.Get("/metrics")
	requireNoSecret(t, b.Log()+page)
}

func (b *sinkBench) beginListening() {
	b.begin()
	_, err := b.js.Conn().Subscribe("_sluice.*.alarm.>", func(msg *nats.Msg) { b.alarms.hear(msg.Data) })
	requireNoError(b.t, errors.Join(err, b.js.Conn().Flush()))
}

func (b *sinkBench) awaitPrinted(command string, texts ...string) {
	b.t.Helper()
	b.Await(fmt.Sprint("sluice ", command, " to print ", texts), func() bool {
		output, _ := b.Run(strings.Fields(command)...)
		requireNoSecret(b.t, output)
		return holdsPatterns(output, texts)
	})
}

func (b *sinkBench) awaitAlarm(alarm, text string) {
	b.t.Helper()
	b.Await(alarm, func() bool {
		heard, ok := b.alarms.Load("default " + alarm)
		requireNoSecret(b.t, fmt.Sprint(heard))
		return ok && strings.Contains(fmt.Sprint(heard), text)
	})
}

func (b *sinkBench) stored() int {
	rows, err := b.redis.Rows(b.t.Context(), shopTable)
	requireNoError(b.t, err)
	return len(rows)
}

func (b *sinkBench) showsItself() {
	b.awaitSample(3, "default", "sink_copied_rows_total", `sink="redis"`)
	b.awaitSample(1, "default", "sink_state", `state="following"`)
	b.insert(4, 5, "'new'")
	b.awaitSample(2, "default", "sink_changes_total")
	b.awaitSample(1, "default", "sink_tables_left_out")
	for _, command := range []string{"status", "sink list"} {
		requirePatterns(b.t, requirePrints(b.t, b.Gateway, command),
			"redis: following, redis://"+hostOf(b.redis)+", lag …, 1 table, 2 changes, 3 rows copied", "left out  shop.log: ")
	}
	requireNoSecret(b.t, requirePrints(b.t, b.Gateway, "instance get default", "redis://default:***@"))
	requirePrints(b.t, b.Gateway, "__complete sink pause r", "redis\n")
	requirePatterns(b.t, requireExit(b.t, b.Gateway, 1, "sink pause cache"), `no sink "cache"`, "redis")
}

func (b *sinkBench) verifiesAndRepairs() {
	const verify = "verify shop.t --sink redis"
	requirePrints(b.t, b.Gateway, verify, "shop.t in sink redis at ", "5 rows, all match")
	b.db.Exec(b.t, "SET sql_log_bin = 0; UPDATE shop.t SET note = 'unlogged' WHERE id = 1; DELETE FROM shop.t WHERE id = 2; INSERT shop.t VALUES (6, ''); SET sql_log_bin = 1")
	requirePatterns(b.t, requireExit(b.t, b.Gateway, 1, verify), `different  {"id":1}  note`, "extra      …2", `missing    {"id":6}`, "3 differ", "--repair")
	requirePrints(b.t, b.Gateway, verify+" --repair", "3 differ", "repaired 3 rows")
	requirePrints(b.t, b.Gateway, verify, "5 rows, all match")
	requirePrints(b.t, b.Gateway, "snapshot status", "no snapshots")

	b.db.Exec(b.t, "SET sql_log_bin = 0; INSERT shop.t VALUES (7, ''); SET sql_log_bin = 1")
	if requirePrints(b.t, b.Gateway, "sink recopy redis shop.t --wait", "queued 1 table", "done"); b.stored() != 6 {
		b.t.Errorf("the target has %d rows after the copy, want 6", b.stored())
	}
}

func (b *sinkBench) outlastsItsTarget() {
	b.redis.Kill()
	b.insert(8, 8, "''")
	b.awaitAlarm("sink_failing raised", "sink redis is retrying: ")
	b.awaitAlarm("sink_lag raised", "sink redis is ")
	b.awaitPrinted("status", "default  streaming", "redis: retrying", "reason    ", "needs attention: sink redis of default")
	b.awaitSampleOver(0, "default", "sink_errors_total")
	b.awaitSampleOver(1, "default", "sink_lag_seconds")
	if code, body := b.Get("/readyz"); code != http.StatusOK {
		b.t.Errorf("/readyz gave %d %s", code, body)
	}
	requireNoError(b.t, b.redis.Restart())
	b.awaitAlarm("sink_failing cleared", "")
	b.awaitAlarm("sink_lag cleared", "")
	b.Await("the row that waited", func() bool { return b.stored() == 7 })
}

func (b *sinkBench) staysPaused() {
	requirePrints(b.t, b.Gateway, "sink pause redis", "paused redis")
	b.insert(9, 9, "''")
	b.Stop()
	b.StartReady()
	b.awaitSampleOver(1, "default", "sink_lag_seconds")
	if requirePrints(b.t, b.Gateway, "status", "redis: paused"); b.stored() != 7 {
		b.t.Error("a paused sink wrote a row")
	}
	requirePatterns(b.t, requireExit(b.t, b.Gateway, 1, "sink recopy redis --wait"), "sluice sink resume")
	requirePrints(b.t, b.Gateway, "sink resume redis", "resumed redis")
	b.Await("the row that waited", func() bool { return b.stored() == 8 })
}

func TestARefusedRowHaltsASinkOrBecomesItsDeadLetter(t *testing.T) {
	t.Parallel()
	b := &sinkBench{pluginBench: &pluginBench{Gateway: gateway.New(t), t: t, db: mysqld.New(t, mysqld.Options{})}}
	b.db.Exec(t, `CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, note TEXT);
		CREATE DATABASE copy; CREATE TABLE copy.t (id INT PRIMARY KEY, note TEXT, CONSTRAINT picky CHECK (note <> 'bad'));
		CREATE USER writer IDENTIFIED BY 'writer-secret'; GRANT ALL ON *.* TO writer`)
	define := func(onError string) {
		b.define("default", `tables: {include: 'shop\..*'}`,
			"sinks: {db: {url: 'mysql://writer:writer-secret@"+b.db.Addr+"', target: 'copy.{table}', on_error: "+onError+"}}")
	}
	define("halt")
	b.beginListening()
	b.awaitSample(1, "default", "sink_state", `state="following"`)
	b.insert(1, 2, "ELT(id, 'bad', 'good')")
	b.awaitAlarm("sink_failing raised", "sink db is halted: ")
	requirePatterns(t, requireExit(t, b.Gateway, 5, "status"), "db: halted", `reason    …{"id":1}`)
	requirePatterns(t, requireExit(t, b.Gateway, 1, "sink recopy db --wait"), "the sink has halted: ")

	define("dead_letter")
	b.awaitSampleOver(0, "default", "sink_refused_rows_total")
	b.awaitPrinted("dead-letters list", `"shop.t"  sink db`)
	letters := decodeReply[[]api.DeadLetter](t, mustRun(t, b.Gateway, "dead-letters", "list", "--json"))
	requirePrints(t, b.Gateway, fmt.Sprint("dead-letters show ", letters[0].ID), "sink: db\n", `"note":"bad"`)
	b.db.Exec(t, "ALTER TABLE copy.t DROP CHECK picky")
	requirePrints(t, b.Gateway, "dead-letters replay --all")
	b.awaitPrinted("verify shop.t --sink db", "2 rows, all match")
	requireNoSecret(t, b.Log())
}
