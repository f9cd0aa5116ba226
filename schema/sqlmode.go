package schema

import (
	"slices"
	"strings"
)

// The sql_mode bits that change what DDL means. Both flavours number them alike.
const (
	modeRealAsFloat        = 1 << 0
	modeANSIQuotes         = 1 << 2
	modeOracle             = 1 << 9
	modeMSSQL              = 1 << 10
	modeMaxDB              = 1 << 12
	modeNoBackslashEscapes = 1 << 20
)

var commonModes = []string{
	"REAL_AS_FLOAT", "PIPES_AS_CONCAT", "ANSI_QUOTES", "IGNORE_SPACE", "IGNORE_BAD_TABLE_OPTIONS",
	"ONLY_FULL_GROUP_BY", "NO_UNSIGNED_SUBTRACTION", "NO_DIR_IN_CREATE", "POSTGRESQL", "ORACLE", "MSSQL", "DB2",
	"MAXDB", "NO_KEY_OPTIONS", "NO_TABLE_OPTIONS", "NO_FIELD_OPTIONS", "MYSQL323", "MYSQL40", "ANSI",
	"NO_AUTO_VALUE_ON_ZERO", "NO_BACKSLASH_ESCAPES", "STRICT_TRANS_TABLES", "STRICT_ALL_TABLES", "NO_ZERO_IN_DATE",
	"NO_ZERO_DATE", "ALLOW_INVALID_DATES", "ERROR_FOR_DIVISION_BY_ZERO", "TRADITIONAL", "NO_AUTO_CREATE_USER",
	"HIGH_NOT_PRECEDENCE", "NO_ENGINE_SUBSTITUTION", "PAD_CHAR_TO_FULL_LENGTH",
}

var (
	mysqlModes   = slices.Concat(commonModes, []string{"TIME_TRUNCATE_FRACTIONAL", "INTERPRET_UTF8_AS_UTF8MB4"})
	mariadbModes = slices.Concat(commonModes, []string{"EMPTY_STRING_IS_NULL", "SIMULTANEOUS_ASSIGNMENT", "TIME_ROUND_FRACTIONAL"})
)

// SQLModeNames writes a query event's sql_mode as SELECT @@sql_mode does.
func SQLModeNames(server Server, mode uint64) string {
	known := mysqlModes
	if server.MariaDB {
		known = mariadbModes
	}
	var names []string
	for bit, name := range known {
		if mode&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// sqlModeBits reads the value of SET sql_mode, as far as it bears on DDL.
func sqlModeBits(names string) (mode uint64) {
	for name := range strings.SplitSeq(strings.ToUpper(names), ",") {
		if bit := slices.Index(commonModes, name); bit >= 0 {
			mode |= 1 << bit
		}
		switch name {
		case "ANSI":
			mode |= modeANSIQuotes | modeRealAsFloat
		case "POSTGRESQL", "ORACLE", "MSSQL", "DB2", "MAXDB":
			mode |= modeANSIQuotes
		}
	}
	return mode
}
