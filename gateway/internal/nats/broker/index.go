package broker

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// startingFile exists while the server opens its streams.
const startingFile = "starting"

// dropDoubtfulIndexes makes the server check every block of a stream whose files were changed after its index was stored,
// and of every stream if the last start never ended. It would otherwise trust the index, and a damaged sequence number
// in a block can then use up all memory.
func dropDoubtfulIndexes(dir string) error {
	files := os.DirFS(dir)
	_, noMarker := fs.Stat(files, startingFile)
	indexes, err := fs.Glob(files, "jetstream/*/streams/*/msgs/index.db")
	for _, index := range indexes {
		stored, statErr := fs.Stat(files, index)
		blocks, readErr := fs.ReadDir(files, path.Dir(index))
		if err := cmp.Or(statErr, readErr); err != nil {
			return err
		}
		if noMarker == nil || slices.ContainsFunc(blocks, func(block fs.DirEntry) bool {
			info, err := block.Info()
			return err == nil && info.ModTime().After(stored.ModTime())
		}) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, index)))
		}
	}
	return err
}
