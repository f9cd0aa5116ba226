// Sluice streams a MySQL binlog through WebAssembly plugins into NATS JetStream.
package main

import (
	"os"

	"github.com/sluice-cdc/sluice/gateway/internal/cli"
)

func main() { os.Exit(cli.Main()) }
