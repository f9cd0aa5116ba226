package schema

import (
	"cmp"
	"fmt"
)

// No server takes a table near these limits, which bound the work that a statement can cause.
const (
	maxStatementBytes = 16 << 20
	maxColumns        = 4096
	maxIndexes        = 512
	maxIndexParts     = 64
	maxLabels         = 65535
)

func checkSize(r *reader) error {
	if len(r.SQL) > maxStatementBytes {
		return fmt.Errorf("it is longer than %d MiB", maxStatementBytes>>20)
	}
	return nil
}

// alteration is what a statement asks of one table. CREATE TABLE is an alteration of an empty one.
// The server does not run the clauses in turn: it gathers them by kind, as here, and builds a new table.
type alteration struct {
	columns            []columnDef
	edits              []columnEdit
	droppedColumns     []removal
	indexes            []indexDef
	renamedIndexes     []renaming
	droppedIndexes     []removal
	foreignKeys        []foreignKeyDef
	droppedForeignKeys []removal
	options            tableOptions
	convert            *charsetChoice
	period             []string
	dropPeriod         bool
	dropVersioning     bool
	// newSchema is the database that RENAME moves the table to.
	newSchema string
	// rebuilds is set by any clause that is kept nowhere else, and makes the server write the definition anew.
	rebuilds bool
	// copies is set by ALGORITHM=COPY.
	copies bool
}

type removal struct {
	name     string
	ifExists bool
	// constraint is set by DROP CONSTRAINT, which may mean a check or a foreign key instead of an index.
	constraint bool
	// inCode is set inside an executable comment.
	inCode bool
}

type renaming struct {
	from, to string
	ifExists bool
}

// columnEdit is RENAME COLUMN or ALTER COLUMN, which keep the column's type.
type columnEdit struct {
	renaming
	invisible  *bool
	newDefault *lexer
	hasDefault bool
}

func readRemoval(r *reader) removal {
	ifExists := r.accept("IF EXISTS")
	inCode := r.tok.inCode
	return removal{name: r.columnName(), ifExists: ifExists, inCode: inCode}
}

func readRenaming(r *reader) renaming {
	from := readRemoval(r)
	r.accept("TO")
	return renaming{from.name, r.name(), from.ifExists}
}

func (a *alteration) checkLimits() error {
	if max(len(a.columns), len(a.edits), len(a.droppedColumns)) > maxColumns {
		return fmt.Errorf("it names more than %d columns", maxColumns)
	}
	if max(len(a.indexes), len(a.renamedIndexes), len(a.droppedIndexes), len(a.droppedForeignKeys)) > maxIndexes {
		return fmt.Errorf("it names more than %d indexes", maxIndexes)
	}
	return nil
}

// readClause reads one clause of ALTER TABLE.
func (a *alteration) readClause(r *reader) error {
	if err := a.checkLimits(); err != nil {
		return err
	}
	switch {
	case r.accept("ADD"):
		return a.readAdd(r)
	case r.accept("DROP"):
		return a.readDrop(r)
	case r.accept("MODIFY COLUMN", "MODIFY"):
		ifExists := r.accept("IF EXISTS")
		ahead := *r
		return a.readColumn(r, columnDef{replaces: ahead.columnName(), conditional: ifExists})
	case r.accept("CHANGE COLUMN", "CHANGE"):
		old := readRemoval(r)
		return a.readColumn(r, columnDef{replaces: old.name, conditional: old.ifExists})
	case r.accept("RENAME COLUMN"):
		a.edits = append(a.edits, columnEdit{renaming: readRenaming(r)})
	case r.accept("RENAME INDEX", "RENAME KEY"):
		a.renamedIndexes = append(a.renamedIndexes, readRenaming(r))
	case r.accept("ALTER INDEX", "ALTER KEY", "ALTER CHECK", "ALTER CONSTRAINT"):
		a.rebuilds = true
		return nil
	case r.accept("ALTER COLUMN", "ALTER"):
		return a.readAlterColumn(r)
	default:
		return a.readTableClause(r)
	}
	return r.expectEnd()
}

