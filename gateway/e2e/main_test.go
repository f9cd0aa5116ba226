// Package e2e tests the sluice binary against real MySQL and real NATS.
package e2e

import (
	"os"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/fold"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

func TestMain(m *testing.M) { os.Exit(gateway.Main(m)) }

// requireFolds is the main oracle: the instance's stream, folded into tables, equals SELECT.
func requireFolds(t *testing.T, js jetstream.JetStream, db *mysqld.Server, instance string, schemas ...string) *fold.Fold {
	t.Helper()
	tables := fold.New(t, db)
	gateway.ConsumeAll(t, js, db, instance, "cdc."+instance, func(m gateway.Message) {
		if err := tables.Apply(m.Data); err != nil {
			t.Fatalf("message %d on %s: %v", m.Sequence, m.Subject, err)
		}
	})
	if err := tables.Compare(schemas...); err != nil {
		t.Fatal(err)
	}
	return tables
}
