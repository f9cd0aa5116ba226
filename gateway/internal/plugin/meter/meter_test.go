package meter

import (
	"bytes"
	"testing"

	"github.com/tetratelabs/wazero"
	"pgregory.net/rapid"
)

func run(t *rapid.T, runtime wazero.Runtime, wasm []byte, entry uint64) uint64 {
	m, err := runtime.InstantiateWithConfig(t.Context(), wasm, wazero.NewModuleConfig().WithName(""))
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close(t.Context())
	results, err := m.ExportedFunction("f").Call(t.Context(), entry)
	if err != nil {
		t.Fatal(err)
	}
	return results[0]
}

// gotos draws a function in the style of Go's compiler, whose result is a hash of the blocks it went through.
// Its locals are 0 the program counter, 1 the hash and 2 the steps taken.
func gotos(t *rapid.T, blocks int) []byte {
	const localTee, i32Add, i32Mul, i32And, i32GtU = 0x22, 0x6a, 0x6c, 0x71, 0x4b
	code := []byte{1, 2, typeI32, opLoop, typeVoid}
	code = append(code, bytes.Repeat([]byte{opBlock, typeVoid}, blocks)...)
	code = appendU32(append(code, opLocalGet, 0, opBrTable), uint32(blocks))
	for range blocks + 1 {
		code = appendU32(code, uint32(rapid.IntRange(0, blocks-1).Draw(t, "entry")))
	}
	for block := range blocks {
		code = append(code, opEnd, opLocalGet, 1, opI32Const, 31, i32Mul, opLocalGet, 0, i32Add)
		code = append(appendI32(code, uint32(block)), i32Add, opLocalSet, 1)
		code = append(code, opLocalGet, 1, opLocalGet, 2, opI32Const, 1, i32Add, localTee, 2, opI32Const, 50, i32GtU)
		code = append(appendU32(append(code, opBrIf), uint32(blocks-block)), opDrop)
		nesting := rapid.IntRange(0, 2).Draw(t, "nesting")
		for bit := range nesting {
			code = append(code, opLocalGet, 1, opI32Const, 1<<bit, i32And, opIf, typeVoid)
		}
		code = appendI32(code, uint32(rapid.IntRange(0, blocks+1).Draw(t, "target")))
		code = appendU32(append(code, opLocalSet, 0, opBr), uint32(blocks-1-block+nesting))
		code = append(code, bytes.Repeat([]byte{opEnd}, nesting)...)
	}
	return append(code, opEnd, opLocalGet, 1, opEnd)
}

func TestRewrittenCodeTakesTheSamePath(t *testing.T) {
	runtime := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
	defer runtime.Close(t.Context())
	rapid.Check(t, func(t *rapid.T) {
		blocks := rapid.IntRange(1, 200).Draw(t, "blocks")
		w := rewriter{out: []byte(header)}
		w.write(sectionType, []byte{1, typeFunc, 1, typeI32, 1, typeI32})
		w.write(sectionFunction, []byte{1, 0})
		w.write(sectionMemory, []byte{1, 0, 0})
		w.write(sectionExport, []byte{1, 1, 'f', 0, 0})
		w.write(sectionCode, appendSized([]byte{1}, gotos(t, blocks)))
		metered, err := Inject(w.out)
		if err != nil {
			t.Fatal(err)
		}
		entry := uint64(rapid.IntRange(0, blocks).Draw(t, "start"))
		if want, got := run(t, runtime, w.out, entry), run(t, runtime, metered, entry); got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	})
}
