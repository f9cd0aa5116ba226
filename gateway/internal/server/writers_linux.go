package server

import (
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// writers tells which files were written to and not closed since. fsnotify does not report the closing.
type writers struct {
	fd      int
	folders map[int32]string
	open    map[string]bool
}

func newWriters() (*writers, error) {
	fd, err := syscall.InotifyInit1(syscall.IN_NONBLOCK | syscall.IN_CLOEXEC)
	return &writers{fd, map[int32]string{}, map[string]bool{}}, os.NewSyscallError("inotify_init1", err)
}

func (w *writers) close() { _ = syscall.Close(w.fd) }

func (w *writers) add(folder string) error {
	const events = syscall.IN_MODIFY | syscall.IN_CLOSE_WRITE | syscall.IN_DELETE | syscall.IN_MOVE
	id, err := syscall.InotifyAddWatch(w.fd, folder, events|syscall.IN_EXCL_UNLINK)
	if err == nil {
		w.folders[int32(id)] = folder
	}
	return os.NewSyscallError("inotify_add_watch", err)
}

// active returns the files that were being written at any time since the last call.
func (w *writers) active() map[string]bool {
	active, buffer := maps.Clone(w.open), make([]byte, 4096)
	for {
		n, err := syscall.Read(w.fd, buffer)
		if err != nil {
			return active
		}
		for rest := buffer[:n]; len(rest) > 0; {
			var event struct {
				Wd                int32
				Mask, Cookie, Len uint32
			}
			size, _ := binary.Decode(rest, binary.NativeEndian, &event) // the kernel gives only whole events
			end := size + int(event.Len)
			path := filepath.Join(w.folders[event.Wd], strings.TrimRight(string(rest[size:end]), "\x00"))
			switch rest = rest[end:]; {
			case event.Mask&syscall.IN_MODIFY != 0:
				w.open[path], active[path] = true, true
			case event.Mask&syscall.IN_Q_OVERFLOW != 0:
				clear(w.open)
			default:
				delete(w.open, path)
			}
		}
	}
}
