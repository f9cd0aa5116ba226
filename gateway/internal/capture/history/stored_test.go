package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"testing"
)

// The records hold types of schema and sdk/abi. These files have every field of them, so none can change its stored name unnoticed.
func TestStoredRecordsAreReadWhole(t *testing.T) {
	for name, record := range map[string]any{"entry": new(entry), "state": new(state), "index": new(index), "shape": new(Shape)} {
		stored, readErr := os.ReadFile("testdata/" + name + ".json")
		decodeErr := json.Unmarshal(stored, record)
		again, err := json.MarshalIndent(record, "", " ")
		if err := errors.Join(readErr, decodeErr, err); err != nil || !bytes.Equal(again, bytes.TrimSpace(stored)) {
			t.Errorf("the %s is written back as %s (%v)", name, again, err)
		}
	}
}
