package e2e

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/wasm"
)

func TestFaultyPluginsHarmNoOtherInstance(t *testing.T) {
	needTestAll(t, "takes long")
	b := newPluginBench(t)
	faulty, err := buildPlugin("../internal/plugin/testdata/faulty", "")
	requireNoError(t, err)
	b.Write("faulty.wasm", faulty)
	b.db.Exec(t, "CREATE TABLE shop.orders (`do` TEXT); CREATE TABLE shop.loops (`do` TEXT)")
	b.define("shop", `tables: {exclude: ['shop\.(orders|loops)']}`)
	b.define("letters", `tables: {include: ['shop\.orders']}`, "stream: {max_bytes: 1MiB}",
		"plugins: [{use: ../faulty.wasm, on_error: dead_letter, limits: {time: 1m, memory: 24MiB, output: 1MiB}}]")
	b.define("stuck", `tables: {include: ['shop\.loops']}`, "plugins: [{use: ../faulty.wasm, limits: {time: 1h}}]")
	b.begin()
	written := 0
	requireStreaming := func() {
		t.Helper()
		written++
		b.insert(written, written, "''")
		b.requireEachOnce(written)
	}

	failures := [][2]string{
		{"recurse", "stack overflow|memory limit"},
		{"sleep", "slept past its time limit"},
		{"grow", "memory limit of 24 MiB"},
		{"panic", "panic: the shelf is empty"},
		{"exit", "exited with status 3"},
		{"huge", "limits.output"},
		{"utf8", "not valid UTF-8"},
		{"route >", "subject that is not valid"},
		{"flood", "logged more than the limit"},
		{"file " + filepath.Join(b.Dir, "sluice.yaml"), "Bad file number"},
		{"dial " + b.HTTP, "Connection refused"},
	}
	for _, failure := range failures {
		b.db.Exec(t, "INSERT INTO shop.orders VALUES (?)", failure[0])
		requireStreaming()
	}
	b.requireLetters("letters", failures)

	for name, c := range map[string]struct {
		module []byte
		reason string
	}{
		"loop":      {wasm.Module{Process: "\x03\x40\x0c\x00\x0b"}.Bytes(), "time limit of 200ms"},
		"trap":      {wasm.Module{Process: "\x00"}.Bytes(), "trapped (unreachable)"},
		"pointer":   {wasm.Module{Process: wasm.ReplyAt(1<<28, 1) + "\x0f"}.Bytes(), "outside its memory"},
		"malformed": {wasm.Module{Edits: "\x00\x09\x00\x00\x00\x00"}.Bytes(), "reply is malformed"},
		"version":   {wasm.Module{Marker: "sluice_abi_v2"}.Bytes(), "for ABI version 2"},
		"text":      {[]byte("#!/bin/sh\n"), "not a core WebAssembly module"},
	} {
		b.Write(name+".wasm", string(c.module))
		limit := map[bool]string{true: "200ms", false: "1m"}[name == "loop"]
		b.define(name, `tables: {include: ['shop\.t']}`, "plugins: [{use: ../"+name+".wasm, limits: {time: "+limit+"}}]")
		b.Await(name+" to halt", func() bool {
			requireStreaming()
			return strings.Contains(b.Log(), "msg=halted instance="+name+" ")
		})
		requireHalt(t, b.Gateway, name, "plugin "+name, c.reason)
	}

	b.db.Exec(t, "INSERT INTO shop.orders VALUES "+strings.Repeat("(REPEAT('x', 50000)), ", 24)+"('last')")
	admin := b.Admin()
	b.Await("the letters to be trimmed", func() bool {
		stream, err := admin.Stream(t.Context(), "SLUICE_letters")
		requireNoError(t, err)
		_, err = stream.GetLastMsgForSubject(t.Context(), "_sluice.letters.log.dead")
		return errors.Is(err, jetstream.ErrMsgNotFound)
	})
	requirePrints(t, b.Gateway, "dead-letters list -i letters", "slept past", "exited with status 3", "not valid UTF-8")

	b.db.Exec(t, "INSERT INTO shop.loops VALUES ('loop')")
	b.Await("the endless loop", func() bool { _, page := b.Get("/metrics"); return strings.Contains(page, `counter="looping"`) })
	requireStreaming()
	b.Stop()
}

// requireLetters takes what each failing row asked for, and a pattern for the reason.
func (b *pluginBench) requireLetters(instance string, failures [][2]string) {
	gateway.Consume(b.t, b.Admin(), instance, "_sluice."+instance+".log.dead", func(m gateway.Message) bool {
		var letter struct{ Reason string }
		requireNoError(b.t, json.Unmarshal(m.Data, &letter))
		if !regexp.MustCompile(failures[0][1]).MatchString(letter.Reason) {
			b.t.Errorf("%s: %s", failures[0][0], letter.Reason)
		}
		failures = failures[1:]
		return len(failures) > 0
	})
}
