package plugin

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/wasm"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

type assembly wasm.Module

func (a assembly) spec(onError string) Spec {
	return Spec{Plugin: conf.Plugin{Use: "made", OnError: onError, Limits: longLimits}, Wasm: wasm.Module(a).Bytes()}
}

const (
	const16MiB = "\x41\x80\x80\x80\x08"
	forever    = "\x03\x40\x0c\x00\x0b"
	first      = "\x00\x00\x00\x00"
)

func TestEndlessCodeIsStopped(t *testing.T) {
	descend := "\x20\x00\x41\x01\x6b\x10\x07\x1a" // helper(n - 1)
	for name, a := range map[string]assembly{
		"an empty loop":            {Process: forever},
		"recursion without a loop": {Process: "\x41\x3f\x10\x07\x1a", Helper: "\x20\x00\x04\x40" + descend + descend + "\x0b"},
		"a loop of memory.fill":    {Process: "\x03\x40\x41\x3f\x41\x00" + const16MiB + "\xfc\x0b\x00\x0c\x00\x0b"},
		"a loop of memory.copy":    {Process: "\x03\x40\x41\x3f\x41\x00" + const16MiB + "\xfc\x0a\x00\x00\x0c\x00\x0b"},
		"a loop of slow imports":   {Process: "\x03\x40\x41\x3f" + const16MiB + "\x10\x00\x1a\x0c\x00\x0b"},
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
	spec := assembly{Process: forever}.spec("skip")
	spec.Limits.Time = 20 * time.Millisecond
	_, err := command(t.Context(), load(t, Env{}, spec), slices.Repeat([]string{"a"}, 10_000)...)
	wantError(t, err, "on more than 16 changes of one batch")
}

func TestRepliesAreNotTrusted(t *testing.T) {
	for _, c := range []struct {
		assembly
		want string
	}{
		{assembly{Process: "\x00"}, "trapped (unreachable)"},
		{assembly{Process: "\x41\x00\x10\x05\x1a"}, "stack overflow"},
		{assembly{Process: "\x41\x7f\x28\x00\x00\x1a"}, "out of bounds memory access"},
		{assembly{Process: wasm.ReplyAt(1<<28, 1) + "\x0f"}, "reply lies outside its memory"},
		{assembly{Process: wasm.ReplyAt(8, 1<<32-1) + "\x0f"}, "reply lies outside its memory"},
		{assembly{ImportFrom: "sluice", ImportName: "lookup", Process: "\x41\x7f\x41\x08\x10\x00\x1a"}, "gave lookup an address outside its memory"},
		{assembly{ImportFrom: "sluice", ImportName: "lookup", Process: "\x41\x00\x41\x03\x10\x00\x1a"}, "lookup is malformed"},
		{assembly{Edits: ""}, "ends in the middle"},
		{assembly{Edits: "\x07"}, "out of range"},
		{assembly{Edits: "\x01no\xff"}, "no\uFFFD"},
		{assembly{Edits: "\x00\x7f" + first}, "unknown tag"},
		{assembly{Edits: "\x00\x01\x05\x00\x00\x00"}, "not in the batch"},
		{assembly{Edits: "\x00\x02" + first + "\x00" + first + "\x01"}, "an image that the change does not have"},
		{assembly{Edits: "\x00\x02" + first + "\x01\x09\x00\x00\x00\x01"}, "out of range"},
		{assembly{Edits: "\x00\x03" + first + "\xff\xff\xff\xff"}, "ends in the middle"},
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
		{file(append(slices.Clone(good.Wasm[:bytes.LastIndex(good.Wasm, []byte("\x0b\x0b"))+1]), wasm.Section("\x0b", "\x01\xff\xff\xff\xff\x0f")...)), "damaged or cut short"},
		{file(nil), "no such stock plugin: use one of columns, enrich"},
		{pinned, "sha256 pins it to 00ff"},
		{assembly{Marker: "sluice_abi_v2"}.spec(""), "for ABI version 2, and this Sluice runs version 1"},
		{assembly{Marker: "main"}.spec(""), "not a Sluice plugin"},
		{assembly{ImportFrom: "env", ImportName: "socket"}.spec(""), `imports "socket" from "env"`},
		{assembly{ImportName: "sock_open"}.spec(""), "sock_open"},
		{assembly{Start: "\x08\x01\x01"}.spec(""), "start section"},
		{assembly{Pages: 60_000}.spec(""), "limits.memory"},
		{assembly{Tables: wasm.Section("\x04", "\x70\x00\x80\x80\x80\x08")}.spec(""), "tables have 16777216 elements"},
		{assembly{Process: "\xfc\x0f\x00"}.spec(""), "table.grow"},
		{assembly{Process: "\x41\x3f\x24\x00"}.spec(""), "damaged"}, // sets the counter
		{assembly{Process: "\x6a"}.spec(""), "cannot be compiled"},
		{assembly{Buffer: "\x41\x7f"}.spec(""), "buffer it gave lies outside its memory"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := host.Load(t.Context(), []Spec{c.Spec}, Env{})
			wantError(t, err, "plugin made: ", c.want)
		})
	}
}

func TestTheWaitForACompilationEnds(t *testing.T) {
	limited := must(NewHost(""))
	limited.compileTimeout = time.Millisecond
	made := assembly{}.spec("")
	limited.modules[sha256.Sum256(made.Wasm)] = &module{users: 1, ready: make(chan struct{})} // as while it compiles
	_, err := limited.Load(t.Context(), []Spec{made}, Env{})
	wantError(t, err, "plugin made: ", "did not compile within 1ms")
}

func TestPatternsThatAreRefused(t *testing.T) {
	for source, valid := range map[string]bool{`shop_\d{1,3}\..*`: true, `a)(b`: false, `(?!a)`: false, `(abcdefghij){1000}`: false} {
		if (compilePattern(source) != nil) != valid {
			t.Errorf("%s: want valid = %v", source, valid)
		}
	}
}

func TestTheDocumentedReply(t *testing.T) {
	table := parseTable("shop.user id int, name text, email text")
	edits := "\x00" + "\x02" + first + "\x01\x02\x00\x00\x00\x00\x03\x00\x00\x00***" + "\x01\x01\x00\x00\x00"
	binding, out := must(load(t, Env{}, assembly{Edits: edits}.spec("halt")).Bind(t.Context(), table)), new(Result)
	must(0, binding.Process(t.Context(), txn, batch(table, abi.Insert, "1|ann|a@b", "2|bo|b@c", "3|cy|c@d"), out))
	if got := show(out); !slices.Equal(got, []string{"#0 1|ann|***", "#2 3|cy|c@d"}) {
		t.Errorf("got %q", got)
	}
}
