package plugin

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxCacheSize is room for some thirty versions of a plugin written in Go.
const maxCacheSize = 512 << 20

// isCacheFault reports whether a compilation failed on a file of the cache. wazero never removes one
// that it cannot read, and gives up on one that it cannot write, though it then has the code in memory.
func isCacheFault(err error) bool {
	_, onFile := errors.AsType[*fs.PathError](err)
	return onFile || err != nil && strings.HasPrefix(err.Error(), "compilationcache: ")
}

// trimCache removes the oldest of wazero's files until the rest fit in limit, since wazero never does.
// Failing to costs only disk space, and removing one in use only a compilation.
func trimCache(dir string, limit int64) {
	if dir == "" {
		return
	}
	type file struct {
		fs.FileInfo
		path string
	}
	var files []file
	paths, _ := fs.Glob(os.DirFS(dir), "wazero-*/*")
	for _, path := range paths {
		path = filepath.Join(dir, path)
		if info, err := os.Stat(path); err == nil {
			files = append(files, file{info, path})
		}
	}
	slices.SortFunc(files, func(a, b file) int { return b.ModTime().Compare(a.ModTime()) })
	for _, f := range files {
		if limit -= f.Size(); limit <= 0 {
			_ = os.Remove(f.path)
		}
	}
}
