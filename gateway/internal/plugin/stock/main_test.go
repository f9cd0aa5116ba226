package main

import (
	"os"
	"strings"
	"testing"
)

func TestModuleIsBuiltFromTodaysSources(t *testing.T) {
	recorded, err := os.ReadFile("stock.sum")
	if err != nil {
		t.Fatal(err)
	}
	now, err := digest("stock.wasm")
	if err != nil {
		t.Fatal(err)
	}
	if strings.TrimSpace(now) != strings.TrimSpace(string(recorded)) {
		t.Fatal("stock.wasm is older than its sources: run go generate ./gateway/internal/plugin")
	}
}
