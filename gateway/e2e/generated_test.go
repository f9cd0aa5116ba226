package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/fold"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/sqlgen"
)

var unsureLabel = regexp.MustCompile(`position=binlog\.\d+:(\d+) .*label is not certain`)

// SLUICE_TEST_STATEMENTS and SLUICE_TEST_SEED choose a longer or another run.
func TestRandomDDLAndDMLFoldOnEveryServer(t *testing.T) {
	t.Parallel()
	const round = 1000
	total, err := strconv.Atoi(os.Getenv("SLUICE_TEST_STATEMENTS"))
	if err != nil {
		total = 500
	}
	first, _ := strconv.Atoi(os.Getenv("SLUICE_TEST_SEED"))
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) {
			db := mysqld.New(t, mysqld.Options{Version: version})
			var compared, unknown int
			for done, seed := 0, first; done < total; done, seed = done+round, seed+1 {
				t.Run(fmt.Sprint("seed_", seed), func(t *testing.T) {
					trail := foldRandomRound(t, db, seed, min(round, total-done))
					compared, unknown = compared+trail.Compared, unknown+trail.Unknown
				})
				// Some random statements crash a server.
				if db.DB().PingContext(t.Context()) != nil && db.Restart() != nil {
					t.Fatal("the server is gone")
				}
			}
			if unknown*4 > compared {
				t.Errorf("%d tables were unknown, and only %d compared", unknown, compared)
			}
		})
	}
}

func foldRandomRound(t *testing.T, db *mysqld.Server, seed, statements int) *fold.Trail {
	db.Exec(t, "SET foreign_key_checks = 0; DROP DATABASE IF EXISTS gen; DROP DATABASE IF EXISTS gen_B; FLUSH BINARY LOGS")
	start, position := binlogTip(t, db)
	file, _, _ := strings.Cut(position, ":")
	trail := fold.NewTrail(t, db, file)
	runRandom(t, db, trail, seed, statements)

	g := gateway.New(t)
	// The generator writes some DDL that makes a table or a label unknown by design. Any other skipped row is a difference.
	g.Instance("shop", "source: {url: '"+db.URL()+"', start: "+start+"}", "on_table_error: skip")
	g.StartReady()
	var messages [][]byte
	gateway.ConsumeAll(t, gateway.Connect(t, g.NATS), db, "shop", "cdc.shop", func(m gateway.Message) { messages = append(messages, m.Data) })
	g.Stop()
	for _, match := range unsureLabel.FindAllStringSubmatch(g.Log(), -1) {
		offset, _ := strconv.ParseInt(match[1], 10, 64)
		trail.Excuse(offset)
	}
	for _, message := range messages {
		trail.Apply(message)
	}
	changes, err := trail.Finish()
	t.Logf("%d statements, %d row changes, %d tables compared, %d unknown", statements, changes, trail.Compared, trail.Unknown)
	for line := range strings.Lines(g.Log()) {
		if strings.Contains(line, "skipping rows") {
			t.Log(strings.TrimSpace(line))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return trail
}

func runRandom(t *testing.T, db *mysqld.Server, trail *fold.Trail, seed, statements int) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	generator, err := sqlgen.New(t.Context(), db.DB(), sqlgen.Options{Seed: uint64(seed), BeforeDDL: func() { check(trail.Look(false)) }})
	check(err)
	defer generator.Close()
	for statements > 0 {
		step, err := generator.Step(t.Context())
		if err != nil && db.DB().PingContext(t.Context()) != nil {
			t.Skipf("the server crashed: %v", err)
		}
		check(err)
		trail.Ran(step.SQL)
		if step.DDL {
			check(trail.Look(true))
		}
		if step.Refusal == nil {
			statements--
		}
	}
	check(trail.Look(true))
}
