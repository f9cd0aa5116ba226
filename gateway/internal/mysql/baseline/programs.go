package baseline

import (
	"fmt"
	"regexp"

	"github.com/go-mysql-org/go-mysql/client"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/mysqlconn"
	"github.com/sluice-cdc/sluice/schema"
)

// fourByteCharacter is what a server stores as "?" in a name.
var fourByteCharacter = regexp.MustCompile(`[^\x00-\x{FFFF}]`)

// ViewOrTrigger describes the view of that name, or a trigger on that table. It is empty if the account sees neither.
func ViewOrTrigger(conn *client.Conn, name schema.Name) (string, error) {
	return describeObject(conn, name, `SELECT 'the view' FROM information_schema.TABLES WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s AND TABLE_TYPE = 'VIEW'
		UNION SELECT 'a trigger of' FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = %[1]s AND EVENT_OBJECT_TABLE = %[2]s`)
}

// StoredFunction describes the stored function of that name. It is empty if the account sees none.
func StoredFunction(conn *client.Conn, name schema.Name) (string, error) {
	return describeObject(conn, name, `SELECT 'the stored function' FROM information_schema.ROUTINES
		WHERE ROUTINE_SCHEMA = %s AND ROUTINE_NAME = %s AND ROUTINE_TYPE = 'FUNCTION'`)
}

func describeObject(conn *client.Conn, name schema.Name, sql string) (string, error) {
	// Hexadecimal means the same in every sql_mode.
	literal := func(text string) string {
		return fmt.Sprintf("_utf8 x'%x'", fourByteCharacter.ReplaceAllString(text, "?"))
	}
	rows, err := mysqlconn.Query(conn, fmt.Sprintf(sql, literal(name.Schema), literal(name.Table)))
	if len(rows) == 0 {
		return "", err
	}
	return rows[0][0] + " " + name.String(), nil
}
