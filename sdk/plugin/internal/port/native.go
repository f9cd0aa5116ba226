//go:build !wasip1

package port

// The host's functions, which plugintest replaces while it runs a plugin.
var (
	Log    = func(uint32, string) {}
	Count  = func(string, uint64) {}
	Lookup = func([]byte) []byte { panic("a lookup needs a host: use plugintest") }
)
