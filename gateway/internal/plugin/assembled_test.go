package plugin

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// assembly is a module made by hand, for the faults that no SDK would let through.
// Its functions are: 0 the import, 1 the marker, 2 buffer, 3 configure, 4 bind, 5 process, 6 ddl, 7 helper.
type assembly struct {
	marker, importFrom, importName string
	buffer, process, helper        string // instructions
	edits                          string // the reply to process, unless that has instructions
	tables, start                  string // whole sections
	pages                          uint64
}

func sized(content string) string {
	return string(binary.AppendUvarint(nil, uint64(len(content)))) + content
}

func section(id string, items ...string) string {
	list := string(binary.AppendUvarint(nil, uint64(len(items))))
	for _, item := range items {
		list += item
	}
	return id + sized(list)
}

// replyAt is i64.const for a reply's address and length, padded to nine bytes.
func replyAt(address, length int) string {
	code := []byte{0x42}
	for i, v := 0, uint64(address)<<32|uint64(length); i < 9; i, v = i+1, v>>7 {
		code = append(code, byte(v)|0x80)
	}
	code[9] &^= 0x80
	return string(code)
}

func (a assembly) spec(onError string) Spec {
	body := func(code string) string { return sized("\x00" + code + "\x0b") }
	export := func(name string, index byte) string { return sized(name) + "\x00" + string(rune(index)) }
	const configured, plan = "\x00\x00", "\x00\x01\x00\x00\x00\x00"
	wasm := "\x00asm\x01\x00\x00\x00" +
		section("\x01", "\x60\x00\x00", "\x60\x01\x7f\x01\x7f", "\x60\x01\x7f\x01\x7e", "\x60\x02\x7f\x7f\x01\x7f") +
		section("\x02", sized(cmp.Or(a.importFrom, "wasi_snapshot_preview1"))+sized(cmp.Or(a.importName, "random_get"))+"\x00\x03") +
		section("\x03", "\x00", "\x01", "\x02", "\x02", "\x02", "\x02", "\x01") + a.tables +
		section("\x05", "\x00"+string(binary.AppendUvarint(nil, cmp.Or(a.pages, 257)))) +
		section("\x07", sized("memory")+"\x02\x00", export(cmp.Or(a.marker, "sluice_abi_v1"), 1), export("sluice_buffer", 2),
			export("sluice_configure", 3), export("sluice_bind", 4), export("sluice_process", 5), export("sluice_ddl", 6)) + a.start +
		section("\x0a", body(""), body(cmp.Or(a.buffer, "\x41\x80\x08")), body(replyAt(0, 2)), body(replyAt(2, 6)),
			body(a.process+replyAt(8, len(a.edits))), body(replyAt(0, 2)), body(a.helper+"\x41\x00")) +
		section("\x0b", "\x00\x41\x00\x0b"+sized(configured+plan+a.edits))
	return Spec{Plugin: conf.Plugin{Use: "made", OnError: onError, Limits: patient}, Wasm: []byte(wasm)}
}

const (
	const16MiB = "\x41\x80\x80\x80\x08"
	forever    = "\x03\x40\x0c\x00\x0b"
	first      = "\x00\x00\x00\x00"
)

func TestEndlessCodeIsStopped(t *testing.T) {
	descend := "\x20\x00\x41\x01\x6b\x10\x07\x1a" // helper(n - 1)
	for name, a := range map[string]assembly{
		"an empty loop":            {process: forever},
		"recursion without a loop": {process: "\x41\x3f\x10\x07\x1a", helper: "\x20\x00\x04\x40" + descend + descend + "\x0b"},
		"a loop of memory.fill":    {process: "\x03\x40\x41\x3f\x41\x00" + const16MiB + "\xfc\x0b\x00\x0c\x00\x0b"},
		"a loop of memory.copy":    {process: "\x03\x40\x41\x3f\x41\x00" + const16MiB + "\xfc\x0a\x00\x00\x0c\x00\x0b"},
		"a loop of slow imports":   {process: "\x03\x40\x41\x3f" + const16MiB + "\x10\x00\x1a\x0c\x00\x0b"},
	} {
		t.Run(name, func(t *testing.T) {
			spec := a.spec("halt")
			spec.Limits.Time = 100 * time.Millisecond
			_, err := command(t.Context(), load(t, Env{}, spec), "a")
			wantError(t, err, "ran past its time limit of 100ms")
		})
	}
}

func TestTimeoutsInABatchAreBounded(t *testing.T) {
	spec := assembly{process: forever}.spec("skip")
	spec.Limits.Time = 20 * time.Millisecond
	_, err := command(t.Context(), load(t, Env{}, spec), slices.Repeat([]string{"a"}, 10_000)...)
	wantError(t, err, "on more than 16 changes of one batch")
}

