// Package sluice carries the sources of the plugin SDKs, which `sluice plugin new` copies.
// To write a plugin, import sdk/plugin instead, and to read changes, sdk/consumer.
package sluice

import "embed"

// SDK holds the sources under the paths that they have in this module.
//
//go:embed internal/codec sdk/abi sdk/plugin sdk/rust/Cargo.toml sdk/rust/src sdk/script/*.d.ts
var SDK embed.FS
