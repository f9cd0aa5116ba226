package conf

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/knadh/koanf/v2"
)

// DefaultInstance is the name of the instance that needs no file.
const DefaultInstance = "default"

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
		if other, ok := files[name]; ok {
			return nil, fmt.Errorf("%s and %s both define the instance %s; remove one", other, path, name)
		}
		files[name] = path
	}
	return files, nil
}

func instanceReader(name string, t trust) *reader {
	return &reader{name: name, trust: t, target: reflect.TypeFor[instanceFile](), places: places{}}
}

// LoadInstance reads an instance's file on top of the defaults block.
func (c *Config) LoadInstance(name, path string) (*Instance, error) {
	r := instanceReader(path, hostFile)
	r.dir = filepath.Dir(path)
	own, err := r.loadFile()
	if err != nil {
		return nil, err
	}
	in, _, err := c.instance(name, own)
	if err == nil {
		in.Path, err = filepath.Abs(path)
	}
	return in, r.places.locate(err, r.name)
}

// ParseInstance reads a definition that came from outside the host, on top of the defaults block.
// It refuses ${VAR} and every key that names a file, and sends an inherited password to no new server.
func (c *Config) ParseInstance(name string, definition []byte) (*Instance, error) {
	r := instanceReader("instance "+name, remote)
	own, err := r.load(definition)
	if err != nil {
		return nil, err
	}
	in, defaults, err := c.instance(name, own)
	if err == nil {
		err = cmp.Or(guardAccount(in, defaults, own), guardSinks(defaults, own))
	}
	if err != nil {
		return nil, r.places.locate(err, r.name)
	}
	return in, nil
}

// SourceInstance returns the instance named "default" that reads url and writes to some sinks, on top of the defaults block.
func (c *Config) SourceInstance(url string, sinks ...string) (*Instance, error) {
	r, own := instanceReader("--source", commandLine), koanf.New(".")
	source, err := r.source(&setting{Node: scalarNode(url)}, "source")
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(own.Set("source", source), own.Set("sinks", sinksByKind(sinks))); err != nil {
		return nil, err
	}
	in, _, err := c.instance(DefaultInstance, own)
	if failure, ok := errors.AsType[*Error](err); ok && strings.HasPrefix(failure.Key, "sinks.") {
		r.name = "--sink"
	}
	return in, r.places.locate(err, r.name)
}

// instance reads the secrets' files, those of the defaults block too, and returns the instance with the defaults that it was given.
func (c *Config) instance(name string, own *koanf.Koanf) (in *Instance, defaults *koanf.Koanf, err error) {
	inherited, files, t := secretFiles{}, secretFiles{}, reflect.TypeFor[instanceFile]()
	if defaults, err = inherited.read(koanfOf(c.defaults), t); err != nil {
		return nil, nil, under("defaults", err)
	}
	if own, err = files.read(own, t); err != nil {
		return nil, nil, err
	}
	if in, err = c.merge(name, defaults.Copy(), own); err == nil {
		in.SecretFiles = append(inherited.paths(), files.paths()...)
	}
	return in, defaults, err
}

// merge merges an instance's own keys into the inherited ones, which k holds. Blocks merge key by key; a list replaces a list.
func (c *Config) merge(name string, k, own *koanf.Koanf) (*Instance, error) {
	members := own.MapKeys("sources")
	switch err := checkName(name); {
	case err != nil:
		return nil, err
	case len(own.Keys()) == 0:
		// An editor's half-written file must not pass for a choice of all the defaults.
		return nil, errors.New("the definition is empty; it needs source.url, as in " + urlExample)
	case own.Exists("sources") && (own.Exists("source") || len(members) == 0):
		return nil, keyError("sources", "a group needs at least one member here, and no source key")
	}
	group := map[string]any{}
	for _, member := range members {
		if err := checkName(member); err != nil {
			return nil, under("sources", err)
		}
		group[member] = k.Get("source") // a copy
	}
	err := cmp.Or(k.Set("sources", group), k.Merge(own))
	if err == nil && len(k.Slices("outputs")) == 0 {
		err = k.Set("outputs", []any{map[string]any{}})
	}
	file := instanceFile{Instance: Instance{Name: name}}
	if err := cmp.Or(err, decode(k, &file, c.formats)); err != nil {
		return nil, err
	}
	file.Stream.MaxBytesIsDefault = k.String("stream.max_bytes") == ""
	file.fillDefaults()
	fillTombstones(file.Outputs, k.Slices("outputs"))
	if err := cmp.Or(file.resolveSources(), file.validate(), file.resolveSinks()); err != nil {
		return nil, err
	}
	return &file.Instance, nil
}

func (f *instanceFile) resolveSources() (err error) {
	f.Sources = map[string]Source{}
	if len(f.Group) == 0 {
		f.Sources[f.Name], err = f.Single.resolve()
		return under("source", err)
	}
	for _, name := range slices.Sorted(maps.Keys(f.Group)) {
		if f.Sources[name], err = f.Group[name].resolve(); err != nil {
			return under("sources."+name, err)
		}
	}
	return nil
}

// StoresDefinitions reports whether the instances that are stored in NATS are in force, beside the files.
func (c *Config) StoresDefinitions() bool { return c.Definitions != "files" }

// PrefersStored reports whether a stored definition takes the place of a file of the same name.
func (c *Config) PrefersStored() bool { return c.Definitions == "nats" }

// InheritsPlugins reports whether the defaults block has plugins, which an instance's own would replace.
func (c *Config) InheritsPlugins() bool {
	plugins, _ := c.defaults["plugins"].([]any)
	return len(plugins) > 0
}
