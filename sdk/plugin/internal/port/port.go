// Package port joins the SDK to whatever hosts it: Sluice in a WebAssembly build, plugintest in any other.
package port

// Guest answers the requests of docs/abi.md. A reply is valid until the next call.
type Guest interface {
	Settings(request []byte) []byte
	Configure(request []byte) []byte
	Bind(request []byte) []byte
	Process(request []byte) []byte
	DDL(request []byte) []byte
}

// NewGuest starts a copy of the registered plugins. Package plugin sets it.
var NewGuest func() Guest
