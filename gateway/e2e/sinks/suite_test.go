// Package sinks runs the sluice binary against every kind of target, and compares each with SELECT on the source.
//
// One kind: go test -run Test/redis. One scenario: go test -run Test/redis/follow. Heavy kinds need SLUICE_TEST_ALL=1.
package sinks

import (
	"context"
	"os"
	"sync"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/targets"
)

func TestMain(m *testing.M) { os.Exit(gateway.Main(m)) }

// scenario has an instance and a database of its own, both under its name.
type scenario struct {
	name string
	run  func(*rig)
	// alone is for those that disturb the whole target. The others run side by side.
	alone bool
	// runnerOnly is for those that ask nothing new of a kind, and so run on MySQL, and in `make test-all` also on Redis.
	runnerOnly bool
}

var scenarios = []scenario{
	{name: "follow", run: followsRowsAndTables},
	{name: "cases", run: holdsEveryCase},
	{name: "everyday", run: followsEverydayStatements},
	{name: "random", run: followsAnyStatement},
	{name: "keyless", run: keepsTablesWithoutAKey},
	{name: "images", run: completesPartialImages},
	{name: "cascades", run: followsCascades},
	{name: "moved", run: followsCascadesIntoShardsDuringACopy, runnerOnly: true},
	{name: "untold", run: copiesAfterMissedCascadesThroughACrash, runnerOnly: true},
	{name: "behind", run: copiesAgainIfAMissedCascadeWasBehindItsCopy, runnerOnly: true},
	{name: "mask", run: followsAChangedMask},
	{name: "shards", run: keepsMergedShardsOfAGroup, runnerOnly: true},
	{name: "split", run: followsSplitRowsAndSoftDeletes, runnerOnly: true},
	{name: "partitions", run: readsAPartitionedOutput, runnerOnly: true},
	{name: "reload", run: comesAndGoesByReload, runnerOnly: true},
	{name: "occupied", run: refusesOtherDataUntilTakeOver},
	{name: "prepared", run: keepsAPreparedTable},
	{name: "refusals", run: handlesRefusedRows},
	{name: "killed", run: survivesKills},
	{name: "failover", run: survivesFailoverAndAFrozenLeader},
	{name: "recopy", run: staysReadableWhileCopied},
	{name: "emptied", run: refillsAnEmptiedTable},
	{name: "resumed", run: keepsRowsThatCameBehindAnInterruptedCopy, runnerOnly: true},
	{name: "missed", run: sweepsWhatAPartialImageCouldNotDelete, runnerOnly: true},
	{name: "withheld", run: getsChangesThatWereWithheldMeanwhile, runnerOnly: true},
	{name: "returned", run: refusesAFormerTargetThatHasGainedData, runnerOnly: true},
	{name: "routed", run: haltsOnRoutedRowsUntilItHasItsOwnOutput, runnerOnly: true},
	{name: "twins", run: copiesPastOldRowsInAUniqueIndex, runnerOnly: true},
	{name: "replaced", run: sparesATableThatReplacedItsOwn, runnerOnly: true},
	{name: "repair", run: verifiesAndRepairs, runnerOnly: true},
	{name: "down", run: failsAlone, runnerOnly: true},
	{name: "restart", run: survivesARestartOfTheTarget, alone: true},
	{name: "wiped", run: refillsAWipedTarget, alone: true},
}

// The kinds take turns, so only one target runs at a time.
func TestSinks(t *testing.T) {
	for _, kind := range targets.All {
		t.Run(kind.Name, func(t *testing.T) {
			if kind.Heavy && !testAll() {
				t.Skip("set SLUICE_TEST_ALL=1 to start this server")
			}
			shared := share(t, kind)
			for _, s := range scenarios {
				if s.runnerOnly && kind.Name != targets.MySQL.Name && (kind.Heavy || !testAll()) {
					continue
				}
				t.Run(s.name, func(t *testing.T) {
					if !s.alone {
						t.Parallel()
					}
					s.run(newRig(t, shared, s.name))
				})
			}
		})
	}
}

func testAll() bool { return os.Getenv("SLUICE_TEST_ALL") == "1" }

// servers are what the scenarios of a kind share. Each starts when it is first needed.
type servers struct {
	kind   targets.Kind
	target func() (targets.Server, error)
	source func() (*mysqld.Server, error)
}

func share(t *testing.T, kind targets.Kind) *servers {
	return &servers{
		kind: kind,
		target: sync.OnceValues(func() (targets.Server, error) {
			// Not t.TempDir, which a server that runs as another user cannot enter.
			dir, err := os.MkdirTemp("", "sluice-target-")
			if err != nil {
				return nil, err
			}
			t.Cleanup(func() { _ = os.RemoveAll(dir) })
			server, err := kind.Start(dir)
			if err == nil {
				t.Cleanup(server.Close)
			}
			return server, err
		}),
		source: sync.OnceValues(func() (*mysqld.Server, error) {
			db, err := mysqld.Start(context.Background(), mysqld.Options{ServerID: 7})
			if err == nil {
				t.Cleanup(func() { _ = db.Close() })
			}
			return db, err
		}),
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
