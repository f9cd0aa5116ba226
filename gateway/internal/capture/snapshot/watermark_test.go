package snapshot

import (
	"errors"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
)

func TestSettlingGivesUpOnATransactionThatNeverCommits(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, db := t.Context(), mysqld.New(t, mysqld.Options{})
	if db.IsMariaDB() {
		t.Skip("MariaDB has no gtid_next")
	}
	config := conf.Source{Address: db.Addr, User: mysqld.User, Password: mysqld.Password, Timeout: time.Minute}
	src, err := source.Open(ctx, config)
	check(err)
	defer src.Close()
	conn, err := Connect(ctx, config, src.Info().Identity)
	check(err)
	defer conn.Close()
	holder, err := db.DB().Conn(ctx)
	check(err)
	defer holder.Close()
	_, err = holder.ExecContext(ctx, "SET gtid_next = '3e11fa47-71ca-11e1-9e33-c80aa9429562:1'")
	check(err)

	conn.settleTimeout = 50 * time.Millisecond
	if err := conn.Settle(ctx); !errors.Is(err, errUnsettled) {
		t.Errorf("while the GTID is held: %v", err)
	}
	_, err = holder.ExecContext(ctx, "ROLLBACK")
	check(err)
	conn.settleTimeout = settleTimeout
	check(conn.Settle(ctx))
}
