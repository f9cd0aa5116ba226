package meter

import (
	"errors"
	"fmt"
)

const (
	// fuelPerRefill is how much work a module does before it checks Stop again: a fraction of a millisecond.
	fuelPerRefill = 1 << 16
	// A check costs 1, and 1 more for so many bytes of its function, any of which may run before the next.
	codeBytesPerUnit = 1024
	// A bulk operation costs its length shifted right by this.
	bulkShift = 6
)

func (w *rewriter) bodies(r *reader, count uint32) []byte {
	out := make([]byte, 0, len(r.rest)+len(r.rest)/8)
	var rewritten []byte
	for range count {
		body := reader{rest: r.take(r.u32())}
		if rewritten = w.body(rewritten[:0], &body); body.err != nil {
			r.fail(body.err)
			break
		}
		out = appendSized(out, rewritten)
	}
	if len(r.rest) > 0 {
		r.fail(errDamaged)
	}
	return out
}

func (w *rewriter) body(out []byte, r *reader) []byte {
	unwritten := r.rest
	flush := func(upTo []byte) {
		out = append(out, unwritten[:len(unwritten)-len(upTo)]...)
		unwritten = upTo
	}
	cost := appendI32(nil, uint32(1+len(r.rest)/codeBytesPerUnit))
	skipLocals(r)
	flush(r.rest)
	if needsEntryCheck(*r) {
		out = w.spend(out, cost)
	}
	var j jumps
	for len(r.rest) > 0 {
		at := r.rest
		op, operand := r.instruction()
		switch j.follow(op); {
		case op == opLoop:
			j.enter(reader{rest: at[1:]})
			flush(r.rest)
			out = w.spend(out, cost)
		case op == opI32Const:
			if label, old, ok := j.shortcut(reader{rest: at[1:]}); ok {
				flush(old.rest)
				old.u32()
				out, unwritten, r.rest = appendU32(out, label), old.rest, old.rest
			}
		case op == opGlobalSet && operand >= w.globals:
			r.fail(errDamaged) // it would be valid once the counter is there, and could refill it
		case op == opMisc && operand == miscTableGrow:
			r.fail(errors.New("the module uses table.grow, which plugins may not"))
		case op == opMisc && isBulk(operand):
			flush(at)
			out = w.spendOnLength(out)
		}
	}
	flush(nil)
	return out
}

func skipLocals(r *reader) {
	var locals uint64
	for range r.count() {
		locals += uint64(r.u32())
		r.valueType()
	}
	if locals > maxLocals {
		r.fail(fmt.Errorf("a function has %d locals, and the limit is %d", locals, maxLocals))
	}
}

// needsEntryCheck tells whether a function may call another before it has entered a loop.
func needsEntryCheck(r reader) bool {
	branched := false
	for len(r.rest) > 0 {
		switch op, _ := r.instruction(); op {
		case opCall, opCallIndirect:
			return true
		case opIf, opBr, opBrIf, opBrTable:
			branched = true
		case opLoop:
			if !branched {
				return false
			}
		}
	}
	return false
}

// spend appends: fuel -= amount; if fuel < 0 { refuel() }.
func (w *rewriter) spend(out, amount []byte) []byte {
	out = appendU32(append(out, opGlobalGet), w.fuel())
	out = append(append(out, amount...), opI32Sub)
	out = appendU32(append(out, opGlobalSet), w.fuel())
	out = appendU32(append(out, opGlobalGet), w.fuel())
	out = append(out, opI32Const, 0, opI32LtS, opIf, typeVoid)
	return append(appendU32(append(out, opCall), w.functions), opEnd)
}

// spendOnLength charges for the length on top of the stack, and leaves it there.
func (w *rewriter) spendOnLength(out []byte) []byte {
	length := appendU32([]byte{opGlobalGet}, w.scratch())
	out = appendU32(append(out, opGlobalSet), w.scratch())
	out = w.spend(out, append(length[:len(length):len(length)], opI32Const, bulkShift, opI32ShrU))
	return append(out, length...)
}

// refuel is the added function. Growing the memory by nothing is a way into Go that needs no import.
func (w *rewriter) refuel() []byte {
	const noLocals = 0
	out := []byte{noLocals, opI32Const, 0, opMemoryGrow, 0, opDrop}
	out = appendU32(append(out, opGlobalGet), w.stop())
	out = append(out, opIf, typeVoid, opUnreachable, opEnd)
	out = appendU32(append(appendI32(out, fuelPerRefill), opGlobalSet), w.fuel())
	return append(out, opEnd)
}

// appendI32 appends i32.const with a number that is not negative.
func appendI32(out []byte, v uint32) []byte {
	out = append(out, opI32Const)
	for ; v >= 0x40; v >>= 7 {
		out = append(out, byte(v)|0x80)
	}
	return append(out, byte(v))
}
