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

// Of DDL, the TiDB parser gets one rewritten column at a time, in this file alone.

var parsers = sync.Pool{New: func() any { return parser.New() }}

// parse completes def from its rewritten type and attributes.
func (def *columnDef) parse(sql string, s *session) (err error) {
	refusal := func() error {
		return fmt.Errorf("unknown syntax in %.120q", strings.Join(strings.Fields("c "+sql), " "))
	}
	p := parsers.Get().(*parser.Parser)
	defer func() {
		// The parser's literals panic on a number of very many digits.
		if recover() != nil {
			err = refusal()
		}
		parsers.Put(p)
	}()
	var mode mysql.SQLMode
	if s.SQLMode&modeRealAsFloat != 0 {
		mode = mysql.ModeRealAsFloat
	}
	p.SetSQLMode(mode)
	p.SetStrictDoubleTypeCheck(false)
	statement, err := p.ParseOneStmt("ALTER TABLE t ADD c "+sql, "", "")
	alter, ok := statement.(*ast.AlterTableStmt)
	if err != nil || !ok || len(alter.Specs) != 1 || len(alter.Specs[0].NewColumns) != 1 {
		return refusal()
	}
	column := alter.Specs[0].NewColumns[0]
	if column.Tp == nil || !def.takeOptions(column.Options, s) {
		return refusal()
	}
	def.takeType(column.Tp)
	if def.length > 1<<32 || def.length < -1 || def.scale > 255 || def.scale < -1 {
		return errors.New("its length is out of range")
	}
	return nil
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
