package e2e

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// The table is a BLACKHOLE, which logs its rows and stores none.
const hugeRowBytes = 16 << 10

func hugeInsert(rows int) string {
	return fmt.Sprintf(`SET cte_max_recursion_depth = %d; INSERT d.hole WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %[1]d)
		SELECT i, REPEAT(MD5(i), %d) FROM n`, rows, hugeRowBytes/32)
}

func startOnHole(t *testing.T, settings ...string) (*mysqld.Server, *gateway.Gateway) {
	t.Helper()
	needTestAll(t, "writes gigabytes")
	db := mysqld.New(t, mysqld.Options{})
	db.Exec(t, "CREATE DATABASE d; CREATE TABLE d.hole (id INT, body MEDIUMTEXT) ENGINE=BLACKHOLE; CREATE TABLE d.t (id INT PRIMARY KEY)")
	g := gateway.New(t)
	g.Instance("shop", append(settings, "source: {url: '"+db.URL()+"'}")...)
	g.StartReady()
	return db, g
}

func TestHugeTransactionPassesInBoundedMemory(t *testing.T) {
	const rows = (2 << 30) / hugeRowBytes
	for _, compression := range []string{"OFF", "ON"} {
		t.Run("compression_"+compression, func(t *testing.T) {
			db, g := startOnHole(t)
			ownSession(t, db)("SET binlog_transaction_compression = " + compression + ";" + hugeInsert(rows))
			js := gateway.Connect(t, g.NATS)
			stream, err := js.Stream(t.Context(), "SLUICE_shop")
			if err != nil {
				t.Fatal(err)
			}
			g.Await("the transaction's end", func() bool {
				last, err := stream.GetLastMsgForSubject(t.Context(), "cdc.shop.d.hole")
				return err == nil && bytes.Contains(last.Data, []byte(`"last":true`))
			})
			requirePeakWithin(t, g, memoryLimit)
			found := 0
			gateway.ConsumeAll(t, js, db, "shop", "cdc.shop", func(m gateway.Message) {
				if want := fmt.Sprintf(`"rows":[{"after":{"id":%d,`, found+1); !bytes.Contains(m.Data, []byte(want)) {
					t.Fatalf("message %d does not begin with row %d", m.Sequence, found+1)
				}
				found += bytes.Count(m.Data, []byte(`{"after":`))
			})
			if found != rows {
				t.Fatalf("%d rows arrived, want %d", found, rows)
			}
		})
	}
}
