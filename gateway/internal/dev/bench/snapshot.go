package main

import (
	"context"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice-cdc/sluice/gateway/internal/testbed/mysqld"
)

// bareSelect times go-mysql streaming the backlog's table in one query, and doing nothing else.
func (b *backlog) bareSelect(ctx context.Context) (time.Duration, error) {
	if err := b.prepare(ctx); err != nil {
		return 0, err
	}
	conn, err := client.ConnectWithContext(ctx, b.db.Addr, mysqld.User, mysqld.Password, "bench", time.Minute)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	began, rows := time.Now(), 0
	err = conn.ExecuteSelectStreaming("SELECT * FROM "+b.table(), new(mysql.Result), func([]mysql.FieldValue) error {
		rows++
		return nil
	}, nil)
	if err == nil && rows != b.rows {
		err = fmt.Errorf("SELECT gave %d of %d rows", rows, b.rows)
	}
	return time.Since(began), err
}
