package importer

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
)

// findFolders tells Canal's folder from those of its adapters by the files in them.
func (im *importer) findFolders() (global *file, err error) {
	for _, given := range im.Dirs {
		own, err := loadIn(given, globalFile, loadFile)
		if err != nil {
			return nil, err
		} else if own != nil && global != nil {
			return nil, fmt.Errorf("%s is a second Canal server's folder: import each server by itself", given)
		} else if own != nil {
			global = own
		}
		application, err := loadIn(given, adapterFile, loadYAML)
		switch {
		case err != nil:
			return nil, err
		case application != nil && len(application.keysUnder(app+"canalAdapters")) > 0:
			im.applications = append(im.applications, application)
		case own == nil:
			return nil, fmt.Errorf("%s has no %s, and no %s with %scanalAdapters: give the conf folder of Canal or of its adapter", given, globalFile, adapterFile, app)
		}
	}
	return global, nil
}

// loadIn returns the file from a program's folder or from its conf folder, or nil.
func loadIn(dir, name string, load func(string) (*file, error)) (*file, error) {
	for _, path := range []string{filepath.Join(dir, "conf", name), filepath.Join(dir, name)} {
		if f, err := load(path); !errors.Is(err, fs.ErrNotExist) {
			return f, err
		}
	}
	return nil, nil
}
