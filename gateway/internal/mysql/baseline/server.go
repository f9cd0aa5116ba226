// Package baseline reads a live server's table definitions, where a schema history begins.
// It takes no locks and needs only the SELECT privilege.
package baseline

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/client"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/mysqlconn"
	"github.com/sluice-cdc/sluice/schema"
)

// Describe reads the settings that the meaning of DDL depends on.
func Describe(conn *client.Conn) (schema.Server, error) {
	rows, err := mysqlconn.Query(conn, `SHOW GLOBAL VARIABLES WHERE Variable_name IN
		('version', 'lower_case_table_names', 'explicit_defaults_for_timestamp', 'old_mode', 'default_storage_engine')`)
	if err != nil {
		return schema.Server{}, fmt.Errorf("read the server's settings: %w", err)
	}
	settings := map[string]string{}
	for _, row := range rows {
		settings[row[0]] = row[1]
	}
	var major, minor, patch int
	if _, err := fmt.Sscanf(settings["version"], "%d.%d.%d", &major, &minor, &patch); err != nil {
		return schema.Server{}, fmt.Errorf("the server's version, %q, is not one of MySQL or MariaDB", settings["version"])
	}
	server := schema.Server{
		MariaDB:            strings.Contains(settings["version"], "MariaDB"),
		Version:            major*10000 + minor*100 + patch,
		ImplicitTimestamps: settings["explicit_defaults_for_timestamp"] == "OFF",
		OtherEngine:        !strings.EqualFold(settings["default_storage_engine"], "InnoDB"),
	}
	server.UTF8IsMB4 = server.MariaDB && server.Version >= 100601 && !strings.Contains(settings["old_mode"], "UTF8_IS_UTF8MB3")
	if server.LowerCaseTableNames, err = strconv.Atoi(settings["lower_case_table_names"]); err != nil {
		return schema.Server{}, fmt.Errorf("read lower_case_table_names: %w", err)
	}
	return server, nil
}

// Collations maps the server's collation ids to their character sets, and to their names.
func Collations(conn *client.Conn, server schema.Server) (charsets, names map[uint16]string, err error) {
	from := "COLLATION_NAME FROM information_schema.COLLATIONS"
	if server.MariaDB && server.Version >= 101001 {
		// Only this table has the ids of the collations that serve several character sets.
		from = "FULL_COLLATION_NAME FROM information_schema.COLLATION_CHARACTER_SET_APPLICABILITY"
	}
	rows, err := mysqlconn.Query(conn, "SELECT ID, CHARACTER_SET_NAME, "+from)
	if err != nil {
		return nil, nil, fmt.Errorf("read the server's collations: %w", err)
	}
	charsets, names = map[uint16]string{}, map[uint16]string{}
	for _, row := range rows {
		if id, err := strconv.Atoi(row[0]); err == nil && id > 0 && id <= math.MaxUint16 {
			charsets[uint16(id)], names[uint16(id)] = spelled(row[1]), spelled(row[2])
		}
	}
	return charsets, names, nil
}

// spelled gives the name of a character set or a collation as newer servers report it.
func spelled(reported string) string {
	if reported == "utf8" || strings.HasPrefix(reported, "utf8_") {
		return "utf8mb3" + reported[len("utf8"):]
	}
	return reported
}
