// Package stock embeds the module that holds the plugins in plugins/.
package stock

import _ "embed" // for the module

//go:generate go run ./build

// Module is the compiled plugins. It must not be changed.
//
//go:embed stock.wasm
var Module []byte

// Names lists the plugins in Module.
var Names = []string{"columns", "enrich", "filter", "mask", "merge", "outbox", "route"}
