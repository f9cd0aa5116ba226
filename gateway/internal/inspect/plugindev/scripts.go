package plugindev

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin/script"
)

var declarationFile = regexp.MustCompile(`(?i)\.d\.[cm]?ts$`)

// scriptsIn lists the names of the scripts in a folder.
func scriptsIn(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); !entry.IsDir() && name[0] != '.' && script.IsFile(name) && !declarationFile.MatchString(name) {
			names = append(names, name)
		}
	}
	return names, err
}

// folderOf returns the folder that path names, or that holds the file which it names.
func folderOf(path string) (string, error) {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return filepath.Dir(path), nil
	}
	return path, err
}

func holds(dir, suffix string) bool {
	entries, _ := os.ReadDir(dir) // the caller has read it
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.HasSuffix(e.Name(), suffix) })
}

// findScript returns the script that path means, or "" for a folder of another kind of plugin.
// A folder means the script that is named after it, or else its only one.
func findScript(path string) (string, error) {
	switch dir, err := folderOf(path); {
	case err != nil:
		return "", err
	case dir != path && script.IsFile(path):
		return path, nil
	case dir != path:
		return "", fmt.Errorf("%s is not a script: name a .ts or .js file, or a plugin's folder", path)
	}
	scripts, err := scriptsIn(path)
	if err != nil || len(scripts) == 0 || holds(path, "Cargo.toml") || holds(path, ".go") {
		return "", err
	}
	name, err := nameOf(path)
	if err != nil {
		return "", err
	}
	if named := slices.DeleteFunc(slices.Clone(scripts), func(file string) bool { return sibling(file, "") != name }); len(named) > 0 {
		scripts = named
	}
	if len(scripts) > 1 {
		return "", fmt.Errorf("%s holds several scripts: name one of %s", path, strings.Join(scripts, ", "))
	}
	return filepath.Join(path, scripts[0]), nil
}

// checkScript returns a script's module, if a gateway would let it be pushed.
func checkScript(ctx context.Context, file string) ([]byte, error) {
	module, err := plan.ReadModule(file)
	if err != nil {
		return nil, err
	}
	host, err := plugin.NewHost("")
	if err != nil {
		return nil, err
	}
	return module, errors.Join(host.Check(ctx, module), host.Close())
}
