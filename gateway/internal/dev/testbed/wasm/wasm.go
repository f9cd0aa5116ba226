// Package wasm makes plugins for tests: tiny ones by hand, and others from Go.
package wasm

import (
	"cmp"
	"encoding/binary"
)

// Module is a plugin made by hand. It compiles at once, and can have the faults that no SDK would let through.
// Its functions are: 0 the import, 1 the marker, 2 buffer, 3 configure, 4 bind, 5 process, 6 ddl, 7 helper, 8 settings.
type Module struct {
	Marker, ImportFrom, ImportName string
	Buffer, Process, Helper        string // instructions
	Edits                          string // the reply to process, unless that has instructions
	Plan                           string // the reply to bind, if it is not to ask for every table unchanged
	Settings                       string // the reply to settings, which is not exported without one
	Tables, Start                  string // whole sections
	Pages                          uint64
}

func sized(content string) string {
	return string(binary.AppendUvarint(nil, uint64(len(content)))) + content
}

// Section is a section that lists items.
func Section(id string, items ...string) string {
	list := string(binary.AppendUvarint(nil, uint64(len(items))))
	for _, item := range items {
		list += item
	}
	return id + sized(list)
}

// ReplyAt is i64.const for a reply's address and length, padded to nine bytes.
func ReplyAt(address, length int) string {
	code := []byte{0x42}
	for i, v := 0, uint64(address)<<32|uint64(length); i < 9; i, v = i+1, v>>7 {
		code = append(code, byte(v)|0x80)
	}
	code[9] &^= 0x80
	return string(code)
}

// Declare is a reply to settings with one public key and one secret key.
func Declare(public, secret string) string {
	str := func(s string) string { return string(binary.LittleEndian.AppendUint32(nil, uint32(len(s)))) + s }
	return "\x00\x02\x00\x00\x00" + str(public) + "\x00" + str(secret) + "\x01"
}

// Bytes assembles the module. It asks for the changes of every table, and fails on DDL.
func (m Module) Bytes() []byte {
	body := func(code string) string { return sized("\x00" + code + "\x0b") }
	export := func(name string, index byte) string { return sized(name) + "\x00" + string(rune(index)) }
	const configured, settingsAt = "\x00\x00", 1 << 15
	plan := cmp.Or(m.Plan, "\x00\x01\x00\x00\x00\x00")
	settings := "unused"
	if m.Settings != "" {
		settings = "sluice_settings"
	}
	wasm := "\x00asm\x01\x00\x00\x00" +
		Section("\x01", "\x60\x00\x00", "\x60\x01\x7f\x01\x7f", "\x60\x01\x7f\x01\x7e", "\x60\x02\x7f\x7f\x01\x7f") +
		Section("\x02", sized(cmp.Or(m.ImportFrom, "wasi_snapshot_preview1"))+sized(cmp.Or(m.ImportName, "random_get"))+"\x00\x03") +
		Section("\x03", "\x00", "\x01", "\x02", "\x02", "\x02", "\x02", "\x01", "\x02") + m.Tables +
		Section("\x05", "\x00"+string(binary.AppendUvarint(nil, cmp.Or(m.Pages, 257)))) +
		Section("\x07", sized("memory")+"\x02\x00", export(cmp.Or(m.Marker, "sluice_abi_v1"), 1), export("sluice_buffer", 2),
			export("sluice_configure", 3), export("sluice_bind", 4), export("sluice_process", 5), export("sluice_ddl", 6), export(settings, 8)) + m.Start +
		Section("\x0a", body(""), body(cmp.Or(m.Buffer, "\x41\x80\x08")), body(ReplyAt(0, 2)), body(ReplyAt(2, len(plan))),
			body(m.Process+ReplyAt(2+len(plan), len(m.Edits))), body(ReplyAt(0, 2)), body(m.Helper+"\x41\x00"),
			body(ReplyAt(settingsAt, len(m.Settings)))) +
		Section("\x0b", "\x00\x41\x00\x0b"+sized(configured+plan+m.Edits), "\x00\x41\x80\x80\x02\x0b"+sized(m.Settings))
	return []byte(wasm)
}
