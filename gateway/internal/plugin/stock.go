package plugin

import (
	_ "embed" // for the module
	"slices"
)

//go:generate go run -C stock .

// stockModule holds the compiled plugins of /plugins. It must not be changed.
//
//go:embed stock/stock.wasm
var stockModule []byte

var (
	// compiledNames are the plugins in that module.
	compiledNames = []string{"columns", "enrich", "filter", "mask", "merge", "outbox", "route"}
	stockNames    = slices.Concat(compiledNames, []string{stockScript})
)
