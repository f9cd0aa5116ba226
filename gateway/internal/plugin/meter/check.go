package meter

import "fmt"

// These checks walk the sections that are copied as they are. wazero allocates for a length
// before it reads what follows, so a damaged file of a few bytes could ask it for gigabytes.

const maxTableElements = 1 << 20

func checkTypes(r *reader, count uint32) {
	for range count {
		if r.byte() != typeFunc {
			r.fail(errFeature)
		}
		r.take(r.u32())
		r.take(r.u32())
	}
}

func checkImports(r *reader, count uint32) {
	for range count {
		module, name := r.take(r.u32()), r.take(r.u32())
		if r.byte() != 0 {
			r.fail(fmt.Errorf("the import %.64q %.64q is not a function", module, name))
		}
		r.u32()
	}
}

// checkTables bounds the one kind of memory that the limit on linear memory does not cover.
func checkTables(r *reader, count uint32) {
	var elements uint64
	for range count {
		kind, bounded := r.byte(), r.byte()
		if kind != typeFuncref && kind != typeExternref {
			r.fail(errFeature)
		}
		elements += uint64(r.u32())
		if bounded != 0 {
			r.u32()
		}
	}
	if elements > maxTableElements {
		r.fail(fmt.Errorf("the module's tables have %d elements, and the limit is %d", elements, maxTableElements))
	}
}

func checkExports(r *reader, count uint32) {
	for range count {
		r.take(r.u32())
		r.byte()
		r.u32()
	}
}

// The flags of an element or data segment.
const (
	segmentPassive = 1 << iota
	segmentIndexed
	segmentExpressions
)

func checkElements(r *reader, count uint32) {
	for range count {
		flags := r.segment()
		if flags&(segmentPassive|segmentIndexed) != 0 {
			if kind := r.byte(); kind != 0 && kind != typeFuncref && kind != typeExternref {
				r.fail(errFeature)
			}
		}
		for range r.count() {
			if flags&segmentExpressions != 0 {
				r.expression()
			} else {
				r.u32()
			}
		}
	}
}

func checkData(r *reader, count uint32) {
	for range count {
		r.segment()
		r.take(r.u32())
	}
}

// segment passes over a segment's flags and where it goes.
func (r *reader) segment() (flags uint32) {
	if flags = r.u32(); flags&segmentPassive == 0 {
		if flags&segmentIndexed != 0 {
			r.u32()
		}
		r.expression()
	}
	return flags
}

// expression passes over a constant, which is one instruction and an end.
func (r *reader) expression() {
	if r.instruction(); r.byte() != opEnd {
		r.fail(errFeature)
	}
}
