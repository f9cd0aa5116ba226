package conf

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// instanceFile is an instance as it is written.
type instanceFile struct {
	Instance `koanf:",squash"`
	Single   sourceFile            `koanf:"source"`
	Group    map[string]sourceFile `koanf:"sources"`
}

// InstanceDir is the folder of instance files beside the configuration file, or "" if there is no file.
func (c *Config) InstanceDir() string {
	if c.Path == "" {
		return ""
	}
	return filepath.Join(filepath.Dir(c.Path), "instances")
}

// InstanceFiles returns the path of each instance's file by its name. It passes over folders
// and the hidden and backup files that editors and Kubernetes leave.
func (c *Config) InstanceFiles() (map[string]string, error) {
	files := map[string]string{}
	entries, err := os.ReadDir(c.InstanceDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		extension := filepath.Ext(entry.Name())
		name, path := strings.TrimSuffix(entry.Name(), extension), filepath.Join(c.InstanceDir(), entry.Name())
		if !slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(extension)) || strings.ContainsAny(entry.Name()[:1], ".#~") {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			continue
		}
		if twin, ok := files[name]; ok {
			return nil, fmt.Errorf("%s and %s both define the instance %s; remove one", twin, path, name)
		}
		files[name] = path
	}
	return files, nil
}

// LoadInstance reads an instance's file on top of the defaults block.
func (c *Config) LoadInstance(name, path string) (*Instance, error) {
	root, err := parseFile(path)
	if err != nil {
		return nil, err
	}
	in, err := c.instance(name, &reader{name: path, dir: filepath.Dir(path)}, root)
	if err != nil {
		return nil, err
	}
	in.Path, err = filepath.Abs(path)
	return in, err
}

// ParseInstance reads a definition that came from outside the host, on top of the defaults block.
// It refuses ${VAR} and every key that names a file, and sends an inherited password to no new server.
func (c *Config) ParseInstance(name string, definition []byte) (*Instance, error) {
	r := &reader{name: "instance " + name, trust: remote}
	root, err := parse(r.name, definition)
	if err != nil {
		return nil, err
	}
	if err := r.refuseRedacted(root); err != nil {
		return nil, err
	}
	return c.instance(name, r, root)
}

// SourceInstance returns the instance named "default" that reads url, on top of the defaults block.
func (c *Config) SourceInstance(url string) (*Instance, error) {
	return c.instance(defaultInstance, &reader{name: "--source", trust: commandLine}, nestedNode("source.url", url))
}

func (c *Config) readDefaults() (map[string]any, error) {
	if c.defaults == nil {
		return map[string]any{}, nil
	}
	r := &reader{name: c.Path, dir: filepath.Dir(c.Path), formats: c.formats}
	layer, err := r.block(c.defaults, "defaults", reflect.TypeFor[instanceFile]())
	if layer["sources"] != nil {
		return nil, r.fail(c.defaults, "defaults.sources", errors.New("a group's members cannot be inherited; put what they share in defaults.source"))
	}
	return layer, err
}

func (c *Config) instance(name string, r *reader, root *yaml.Node) (*Instance, error) {
	defaults, err := c.readDefaults()
	if err != nil {
		return nil, err
	}
	r.formats = c.formats
	own, err := r.block(root, "", reflect.TypeFor[instanceFile]())
	if err != nil {
		return nil, err
	}
	in, err := assemble(name, defaults, own)
	if err == nil && r.trust == remote {
		err = guardAccount(in, defaults, own)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.name, err)
	}
	return in, nil
}

func assemble(name string, defaults, own map[string]any) (*Instance, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	if len(own) == 0 {
		// An editor's half-written file must not pass for a choice of all the defaults.
		return nil, errors.New("the definition is empty; it needs source.url, as in " + urlExample)
	}
	members, isGroup := own["sources"].(map[string]any)
	if isGroup && (own["source"] != nil || len(members) == 0) {
		return nil, errors.New("sources: a group needs at least one member here, and no source key")
	}
	if shared := defaults["source"]; shared != nil && isGroup {
		inherited := map[string]any{}
		for member := range members {
			inherited[member] = shared
		}
		defaults["sources"] = inherited
	}
	var file instanceFile
	if err := unmarshal(&file, defaults, own); err != nil {
		return nil, err
	}
	in := &file.Instance
	in.Name = name
	in.fillDefaults()
	if err := file.resolveSources(); err != nil {
		return nil, err
	}
	return in, in.validate()
}

func (f *instanceFile) resolveSources() (err error) {
	f.Sources = map[string]Source{}
	if f.Group == nil {
		f.Sources[f.Name], err = f.Single.resolve()
		return under("source", err)
	}
	for _, name := range slices.Sorted(maps.Keys(f.Group)) {
		if err := checkName(name); err != nil {
			return fmt.Errorf("sources: %w", err)
		}
		if f.Sources[name], err = f.Group[name].resolve(); err != nil {
			return under("sources."+name, err)
		}
	}
	return nil
}
