package mysqlconn

import (
	"strings"

	"github.com/go-mysql-org/go-mysql/client"
)

// Query runs a statement that has a small result, or none. It returns every value as text, and NULL as "".
func Query(conn *client.Conn, sql string) ([][]string, error) {
	result, err := conn.Execute(sql)
	if err != nil || result.Resultset == nil {
		return nil, err
	}
	defer result.Close()
	rows := make([][]string, result.RowNumber())
	for i := range rows {
		for j := range result.ColumnNumber() {
			text, _ := result.GetString(i, j) // it fails only outside the result
			rows[i] = append(rows[i], strings.Clone(text))
		}
	}
	return rows, nil
}

// Send sends a command for which the client has no call.
func Send(conn *client.Conn, command byte, arguments []byte) error {
	conn.ResetSequence()
	return conn.WritePacket(append([]byte{0, 0, 0, 0, command}, arguments...)) // it fills in the header
}
