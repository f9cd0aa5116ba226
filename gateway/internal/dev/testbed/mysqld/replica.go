package mysqld

import (
	"fmt"
	"strings"
	"testing"
)

// Replicate makes the server a replica of another, from that one's first transaction that it lacks.
// The two need different server ids. Without GTIDs it starts from the first transaction of all.
func (s *Server) Replicate(tb testing.TB, primary *Server) {
	tb.Helper()
	from := "SOURCE_AUTO_POSITION = 1"
	switch {
	case s.IsMariaDB():
		s.Exec(tb, "SET GLOBAL gtid_slave_pos = @@gtid_binlog_pos")
		from = "SOURCE_USE_GTID = slave_pos"
	case s.options.NoGTID:
		from = "SOURCE_LOG_FILE = 'binlog.000001', SOURCE_LOG_POS = 4"
	}
	s.Replication(tb, fmt.Sprintf("CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = 'root',"+
		" SOURCE_CONNECT_RETRY = 1, %s; START REPLICA", primary.Port, from))
}

// Promote makes a replica a server of its own.
func (s *Server) Promote(tb testing.TB) {
	tb.Helper()
	s.Replication(tb, "STOP REPLICA; RESET REPLICA ALL")
}

// Replication runs statements about replication, in the words that the server knows.
func (s *Server) Replication(tb testing.TB, statements string) {
	tb.Helper()
	if s.IsMariaDB() || s.Version == "5.7" {
		statements = strings.NewReplacer("REPLICATION SOURCE", "MASTER", "SOURCE_", "MASTER_", "REPLICA", "SLAVE").Replace(statements)
	}
	s.Exec(tb, statements)
}
