// Command plugins links the stock plugins into the one module that Sluice embeds.
// After changing them or the SDK, run: go generate ./gateway/internal/plugin/stock
package main

import (
	_ "github.com/sluice-cdc/sluice/plugins/mask"
)

func main() {}
