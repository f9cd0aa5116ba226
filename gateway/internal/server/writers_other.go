//go:build !linux

package server

// writers knows of no file that is being written: only Linux reports the closing.
type writers struct{}

func newWriters() (*writers, error)      { return &writers{}, nil }
func (*writers) close()                  {}
func (*writers) add(string) error        { return nil }
func (*writers) active() map[string]bool { return nil }
