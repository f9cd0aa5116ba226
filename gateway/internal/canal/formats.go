package canal

import (
	"github.com/sluice-cdc/sluice/gateway/internal/canal/canalformat"
	"github.com/sluice-cdc/sluice/gateway/internal/format/formats"
)

// Formats holds Canal's lines of the table of formats.
var Formats = formats.Table{
	{Name: canalformat.JSON, New: canalformat.New},
	{Name: canalformat.Proto, New: canalformat.New},
}