func TestRepliesAreNotTrusted(t *testing.T) {
	for _, c := range []struct {
		assembly
		want string
	}{
		{assembly{process: "\x00"}, "trapped (unreachable)"},
		{assembly{process: "\x41\x00\x10\x05\x1a"}, "stack overflow"},
		{assembly{process: "\x41\x7f\x28\x00\x00\x1a"}, "out of bounds memory access"},
		{assembly{process: replyAt(1<<28, 1) + "\x0f"}, "reply lies outside its memory"},
		{assembly{process: replyAt(8, 1<<32-1) + "\x0f"}, "reply lies outside its memory"},
		{assembly{importFrom: "sluice", importName: "lookup", process: "\x41\x7f\x41\x08\x10\x00\x1a"}, "gave lookup an address outside its memory"},
		{assembly{importFrom: "sluice", importName: "lookup", process: "\x41\x00\x41\x03\x10\x00\x1a"}, "lookup is malformed"},
		{assembly{edits: ""}, "ends in the middle"},
		{assembly{edits: "\x07"}, "out of range"},
		{assembly{edits: "\x01no\xff"}, "no\uFFFD"},
		{assembly{edits: "\x00\x09" + first}, "unknown tag"},
		{assembly{edits: "\x00\x01\x05\x00\x00\x00"}, "not in the batch"},
		{assembly{edits: "\x00\x02" + first + "\x00" + first + "\x01"}, "an image that the change does not have"},
		{assembly{edits: "\x00\x02" + first + "\x01\x09\x00\x00\x00\x01"}, "out of range"},
		{assembly{edits: "\x00\x03" + first + "\xff\xff\xff\xff"}, "ends in the middle"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := command(t.Context(), load(t, Env{}, c.spec("halt")), "a")
			wantError(t, err, "plugin made on shop.orders: ", c.want)
		})
	}
}

func TestModulesThatAreRefused(t *testing.T) {
	good := assembly{}.spec("halt")
	file := func(content []byte) Spec { return Spec{Plugin: good.Plugin, Wasm: content} }
	pinned := good
	pinned.SHA256 = "00ff"
	for _, c := range []struct {
		Spec
		want string
	}{
		{file([]byte("#!/bin/sh\n")), "not a core WebAssembly module"},
		{file([]byte{}), "not a core WebAssembly module"},
		{file(good.Wasm[:len(good.Wasm)/2]), "cut short"},
		{file(bytes.Replace(good.Wasm, []byte("sluice_ddl"), []byte("sluice_xyz"), 1)), "must export sluice_ddl"},
		{file(append(slices.Clone(good.Wasm[:bytes.LastIndex(good.Wasm, []byte("\x0b\x0b"))+1]), section("\x0b", "\x01\xff\xff\xff\xff\x0f")...)), "damaged or cut short"},
		{file(nil), "no such stock plugin: use one of columns, enrich"},
		{pinned, "sha256 pins it to 00ff"},
		{assembly{marker: "sluice_abi_v2"}.spec(""), "for ABI version 2, and this Sluice runs version 1"},
		{assembly{marker: "main"}.spec(""), "not a Sluice plugin"},
		{assembly{importFrom: "env", importName: "socket"}.spec(""), `imports "socket" from "env"`},
		{assembly{importName: "sock_open"}.spec(""), "sock_open"},
		{assembly{start: "\x08\x01\x01"}.spec(""), "start section"},
		{assembly{pages: 60_000}.spec(""), "limits.memory"},
		{assembly{tables: section("\x04", "\x70\x00\x80\x80\x80\x08")}.spec(""), "tables have 16777216 elements"},
		{assembly{process: "\xfc\x0f\x00"}.spec(""), "table.grow"},
		{assembly{process: "\x41\x3f\x24\x00"}.spec(""), "damaged"}, // sets the counter
		{assembly{process: "\x6a"}.spec(""), "cannot be compiled"},
		{assembly{buffer: "\x41\x7f"}.spec(""), "buffer it gave lies outside its memory"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := host.Load(t.Context(), []Spec{c.Spec}, Env{})
			wantError(t, err, "plugin made: ", c.want)
		})
	}
}

func TestTheDocumentedReply(t *testing.T) {
	table := parseTable("shop.user id int, name text, email text")
	edits := "\x00" + "\x02" + first + "\x01\x02\x00\x00\x00\x00\x03\x00\x00\x00***" + "\x01\x01\x00\x00\x00"
	binding, out := must(load(t, Env{}, assembly{edits: edits}.spec("halt")).Bind(t.Context(), table)), new(Result)
	must(0, binding.Process(t.Context(), txn, batch(table, abi.Insert, "1|ann|a@b", "2|bo|b@c", "3|cy|c@d"), out))
	if got := show(out); !slices.Equal(got, []string{"#0 1|ann|***", "#2 3|cy|c@d"}) {
		t.Errorf("got %q", got)
	}
}