func (a *alteration) readTableClause(r *reader) error {
	a.copies = a.copies || r.sees("ALGORITHM = COPY", "ALGORITHM COPY")
	a.rebuilds = a.rebuilds || a.copies || !r.sees("ALGORITHM", "LOCK", "ENABLE KEYS", "DISABLE KEYS")
	if r.accept("CONVERT TO") {
		a.convert = &charsetChoice{}
		if !r.MariaDB {
			a.options.charset.charset, a.options.charset.rules = "", ""
		}
		for r.accept("COLLATE DEFAULT") || a.convert.accept(r) {
			continue
		}
		return cmp.Or(a.convert.err, r.expectEnd())
	}
	r.accept("FORCE", "ENABLE KEYS", "DISABLE KEYS", "WITH VALIDATION", "WITHOUT VALIDATION", "UPGRADE PARTITIONING")
	for a.options.accept(r) {
		continue
	}
	return r.expectEnd()
}

func (a *alteration) readAlterColumn(r *reader) error {
	column := readRemoval(r)
	edit := columnEdit{renaming: renaming{from: column.name, ifExists: column.ifExists}}
	switch {
	case r.accept("SET VISIBLE"):
		edit.invisible = new(false)
	case r.accept("SET INVISIBLE"):
		edit.invisible = new(true)
	case r.accept("SET DEFAULT", "DROP DEFAULT"):
		a.rebuilds, edit.hasDefault = true, !r.done() && !r.sees("NULL")
		edit.newDefault = r.expression(func(r *reader) { r.until() })
		a.edits = append(a.edits, edit)
		return nil
	default:
		return r.unexpected()
	}
	a.edits = append(a.edits, edit)
	return r.expectEnd()
}

func (a *alteration) readAdd(r *reader) error {
	if r.accept("SYSTEM VERSIONING") {
		a.options.versioned, a.rebuilds = true, true
		return r.expectEnd()
	}
	if !r.accept("COLUMN") && seesConstraint(r) {
		return a.readConstraint(r)
	}
	ifNotExists := r.accept("IF NOT EXISTS")
	if r.tok.kind == tokenGroup {
		return cmp.Or(a.readElements(r.group(), ifNotExists), r.expectEnd())
	}
	return a.readColumn(r, columnDef{conditional: ifNotExists})
}

func (a *alteration) readDrop(r *reader) error {
	switch {
	case r.accept("PRIMARY KEY"):
		a.droppedIndexes = append(a.droppedIndexes, removal{name: primaryName})
	case r.accept("INDEX", "KEY"):
		a.droppedIndexes = append(a.droppedIndexes, readRemoval(r))
	case r.accept("CONSTRAINT"):
		index := readRemoval(r)
		index.constraint, a.rebuilds = true, true
		a.droppedIndexes, a.droppedForeignKeys = append(a.droppedIndexes, index), append(a.droppedForeignKeys, index)
	case r.accept("FOREIGN KEY"):
		a.droppedForeignKeys, a.rebuilds = append(a.droppedForeignKeys, readRemoval(r)), true
	case r.accept("CHECK"):
		readRemoval(r)
		a.rebuilds = true
	case r.accept("SYSTEM VERSIONING"):
		a.dropVersioning, a.rebuilds = true, true
	case r.accept("PERIOD FOR", "PERIOD IF EXISTS FOR"):
		a.dropPeriod, a.rebuilds = a.dropPeriod || !r.sees("SYSTEM_TIME"), true
		r.take()
	default:
		r.accept("COLUMN")
		a.droppedColumns = append(a.droppedColumns, readRemoval(r))
		r.accept("RESTRICT", "CASCADE")
	}
	return r.expectEnd()
}

// readElements reads a list of column and constraint definitions.
func (a *alteration) readElements(r *reader, ifNotExists bool) error {
	for element := range r.list() {
		var err error
		if seesConstraint(element) {
			err = a.readConstraint(element)
		} else {
			err = a.readColumn(element, columnDef{conditional: ifNotExists})
		}
		if err = cmp.Or(err, a.checkLimits()); err != nil {
			return err
		}
	}
	return nil
}
