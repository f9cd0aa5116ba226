package check

import (
	"cmp"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
)

// Retention returns how long a server keeps its binlog, or 0 if it keeps it for ever or does not say.
func Retention(conn *client.Conn) time.Duration {
	a := querier{conn: conn}
	number := func(query string) (n float64) {
		if values := a.column(query); len(values) > 0 {
			n, _ = strconv.ParseFloat(values[0], 64)
		}
		return n
	}
	return time.Second * time.Duration(cmp.Or(
		number("SELECT value * 3600 FROM mysql.rds_configuration WHERE name = 'binlog retention hours'"),
		number("SELECT @@global.binlog_expire_logs_seconds"), number("SELECT @@global.expire_logs_days * 86400")))
}
