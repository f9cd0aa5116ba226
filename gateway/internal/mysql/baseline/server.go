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
		('version', 'lower_case_table_names', 'explicit_defaults_for_timestamp', 'old_mode')`)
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
	}
	server.UTF8IsMB4 = server.MariaDB && server.Version >= 100601 && !strings.Contains(settings["old_mode"], "UTF8_IS_UTF8MB3")
	if server.LowerCaseTableNames, err = strconv.Atoi(settings["lower_case_table_names"]); err != nil {
		return schema.Server{}, fmt.Errorf("read lower_case_table_names: %w", err)
	}
	return server, nil
}

// Collations maps the server's collation ids to their character sets.
func Collations(conn *client.Conn, server schema.Server) (map[uint16]string, error) {
	table := "COLLATIONS"
	if server.MariaDB && server.Version >= 101001 {
		// Only this table has the ids of the collations that serve several character sets.
		table = "COLLATION_CHARACTER_SET_APPLICABILITY"
	}
	rows, err := mysqlconn.Query(conn, "SELECT ID, CHARACTER_SET_NAME FROM information_schema."+table)
	if err != nil {
		return nil, fmt.Errorf("read the server's collations: %w", err)
	}
	charsets := make(map[uint16]string, len(rows))
	for _, row := range rows {
		if id, err := strconv.Atoi(row[0]); err == nil && id > 0 && id <= math.MaxUint16 {
			charsets[uint16(id)] = charsetName(row[1])
		}
	}
	return charsets, nil
}

func charsetName(reported string) string {
	if reported == "utf8" {
		return "utf8mb3"
	}
	return reported
}
