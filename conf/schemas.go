package conf

import "embed"

//go:generate go test -run TestSchemasMatchTheStructs -update

// Schemas holds schema/sluice.schema.json and schema/instance.schema.json, the JSON Schemas of the two kinds of file.
//
//go:embed schema
var Schemas embed.FS
