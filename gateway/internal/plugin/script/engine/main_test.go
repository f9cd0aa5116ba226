package main

import (
	"os"
	"strings"
	"testing"
)

func TestModuleIsBuiltFromTodaysSources(t *testing.T) {
	recorded, err := os.ReadFile("engine.sum")
	if err != nil {
		t.Fatal(err)
	}
	now, err := digest()
	if err != nil {
		t.Fatal(err)
	}
	if now != strings.TrimSpace(string(recorded)) {
		t.Fatal("engine.wasm is older than its sources: run go generate ./gateway/internal/plugin/script")
	}
}
