package store

import (
	"encoding/json"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

// Decode reads a JSON record. It halts, before looking at the rest, if the record's format is newer than known.
func Decode(what string, data []byte, known int, record any) error {
	var head struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return err
	}
	if head.Format > known {
		return fault.Haltf("%s has format %d, and this version of Sluice reads up to %d: upgrade Sluice", what, head.Format, known)
	}
	return json.Unmarshal(data, record)
}
