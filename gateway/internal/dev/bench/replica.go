package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
)

var againstReplica = workload{name: "mysql sink, a mixed backlog", against: contender{name: "a native replica"}, target: 1}

// serverDefaults undoes what package mysqld sets to make tests quick.
var serverDefaults = []string{
	"--sync-binlog=1", "--innodb-flush-log-at-trx-commit=1", "--innodb-flush-method=O_DIRECT", "--innodb-doublewrite=ON",
	"--innodb-use-native-aio=ON", "--innodb-buffer-pool-size=128M", "--innodb-redo-log-capacity=100M",
}

// raceReplica lets a sink and then a replica apply one backlog, each to a server that has all that came before it.
func raceReplica(ctx context.Context, r *result) error {
	var servers [3]*mysqld.Server
	for i, args := range [][]string{nil, serverDefaults, serverDefaults} {
		server, err := mysqld.Start(ctx, mysqld.Options{ServerID: uint32(i + 1), Args: args})
		if err != nil {
			return err
		}
		defer server.Close()
		servers[i] = server
	}
	source, replica, target := servers[0], servers[1], servers[2]
	b := mixedBacklog(*rows / 5)
	if err := b.setUp(ctx, source); err != nil {
		return err
	}
	var executed string
	if err := source.DB().QueryRowContext(ctx, "SELECT @@global.gtid_executed").Scan(&executed); err != nil {
		return err
	}
	if err := replica.RunScript(fmt.Sprintf(`CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = 'root', SOURCE_AUTO_POSITION = 1;
		START REPLICA; DO WAIT_FOR_EXECUTED_GTID_SET('%s', 300); STOP REPLICA`, source.Port, executed)); err != nil {
		return err
	}
	isDone := func(db *mysqld.Server) bool {
		return db.DB().QueryRowContext(ctx, "SELECT id FROM mixed.done").Scan(new(int)) == nil
	}

	sluice, err := timeSinks(ctx, b, []string{"mysql://root@" + target.Addr}, fromBinlog(b.fill), func(*gateway) bool { return isDone(target) })
	if err != nil {
		return err
	}
	began := time.Now()
	if _, err := replica.DB().ExecContext(ctx, "START REPLICA"); err != nil {
		return err
	}
	for !isDone(replica) {
		if !wait.For(ctx, sinkPollInterval) || time.Since(began) > 10*time.Minute {
			return errors.Join(errors.New("the replica did not finish"), ctx.Err())
		}
	}
	r.add(b.rows, sluice, sample{elapsed: time.Since(began)})

	var sums [len(servers)]string
	for i, db := range servers {
		err = errors.Join(err, db.DB().QueryRowContext(ctx, "SELECT SUM(CRC32(CONCAT_WS(' ', id, k, c, pad))) FROM mixed.t").Scan(&sums[i]))
	}
	if err == nil && (sums[1] != sums[0] || sums[2] != sums[0]) {
		err = fmt.Errorf("the source, the replica and the target have the checksums %s", sums)
	}
	return err
}
