package baseline

import (
	"github.com/go-mysql-org/go-mysql/client"

	"github.com/sluice-cdc/sluice/schema"
)

func withTrueLabels(_ *client.Conn, _ schema.Server, table *schema.Table) (*schema.Table, error) {
	return table, nil
}
