// Package meter rewrites a WebAssembly module so that its host can interrupt it.
//
// Each loop, each function that calls another and each bulk operation lowers a counter, called the fuel.
// When that passes zero the module calls an added function, which leaves compiled code for a moment, so
// that Go can preempt the goroutine, and traps if the host has set Stop. Everything added goes at
// the end of its section, so no index in the module changes.
//
// wazero's WithCloseOnContextDone does the same job by leaving compiled code on every turn of every
// loop, which makes a plugin written in Go several times slower.
package meter

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// The mutable i32 globals that a rewritten module exports. To interrupt it, set Stop to 1 and Fuel to 0.
const (
	Fuel = "sluice:fuel"
	Stop = "sluice:stop"
)

const (
	maxLocals = 50_000
	header    = "\x00asm\x01\x00\x00\x00"
)

const (
	sectionCustom = iota
	sectionType
	sectionImport
	sectionFunction
	sectionTable
	sectionMemory
	sectionGlobal
	sectionExport
	sectionStart
	sectionElement
	sectionCode
	sectionData
	sectionDataCount
)

// rewriter knows how many of each thing the module has, which is also the index of the first one added.
type rewriter struct {
	out                       []byte
	types, functions, globals uint32
	seen                      [sectionDataCount + 1]bool
}

// Inject returns module with the counter added. It checks only what it must: the result still needs validating.
func Inject(module []byte) ([]byte, error) {
	rest, ok := bytes.CutPrefix(module, []byte(header))
	if !ok {
		return nil, errors.New("the file is not a core WebAssembly module")
	}
	w := rewriter{out: append(make([]byte, 0, len(module)+len(module)/8), header...)}
	for r := (reader{rest: rest}); len(r.rest) > 0; {
		id := r.byte()
		section := reader{rest: r.take(r.u32())}
		if r.err != nil {
			return nil, r.err
		}
		if w.section(id, &section); section.err != nil {
			return nil, section.err
		}
	}
	if !w.seen[sectionExport] || !w.seen[sectionCode] {
		return nil, errors.New("the module exports no functions, or the file is cut short")
	}
	return w.out, nil
}

func (w *rewriter) section(id byte, r *reader) {
	whole := r.rest
	switch {
	case id == sectionCustom:
		// Names make stack traces readable. Debugging information would point at the wrong bytes.
		if string(r.take(r.u32())) == "name" {
			w.keepFunctionNames(*r)
		}
	case id == sectionStart:
		r.fail(errors.New("the module has a start section: export that function as _initialize instead"))
	case id > sectionDataCount || w.seen[id] || w.late(id):
		r.fail(fmt.Errorf("section %d is out of place, or not part of WebAssembly 2.0", id))
	case id == sectionDataCount:
		w.write(id, whole)
	default:
		w.seen[id] = true
		w.list(id, r)
	}
}

// late tells whether a section comes after one that was rewritten with its count.
func (w *rewriter) late(id byte) bool {
	return id < sectionCode && w.seen[sectionCode] || id < sectionExport && w.seen[sectionExport]
}

// list rewrites a section that is a list of items.
func (w *rewriter) list(id byte, r *reader) {
	count := r.count()
	items := r.rest
	var added [][]byte
	switch id {
	case sectionType:
		w.types = count
		checkTypes(r, count)
		added = [][]byte{{typeFunc, 0, 0}}
	case sectionImport:
		w.functions += count
		checkImports(r, count)
	case sectionFunction:
		w.functions += count
		added = [][]byte{appendU32(nil, w.types)}
	case sectionTable:
		checkTables(r, count)
	case sectionGlobal:
		w.globals = count
		zero := []byte{typeI32, 1, opI32Const, 0, opEnd}
		added = [][]byte{zero, zero, zero}
	case sectionElement:
		checkElements(r, count)
	case sectionData:
		checkData(r, count)
	case sectionExport:
		checkExports(r, count)
		if !w.seen[sectionGlobal] {
			w.list(sectionGlobal, &reader{rest: []byte{0}})
		}
		added = [][]byte{exportGlobal(Fuel, w.fuel()), exportGlobal(Stop, w.stop())}
	case sectionCode:
		items = w.bodies(r, count)
		added = [][]byte{appendSized(nil, w.refuel())}
	}
	w.write(id, appendU32(nil, count+uint32(len(added))), items, bytes.Join(added, nil))
}

// keepFunctionNames writes a name section with only its function names, if they are well formed.
func (w *rewriter) keepFunctionNames(r reader) {
	const functionNames = 1
	for len(r.rest) > 0 {
		if id, content := r.byte(), r.take(r.u32()); id == functionNames {
			names := reader{rest: content}
			for range names.count() {
				names.u32()
				names.take(names.u32())
			}
			if names.err == nil {
				w.write(sectionCustom, appendSized(nil, []byte("name")), appendSized([]byte{id}, content))
			}
		}
	}
}

func (w *rewriter) fuel() uint32    { return w.globals }
func (w *rewriter) stop() uint32    { return w.globals + 1 }
func (w *rewriter) scratch() uint32 { return w.globals + 2 }

func (w *rewriter) write(id byte, parts ...[]byte) {
	w.out = appendSized(append(w.out, id), bytes.Join(parts, nil))
}

func exportGlobal(name string, index uint32) []byte {
	const kindGlobal = 3
	return appendU32(append(appendSized(nil, []byte(name)), kindGlobal), index)
}

func appendU32(b []byte, v uint32) []byte { return binary.AppendUvarint(b, uint64(v)) }

func appendSized(b, content []byte) []byte {
	return append(appendU32(b, uint32(len(content))), content...)
}
