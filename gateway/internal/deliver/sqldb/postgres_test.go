package sqldb

import "testing"

func startPostgres(t *testing.T) *server {
	t.Skip("the PostgreSQL sink is not written yet")
	return nil
}
