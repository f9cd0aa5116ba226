// Package sdk carries the sources of the plugin SDKs, which `sluice plugin new` copies.
// To write a plugin, import sdk/plugin instead, and to read changes, sdk/consumer.
package sdk

import "embed"

// Sources holds the folders abi and plugin, for Go, and rust.
//
//go:embed abi plugin rust/Cargo.toml rust/src
var Sources embed.FS
