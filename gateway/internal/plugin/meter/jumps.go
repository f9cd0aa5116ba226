package meter

// jumps shortens the jumps in one function. WebAssembly has no goto, so Go's compiler writes every one as
//
//	loop  block ... block  local.get $pc  br_table ...  end
//	  ...  i32.const N  local.set $pc  br $loop
//
// and each `if` would pay for the counter and for the table. Where the table's entry N is a block
// that is still open, branching straight to that block means the same, and cannot make a loop.
type jumps struct {
	depth int // of the instruction at hand

	// The dispatching loop, if table is not nil. Its blocks lie at depths loop+1 to loop+blocks, and are still open up to open.
	loop, blocks, open int
	pc                 uint32
	table              []uint32
}

// follow is told each instruction.
func (j *jumps) follow(op byte) {
	switch op {
	case opBlock, opIf, opLoop:
		j.depth++
	case opEnd:
		j.depth--
		if j.open = min(j.open, j.depth); j.open <= j.loop {
			j.table = nil
		}
	}
}

// enter looks for the dispatching loop in r, which starts at a loop's type.
func (j *jumps) enter(r reader) {
	if j.table != nil || r.byte() != typeVoid {
		return
	}
	blocks, op := 0, r.byte()
	for ; op == opBlock && r.byte() == typeVoid; op = r.byte() {
		blocks++
	}
	if op != opLocalGet {
		return
	}
	pc := r.u32()
	if r.byte() != opBrTable {
		return
	}
	table := make([]uint32, r.count())
	for i := range table {
		table[i] = r.u32()
	}
	*j = jumps{depth: j.depth, loop: j.depth, blocks: blocks, open: j.depth + blocks, pc: pc, table: table}
}

// shortcut looks for a forward jump in r, which starts at the number of an i32.const.
// It returns the branch's better label, and the code from its old label on.
func (j *jumps) shortcut(r reader) (label uint32, at reader, ok bool) {
	if j.table == nil {
		return 0, at, false
	}
	number := r.rest
	r.skipNumber()
	number = number[:len(number)-len(r.rest)]
	if r.byte() != opLocalSet || r.u32() != j.pc || r.byte() != opBr {
		return 0, at, false
	}
	const sign = 0x40
	at, entry := r, (&reader{rest: number}).u32()
	if int(r.u32()) != j.depth-j.loop || r.err != nil || len(number) > 3 || number[len(number)-1]&sign != 0 || int(entry) >= len(j.table) {
		return 0, at, false
	}
	target := j.loop + j.blocks - int(j.table[entry])
	return uint32(j.depth - target), at, target > j.loop && target <= j.open
}
