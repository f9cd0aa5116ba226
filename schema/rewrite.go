package schema

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// maxRewrittenBytes bounds what is left of a definition once labels, comments and expressions are set aside.
const maxRewrittenBytes = 1024

// columnDef is a column as a statement defines it, before it inherits from its table.
type columnDef struct {
	Column
	// replaces is the old name in MODIFY and CHANGE.
	replaces string
	// conditional is IF EXISTS with replaces, and IF NOT EXISTS without.
	conditional bool
	first       bool
	after       string

	// length and scale are the numbers after the type, or -1.
	length, scale int
	zerofill      bool
	charset       charsetChoice
	labels        []label
	// null is nil when the definition says neither NULL nor NOT NULL.
	null              *bool
	primary, unique   bool
	binary, versioned bool
	// constraint is the name that the last CONSTRAINT gave.
	constraint string
	reference  *foreignKeyDef
	// expression generates the column, or gives its default.
	expression *lexer
}

// readColumn reads a column's definition. What the grammar lacks or misreads is set aside in def,
// and the grammar gets the rest, so that an attribute known to neither is an error and never a guess.
func (a *alteration) readColumn(r *reader, def columnDef) error {
	if def.Name = r.columnName(); def.Name == "" {
		return r.unexpected()
	}
	var sql strings.Builder
	err := def.rewriteType(r, &sql)
	for !r.done() && err == nil {
		if sql.Len() > maxRewrittenBytes {
			err = errors.New("it has too many attributes")
		} else if !def.setAside(r) && !skipIgnoredAttribute(r) {
			r.copyToken(&sql)
		}
	}
	if err = cmp.Or(err, def.charset.err); err == nil {
		err = def.parse(sql.String(), r.session)
	}
	if err != nil {
		return fmt.Errorf("column %.64q: %w", def.Name, err)
	}
	a.columns = append(a.columns, def)
	a.options.versioned = a.options.versioned || def.versioned
	a.addColumnIndexes(&def, r.Server)
	return nil
}

func (a *alteration) addColumnIndexes(def *columnDef, server Server) {
	add := func(index Index) {
		index.Parts = []IndexPart{{Column: def.Name}}
		a.indexes = append(a.indexes, indexDef{Index: index, ifNotExists: def.conditional})
	}
	if def.primary {
		add(Index{Name: primaryName, Unique: true})
	}
	if def.unique && (!def.primary || !server.MariaDB) {
		add(Index{Unique: true})
	}
	// Older servers read a column's REFERENCES and ignore it.
	if key := def.reference; key != nil && server.Version >= 90000 {
		add(Index{Name: key.Name, Implicit: true})
		key.Columns = []string{def.Name}
		a.foreignKeys = append(a.foreignKeys, *key)
	}
}

// copyToken hands a token to the grammar. Only numbers get there inside parentheses, and no string does.
func (r *reader) copyToken(sql *strings.Builder) {
	sql.WriteByte(' ')
	if r.tok.kind != tokenGroup {
		sql.WriteString(plain(r.take()))
		return
	}
	sql.WriteByte('(')
	for inside := r.group(); !inside.done() && sql.Len() <= maxRewrittenBytes; {
		// A length may be written 10.0, and then its fraction is dropped.
		whole, _, _ := strings.Cut(plain(inside.take()), ".")
		sql.WriteString(whole + " ")
	}
	sql.WriteByte(')')
}

func plain(t token) string {
	if len(t.text) <= 64 && (t.kind == tokenWord || t.kind == tokenNumber || t.text == ",") {
		return t.text
	}
	return "?"
}

// ownTypes are those that the grammar lacks. None takes a length.
var ownTypes = []string{
	"GEOMETRY", "POINT", "LINESTRING", "POLYGON", "MULTIPOINT", "MULTILINESTRING", "MULTIPOLYGON",
	"GEOMETRYCOLLECTION", "GEOMCOLLECTION", "UUID", "INET4", "INET6",
}

func (def *columnDef) rewriteType(r *reader, sql *strings.Builder) (err error) {
	mode := r.typeMode()
	word := strings.ToLower(r.tok.text)
	switch {
	case r.accept(ownTypes...):
		def.Base = word
		sql.WriteString("BLOB")
	case r.accept("ENUM", "SET"):
		def.Base = word
		def.labels, err = readLabels(r.group())
		sql.WriteString("BLOB")
	case r.accept("SERIAL"):
		sql.WriteString("BIGINT UNSIGNED SERIAL DEFAULT VALUE")
	case r.accept("LONG VARBINARY"):
		sql.WriteString("MEDIUMBLOB")
	case r.accept("LONG CHAR VARYING", "LONG CHARACTER VARYING", "LONG VARCHAR", "LONG"):
		sql.WriteString("MEDIUMTEXT")
	case r.sees("NATIONAL", "NCHAR", "NVARCHAR"):
		def.charset.charset = "utf8mb3"
		r.copyToken(sql)
	case r.accept("TIMESTAMP"):
		sql.WriteString(map[bool]string{false: "TIMESTAMP", true: "DATETIME"}[mode&modeMaxDB != 0])
	case r.MariaDB && mode&modeOracle != 0:
		rewriteOracleType(r, sql)
	default:
		r.copyToken(sql)
	}
	return err
}

