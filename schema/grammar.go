package schema

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // The parser's only stand-alone implementation of literals.
	"github.com/pingcap/tidb/pkg/parser/types"
)

// Of DDL, the TiDB parser gets one rewritten definition at a time, in this file alone.

var parsers = sync.Pool{New: func() any { return parser.New() }}

// parseAddition calls use with what "ALTER TABLE t ADD definition" adds. The tree is only valid during the call.
func parseAddition(definition string, mode mysql.SQLMode, use func(*ast.AlterTableSpec) bool) (err error) {
	refusal := func() error {
		return fmt.Errorf("unknown syntax in %.120q", strings.Join(strings.Fields(definition), " "))
	}
	p := parsers.Get().(*parser.Parser)
	defer func() {
		// The parser's literals panic on a number of very many digits.
		if recover() != nil {
			err = refusal()
		}
		parsers.Put(p)
	}()
	p.SetSQLMode(mode)
	p.SetStrictDoubleTypeCheck(false)
	statement, err := p.ParseOneStmt("ALTER TABLE t ADD "+definition, "", "")
	if alter, ok := statement.(*ast.AlterTableStmt); err != nil || !ok || len(alter.Specs) != 1 || !use(alter.Specs[0]) {
		return refusal()
	}
	return nil
}

func parseIndexParts(list string) (parts []IndexPart, err error) {
	err = parseAddition("INDEX ("+list+")", 0, func(spec *ast.AlterTableSpec) bool {
		for _, key := range spec.Constraint.Keys {
			var part IndexPart
			if key.Column != nil {
				part = IndexPart{Column: strings.Clone(key.Column.Name.O), Prefix: max(key.Length, 0), Descending: key.Desc}
			}
			parts = append(parts, part)
		}
		return true
	})
	return parts, err
}

// parse completes def from its rewritten type and attributes.
func (def *columnDef) parse(sql string, s *session) error {
	var mode mysql.SQLMode
	if s.SQLMode&modeRealAsFloat != 0 {
		mode = mysql.ModeRealAsFloat
	}
	err := parseAddition("c "+sql, mode, func(spec *ast.AlterTableSpec) bool {
		if len(spec.NewColumns) != 1 || spec.NewColumns[0].Tp == nil {
			return false
		}
		def.takeType(spec.NewColumns[0].Tp)
		return def.takeOptions(spec.NewColumns[0].Options, s)
	})
	if err == nil && (def.length > 1<<32 || def.length < -1 || def.scale > 255 || def.scale < -1) {
		return errors.New("its length is out of range")
	}
	return err
}

func (def *columnDef) takeType(t *types.FieldType) {
	def.Base = cmp.Or(def.Base, types.TypeToStr(t.GetType(), t.GetCharset()))
	def.length, def.scale = t.GetFlen(), t.GetDecimal()
	def.zerofill = mysql.HasZerofillFlag(t.GetFlag())
	def.Unsigned = mysql.HasUnsignedFlag(t.GetFlag())
}

func (def *columnDef) takeOptions(options []*ast.ColumnOption, s *session) bool {
	for _, option := range options {
		switch option.Tp {
		case ast.ColumnOptionNull:
			def.null = new(true)
		case ast.ColumnOptionNotNull:
			def.null = new(false)
		case ast.ColumnOptionAutoIncrement:
			def.AutoIncrement = true
			// A server that prints a definition leaves out NULL here, and never NOT NULL.
			if !s.ServerWritten {
				def.null = new(false)
			}
		case ast.ColumnOptionPrimaryKey:
			def.null, def.primary = new(false), true
		case ast.ColumnOptionUniqKey:
			def.unique = true
		default:
			return false
		}
	}
	return true
}
