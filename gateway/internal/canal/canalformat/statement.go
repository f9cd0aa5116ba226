package canalformat

import (
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/canal/wire"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
)

// tableOptions are the words that begin a table option in ALTER TABLE.
var tableOptions = []string{"AUTO_INCREMENT", "AVG_ROW_LENGTH", "CHARACTER", "CHARSET", "CHECKSUM", "COLLATE", "COMMENT",
	"COMPRESSION", "DEFAULT", "ENCRYPTION", "ENGINE", "KEY_BLOCK_SIZE", "MAX_ROWS", "MIN_ROWS", "PACK_KEYS", "ROW_FORMAT",
	"STATS_AUTO_RECALC", "STATS_PERSISTENT", "STATS_SAMPLE_PAGES"}

// validText replaces the raw bytes that a statement's binary literals may hold.
func validText(sql string) string { return strings.ToValidUTF8(sql, "\uFFFD") }

// classify returns the event type that Canal's default parser gives a statement.
func classify(ddl *change.DDL) wire.EventType {
	switch {
	case ddl.Cause != "":
		return wire.Query
	case ddl.Kind == change.Statement:
		return classifyDML(outerWords(ddl.SQL))
	case ddl.Name.Table == "":
		return wire.Query
	case ddl.Kind == change.Create:
		return wire.Create
	case ddl.Kind == change.Drop:
		return wire.Erase
	case ddl.Kind == change.Truncate:
		return wire.Truncate
	case ddl.Kind == change.Rename:
		return wire.Rename
	}
	return classifyAlter(outerWords(ddl.SQL))
}

func classifyDML(words []string) wire.EventType {
	for _, word := range words {
		switch word {
		case "INSERT", "REPLACE":
			return wire.Insert
		case "UPDATE":
			return wire.Update
		case "DELETE":
			return wire.Delete
		}
	}
	return wire.Query
}

// classifyAlter goes by the first clause, unless the statement sets a table option.
func classifyAlter(words []string) wire.EventType {
	take := func(choices ...string) bool {
		found := len(words) > 0 && slices.Contains(choices, words[0])
		if found {
			words = words[1:]
		}
		return found
	}
	switch {
	case take("CREATE"):
		return wire.CreateIndex
	case take("DROP"):
		return wire.DropIndex
	}
	for i := 1; i < len(words); i++ {
		if words[i-1] == "," && slices.Contains(tableOptions, words[i]) {
			return wire.Alter
		}
	}
	for words = words[slices.Index(words, "TABLE")+1:]; len(words) > 0; {
		if words = words[1:]; !take(".") {
			break
		}
	}
	switch {
	case take("ADD"):
		if take("CONSTRAINT") && len(words) > 0 && words[0] != "UNIQUE" && words[0] != "PRIMARY" {
			words = words[1:]
		}
		if take("INDEX", "KEY", "UNIQUE", "PRIMARY", "FULLTEXT", "SPATIAL") {
			return wire.CreateIndex
		}
	case take("DROP") && take("INDEX", "KEY", "CONSTRAINT"):
		return wire.DropIndex
	}
	return wire.Alter
}

// outerWords lists, in upper case, the words, dots and commas outside parentheses. Anything quoted is "?".
func outerWords(sql string) []string {
	var words []string
	for depth := 0; sql != ""; {
		word, size := nextWord(sql)
		switch {
		case word == "(":
			depth++
		case word == ")":
			depth--
		case word != "" && depth == 0:
			words = append(words, word)
		}
		sql = sql[size:]
	}
	return words
}

func nextWord(sql string) (word string, size int) {
	through := func(end string) int {
		_, rest, _ := strings.Cut(sql[1:], end)
		return len(sql) - len(rest)
	}
	switch c := sql[0]; {
	case strings.HasPrefix(sql, "/*!"):
		return "", len(sql) - len(strings.TrimLeft(sql[3:], "0123456789"))
	case strings.HasPrefix(sql, "/*"):
		return "", through("*/")
	case c == '#' || strings.HasPrefix(sql, "--") && len(sql) > 2 && sql[2] <= ' ':
		return "", through("\n")
	case c == '`' || c == '"' || c == '\'':
		return "?", quotedSize(sql)
	case strings.IndexByte("().,", c) >= 0:
		return sql[:1], 1
	}
	for size < len(sql) && isWordByte(sql[size]) {
		size++
	}
	return strings.ToUpper(sql[:size]), max(size, 1)
}

func isWordByte(c byte) bool {
	return c >= 0x80 || c == '_' || c == '$' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func quotedSize(sql string) int {
	quote := sql[0]
	for i := 1; i < len(sql); i++ {
		switch {
		case sql[i] == '\\' && quote != '`', sql[i] == quote && i+1 < len(sql) && sql[i+1] == quote:
			i++
		case sql[i] == quote:
			return i + 1
		}
	}
	return len(sql)
}
