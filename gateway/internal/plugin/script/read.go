package script

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/sluice-cdc/sluice/internal/textfile"
)

// Read returns the module of a script and all that it imports. files lists the absolute paths that the
// result depends on. After an error, those include the places where a missing import may appear.
func Read(path string) (module []byte, files []string, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return nil, nil, err
	}
	if _, err := os.Stat(path); err != nil {
		return nil, []string{path}, fmt.Errorf("the script cannot be read (in an instance's file, a path begins at that file's folder): %w", err)
	}
	o, err := job{Path: path}.run(context.Background())
	return o.Module, slices.Compact(slices.Sorted(slices.Values(append(o.Files, path)))), err
}

func read(path string) (module []byte, files []string, err error) {
	entry, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, nil, err
	}
	r := reader{dir: filepath.Dir(entry), texts: map[string]string{}}
	result, err := build(api.BuildOptions{EntryPoints: []string{entry}, AbsWorkingDir: r.dir, Metafile: true}, func(b api.PluginBuild) {
		b.OnResolve(api.OnResolveOptions{Filter: "."}, r.noteImport)
		b.OnLoad(api.OnLoadOptions{Filter: ".", Namespace: "file"}, r.read)
	})
	if err == nil {
		module, err = r.module(filepath.Base(entry), result.Metafile)
	} else {
		r.files = append(r.files, r.candidates...)
	}
	return module, r.files, err
}

// reader keeps what the compiler reads while it follows the imports, which it does in several goroutines.
type reader struct {
	dir string

	mu                sync.Mutex
	texts             map[string]string
	size              int
	files, candidates []string
}

// noteImport leaves the import to the compiler.
func (r *reader) noteImport(a api.OnResolveArgs) (api.OnResolveResult, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if a.Kind == api.ResolveEntryPoint {
		return api.OnResolveResult{}, nil
	}
	if !strings.HasPrefix(a.Path, ".") {
		r.candidates = append(r.candidates, filepath.Join(r.dir, "node_modules", ".package-lock.json"), filepath.Join(r.dir, "node_modules", a.Path, "package.json"))
		return api.OnResolveResult{}, nil
	}
	stem := filepath.Join(a.ResolveDir, strings.TrimSuffix(a.Path, ".js"))
	for _, ending := range []string{"", ".ts", ".js", ".json", "/index.ts", "/index.js"} {
		r.candidates = append(r.candidates, stem+ending)
	}
	return api.OnResolveResult{}, nil
}

func (r *reader) read(a api.OnLoadArgs) (api.OnLoadResult, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files = append(r.files, a.Path)
	if info, err := os.Stat(a.Path); err == nil && !info.Mode().IsRegular() {
		return api.OnLoadResult{}, fmt.Errorf("%s is not a file", a.Path)
	}
	data, err := textfile.Read(a.Path, maxMiB)
	if err != nil {
		return api.OnLoadResult{}, err
	}
	if r.size += len(data); r.size > maxMiB<<20 {
		return api.OnLoadResult{}, errTooLarge
	}
	r.texts[a.Path] = unixLines(data)
	return load(a.Path, r.texts[a.Path])
}

// module joins the texts with the compiler's account of how they import each other.
func (r *reader) module(entry, metafile string) ([]byte, error) {
	var found struct {
		Inputs map[string]struct {
			Imports []struct {
				Path, Original string
				External       bool
			}
		}
		Outputs map[string]struct{ Inputs map[string]any }
	}
	if err := json.Unmarshal([]byte(metafile), &found); err != nil {
		return nil, err
	}
	used := map[string]any{}
	for _, output := range found.Outputs {
		maps.Copy(used, output.Inputs)
	}
	s := sources{format, entry, map[string]file{}}
	for name, input := range found.Inputs {
		text, known := r.texts[filepath.Join(r.dir, name)]
		// A package may replace a module of Node.js by nothing.
		if !known && !strings.HasPrefix(name, "(disabled):") {
			return nil, fmt.Errorf("%.100s cannot be imported: name a file or a package, with nothing after it", name)
		}
		f := file{Text: text, Imports: map[string]string{}, Unused: used[name] == nil && isPackage(name)}
		for _, i := range input.Imports {
			if i.External {
				i.Original, i.Path = i.Path, ""
			}
			f.Imports[i.Original] = i.Path
		}
		s.Files[name] = f
	}
	return s.encode(), nil
}

func isPackage(name string) bool { return strings.Contains(name, "node_modules/") }
