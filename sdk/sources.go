// Package sdk carries the sources of the plugin SDKs, which `sluice plugin new` copies.
package sdk

import "embed"

// Sources holds the folders abi and plugin, for Go, and rust.
//
//go:embed abi plugin rust/Cargo.toml rust/src
var Sources embed.FS
