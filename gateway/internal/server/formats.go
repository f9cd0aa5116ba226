package server

import (
	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/canal/canalformat"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/format/jsonformat"
)

// NewFormat returns the format that an output names.
func NewFormat(output conf.Output) (format.Format, error) {
	switch output.Format {
	case canalformat.JSON, canalformat.Proto:
		return canalformat.New(output)
	default:
		return jsonformat.New(output), nil
	}
}