// typeMode passes the prefix by which MariaDB takes a type from another sql_mode, and returns the mode that applies.
func (r *reader) typeMode() uint64 {
	switch {
	case r.accept("MARIADB_SCHEMA ."):
		return 0
	case r.accept("ORACLE_SCHEMA ."):
		return modeOracle
	case r.accept("MAXDB_SCHEMA ."):
		return modeMaxDB
	}
	return r.SQLMode
}

// oracleTypes gives each type's meaning without a length, and with one.
var oracleTypes = map[string][2]string{
	"varchar2": {"VARCHAR", "VARCHAR"}, "raw": {"VARBINARY", "VARBINARY"}, "number": {"DOUBLE", "DECIMAL"},
	"date": {"DATETIME", "DATETIME"}, "clob": {"LONGTEXT", "LONGTEXT"}, "blob": {"LONGBLOB", "BLOB"},
}

func rewriteOracleType(r *reader, sql *strings.Builder) {
	meanings, ok := oracleTypes[strings.ToLower(r.tok.text)]
	if !ok {
		r.copyToken(sql)
		return
	}
	if r.take(); r.tok.kind == tokenGroup {
		sql.WriteString(meanings[1])
	} else {
		sql.WriteString(meanings[0])
	}
}

// setAside reads an attribute that matters, and that the grammar lacks or would lose.
func (def *columnDef) setAside(r *reader) bool {
	switch {
	case def.charset.accept(r):
	case r.accept("ASCII"):
		def.charset.charset = "latin1"
	case r.accept("UNICODE"):
		def.charset.charset = "ucs2"
	case r.accept("BYTE"):
		def.charset.charset = binaryCharset
	case r.accept("INVISIBLE"):
		def.Invisible = true
	case r.accept("VISIBLE"):
		def.Invisible = false
	case r.accept("COMPRESSED"):
		def.Compressed = true
		if r.accept("=") {
			r.take()
		}
	case r.accept("SERIAL DEFAULT VALUE"):
		def.null, def.AutoIncrement, def.unique = new(false), true, true
	case r.accept("GENERATED ALWAYS AS", "AS"):
		def.readGeneration(r)
	case r.accept("DEFAULT"):
		def.HasDefault = !r.sees("NULL")
		def.expression = r.expression(skipValue)
	case r.accept("WITH SYSTEM VERSIONING"):
		def.versioned = true
	case r.accept("BINARY"):
		def.binary = true
	case r.accept("CONSTRAINT"):
		if !r.sees("CHECK", "REFERENCES") {
			def.constraint = r.name()
		}
	case r.accept("REFERENCES"):
		def.reference = readReference(r)
		if r.MariaDB {
			def.reference.Name = def.constraint
		}
	case r.accept("FIRST"):
		def.first = true
	case r.accept("AFTER"):
		def.after = r.name()
	default:
		return false
	}
	return true
}

func (def *columnDef) readGeneration(r *reader) {
	def.Generated, def.RowEnd = true, r.sees("ROW END")
	if r.accept("ROW START", "ROW END") {
		def.null = new(false)
		return
	}
	def.expression = r.expression(func(r *reader) { r.group() })
	r.accept("VIRTUAL", "STORED", "PERSISTENT")
}

// skipIgnoredAttribute passes an attribute that changes nothing in a row event.
func skipIgnoredAttribute(r *reader) bool {
	switch {
	case r.accept("ON UPDATE"):
		skipValue(r)
	case r.accept("COMMENT", "COLUMN_FORMAT", "STORAGE", "SRID", "CHECK", "ENGINE_ATTRIBUTE", "SECONDARY_ENGINE_ATTRIBUTE"):
		r.accept("=")
		r.take()
	case r.accept("NOT SECONDARY", "NOT ENFORCED", "ENFORCED", "WITHOUT SYSTEM VERSIONING", "ENABLE"):
	default:
		return r.skipEngineOption()
	}
	return true
}

// skipValue passes a literal, a call, or an expression in parentheses.
func skipValue(r *reader) {
	for r.accept("+", "-", ".", "@", "\\", "NEXT VALUE FOR", "PREVIOUS VALUE FOR") {
		continue
	}
	if r.sees("CASE", "{") {
		skipNested(r)
		return
	}
	first := r.take()
	for r.accept(".") {
		r.take()
	}
	if first.kind == tokenWord && (r.tok.kind == tokenGroup || r.tok.kind == tokenBits) {
		r.take()
	}
	for r.tok.kind == tokenString {
		r.take()
	}
	// The lexer ends a word at the sign in .5e-3.
	if first.kind == tokenWord && r.accept("+", "-") {
		r.take()
	}
}

func skipNested(r *reader) {
	for depth := 0; !r.done(); {
		if r.sees("CASE", "{") {
			depth++
		} else if r.sees("END", "}") {
			depth--
		}
		if r.take(); depth == 0 {
			return
		}
	}
}
