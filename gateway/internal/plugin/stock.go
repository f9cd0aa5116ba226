package plugin

import _ "embed" // for the module

//go:generate go run -C stock .

// stockModule holds the compiled plugins of /plugins. It must not be changed.
//
//go:embed stock/stock.wasm
var stockModule []byte

var stockNames = []string{"columns", "enrich", "filter", "mask", "merge", "outbox", "route"}
