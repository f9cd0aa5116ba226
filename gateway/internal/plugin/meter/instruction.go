package meter

const (
	typeVoid      = 0x40
	typeFunc      = 0x60
	typeExternref = 0x6f
	typeFuncref   = 0x70
	typeV128      = 0x7b
	typeI32       = 0x7f
)

const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opSelectTyped  = 0x1c
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableSet     = 0x26
	opI32Load      = 0x28
	opI64Store32   = 0x3e
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opI32Eqz       = 0x45
	opI32LtS       = 0x48
	opI32Sub       = 0x6b
	opI32ShrU      = 0x76
	opI64Extend32S = 0xc4
	opRefNull      = 0xd0
	opRefIsNull    = 0xd1
	opRefFunc      = 0xd2
	opMisc         = 0xfc
	opVector       = 0xfd
)

// The instructions that follow opMisc. Those before these convert numbers.
const (
	miscMemoryInit = iota + 8
	miscDataDrop
	miscMemoryCopy
	miscMemoryFill
	miscTableInit
	miscElemDrop
	miscTableCopy
	miscTableGrow
	miscTableSize
	miscTableFill
)

func isBulk(misc uint32) bool {
	switch misc {
	case miscMemoryInit, miscMemoryCopy, miscMemoryFill, miscTableInit, miscTableCopy, miscTableFill:
		return true
	}
	return false
}

// instruction passes over one instruction. The operand is its index if it has only that, or its second opcode.
func (r *reader) instruction() (op byte, operand uint32) {
	switch op = r.byte(); {
	case op >= opLocalGet && op <= opTableSet, op == opBr, op == opBrIf, op == opCall,
		op == opMemorySize, op == opMemoryGrow, op == opRefFunc:
		operand = r.u32()
	case op >= opI32Eqz && op <= opI64Extend32S, op == opEnd, op == opElse, op <= opNop,
		op == opReturn, op == opDrop, op == opSelect, op == opRefIsNull:
	case op == opI32Const, op == opI64Const:
		r.skipNumber()
	case op >= opI32Load && op <= opI64Store32, op == opCallIndirect:
		r.skipIndexes(2)
	case op >= opBlock && op <= opIf:
		r.blockType()
	default:
		operand = r.rareOperands(op)
	}
	return op, operand
}

func (r *reader) rareOperands(op byte) (second uint32) {
	switch op {
	case opBrTable:
		r.skipIndexes(r.count() + 1)
	case opF32Const:
		r.take(4)
	case opF64Const:
		r.take(8)
	case opSelectTyped:
		for range r.count() {
			r.valueType()
		}
	case opRefNull:
		r.valueType()
	case opMisc:
		second = r.u32()
		r.miscOperands(second)
	case opVector:
		r.vectorOperands()
	default:
		r.fail(errFeature)
	}
	return second
}

func (r *reader) miscOperands(misc uint32) {
	switch {
	case misc == miscMemoryInit, misc == miscMemoryCopy, misc == miscTableInit, misc == miscTableCopy:
		r.skipIndexes(2)
	case misc > miscTableFill:
		r.fail(errFeature)
	case misc > miscMemoryInit:
		r.skipIndexes(1)
	}
}

func (r *reader) vectorOperands() {
	switch op := r.u32(); {
	case op <= 11, op == 92, op == 93: // loads and stores
		r.skipIndexes(2)
	case op <= 13: // const and shuffle
		r.take(16)
	case op >= 21 && op <= 34: // a lane
		r.byte()
	case op >= 84 && op <= 91: // loads and stores of a lane
		r.skipIndexes(2)
		r.byte()
	case op > 255:
		r.fail(errFeature)
	}
}

func (r *reader) skipIndexes(n uint32) {
	for range n {
		r.u32()
	}
}

// blockType passes over nothing, one value type, or the index of a function type.
func (r *reader) blockType() {
	if len(r.rest) > 0 && r.rest[0] > typeVoid && r.rest[0] <= typeI32 {
		r.valueType()
	} else {
		r.skipNumber()
	}
}

// valueType refuses the longer types of later proposals, after which instructions would be misread.
func (r *reader) valueType() {
	if t := r.byte(); t != typeFuncref && t != typeExternref && (t < typeV128 || t > typeI32) {
		r.fail(errFeature)
	}
}
