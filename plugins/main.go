// Command plugins links the stock plugins into the one module that Sluice embeds.
// Their packages export nothing: name one in an instance's file, or copy its source.
//
// After changing them or the SDK, run: go generate ./gateway/internal/plugin
package main

import (
	_ "github.com/sluice-cdc/sluice/plugins/columns"
	_ "github.com/sluice-cdc/sluice/plugins/enrich"
	_ "github.com/sluice-cdc/sluice/plugins/filter"
	_ "github.com/sluice-cdc/sluice/plugins/mask"
	_ "github.com/sluice-cdc/sluice/plugins/merge"
	_ "github.com/sluice-cdc/sluice/plugins/outbox"
	_ "github.com/sluice-cdc/sluice/plugins/route"
)

func main() {}
