package check

import (
	"errors"
	"strings"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
)

type row map[string]string

// facts is what a server says about itself. The findings are a pure function of it.
type facts struct {
	address   string
	account   string // user@host, as the server matched it
	variables row
	grants    []string
	filter    BinlogFilter
	channels  []row // of replication from other servers
	// retentionHours is RDS's own setting: "" for NULL, and nil if it could not be read.
	retentionHours *string
}

const variablesQuery = `SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'basedir', 'aurora_version', 'server_id',
	'log_bin', 'binlog_format', 'binlog_row_image', 'binlog_expire_logs_seconds', 'expire_logs_days', 'gtid_mode',
	'log_replica_updates', 'log_slave_updates', 'gtid_slave_pos')`

// querier keeps the first error, so that a run of queries is checked once.
type querier struct {
	conn *client.Conn
	err  error
}

// ask returns the rows of the first query that the server accepts. Its refusals are not errors:
// statements differ between versions, and a missing privilege has a finding of its own.
func (a *querier) ask(queries ...string) []row {
	for _, query := range queries {
		if a.err != nil {
			break
		}
		result, err := a.conn.Execute(query)
		if err == nil {
			return rowsOf(result)
		}
		if _, refused := errors.AsType[*mysql.MyError](err); !refused {
			a.err = err
		}
	}
	return nil
}

func rowsOf(result *mysql.Result) []row {
	defer result.Close()
	rows := make([]row, result.RowNumber())
	for i := range rows {
		rows[i] = row{}
		for j, field := range result.Fields {
			value, _ := result.GetString(i, j)
			rows[i][string(field.Name)] = strings.Clone(value)
		}
	}
	return rows
}

// column returns the values of a query that selects one column.
func (a *querier) column(query string) (values []string) {
	for _, r := range a.ask(query) {
		for _, value := range r {
			values = append(values, value)
		}
	}
	return values
}

func gather(conn *client.Conn, address string) (*facts, error) {
	a := &querier{conn: conn}
	f := &facts{address: address, variables: row{}}
	for _, r := range a.ask(variablesQuery) {
		f.variables[r["Variable_name"]] = r["Value"]
	}
	f.account = strings.Join(a.column("SELECT CURRENT_USER()"), "")
	// Without FOR, this includes the privileges of the session's active roles.
	f.grants = a.column("SHOW GRANTS")
	f.filter = a.binlogFilter()
	f.channels = a.ask("SHOW REPLICA STATUS", "SHOW SLAVE STATUS")
	if f.isAmazon() {
		if hours := a.column("SELECT value FROM mysql.rds_configuration WHERE name = 'binlog retention hours'"); len(hours) > 0 {
			f.retentionHours = &hours[0]
		}
	}
	if a.err == nil && (len(f.variables) == 0 || len(f.grants) == 0) {
		return nil, errors.New("it refused SHOW GLOBAL VARIABLES or SHOW GRANTS")
	}
	return f, a.err
}

func (f *facts) isMariaDB() bool { return strings.Contains(f.variables["version"], "MariaDB") }

func (f *facts) isAurora() bool { return f.variables["aurora_version"] != "" }

func (f *facts) isAmazon() bool {
	return f.isAurora() || strings.HasPrefix(f.variables["basedir"], "/rdsdbbin/") || strings.Contains(f.address, ".rds.amazonaws.com")
}
