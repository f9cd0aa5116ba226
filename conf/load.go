package conf

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"github.com/knadh/koanf/providers/confmap"
	"github.com/knadh/koanf/v2"
	"go.yaml.in/yaml/v3"
)

// configFile is sluice.yaml as it is written.
type configFile struct {
	Config   `koanf:",squash"`
	Defaults *yaml.Node `koanf:"defaults"`
}

// Load reads the file at path, if path is not empty, then SLUICE_* variables, then flags, each overriding
// the one before. Flags are keyed as "nats.listen". Empty variables and flags count as not given.
func Load(path string, flags map[string]string, formats ...string) (*Config, error) {
	c := &Config{formats: formats}
	var layers []map[string]any
	if path != "" {
		layer, err := c.readFile(path)
		if err != nil {
			return nil, err
		}
		layers = append(layers, layer)
	}
	for _, key := range dottedKeys(reflect.TypeFor[Config]()) {
		name := "SLUICE_" + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
		layer, err := readOverride(name, key, os.Getenv(name))
		if err != nil {
			return nil, err
		}
		layers = append(layers, layer)
	}
	for _, key := range slices.Sorted(maps.Keys(flags)) {
		layer, err := readOverride("command line", key, flags[key])
		if err != nil {
			return nil, err
		}
		layers = append(layers, layer)
	}
	if err := unmarshal(c, layers...); err != nil {
		return nil, err
	}
	if err := c.complete(); err != nil {
		return nil, fmt.Errorf("%s: %w", cmp.Or(path, "configuration"), err)
	}
	return c, nil
}

func (c *Config) readFile(path string) (map[string]any, error) {
	root, err := parseFile(path)
	if errors.Is(err, syscall.EISDIR) {
		return nil, fmt.Errorf("%s is a folder; name the sluice.yaml in it", path)
	} else if err != nil {
		return nil, err
	}
	if c.Path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	r := &reader{name: path, dir: filepath.Dir(c.Path)}
	layer, err := r.block(root, "", reflect.TypeFor[configFile]())
	if err != nil {
		return nil, err
	}
	c.defaults, _ = layer["defaults"].(*yaml.Node)
	delete(layer, "defaults")
	if _, err := c.readDefaults(); err != nil {
		return nil, err
	}
	if listen, url := natsChoice(layer); listen && url {
		return nil, fmt.Errorf("%s: nats: set listen for the embedded server or url for an external one, not both", path)
	}
	return layer, nil
}

func natsChoice(layer map[string]any) (listen, url bool) {
	nats, _ := layer["nats"].(map[string]any)
	given := func(key string) bool { return nats[key] != nil && nats[key] != "" }
	return given("listen"), given("url")
}

func readOverride(name, key, value string) (map[string]any, error) {
	if value == "" {
		return map[string]any{}, nil
	}
	r := &reader{name: name, trust: commandLine}
	layer, err := r.block(nestedNode(key, value), "", reflect.TypeFor[Config]())
	if listen, _ := natsChoice(layer); listen {
		// Asking for the embedded server cancels a lower layer's url, which would otherwise win.
		layer["nats"] = map[string]any{"listen": strings.TrimSpace(value), "url": ""}
	}
	return layer, err
}

func (c *Config) complete() error {
	dataDir, err := filepath.Abs(filepath.Join(filepath.Dir(c.Path), defaultDataDir))
	if err != nil {
		return err
	}
	fill(&c.DataDir, dataDir)
	if err := c.Alarms.complete(); err != nil {
		return err
	}
	c.Log.fillDefaults()
	fill(&c.HTTP.Listen, defaultHTTPListen)
	fill(&c.NATS.Listen, defaultNATSListen)
	if c.NATS.URL != "" {
		c.NATS.Listen = ""
	} else {
		c.NATS.AdminTokenFile = filepath.Join(c.DataDir, adminTokenFile)
	}
	switch {
	case c.NATS.Replicas > maxReplicas:
		return fmt.Errorf("nats.replicas: JetStream keeps at most %d copies", maxReplicas)
	case c.NATS.Replicas > 1 && c.NATS.URL == "":
		return errors.New("nats.replicas: the embedded server keeps one copy; set nats.url to a cluster")
	case c.HTTP.TLS.Mode != "":
		return errors.New("http.tls.mode: this key is for MySQL alone; set http.tls.cert and http.tls.key")
	case c.NATS.TLS.Mode != "":
		return errors.New("nats.tls.mode: this key is for MySQL alone; use a tls:// URL or set nats.tls.ca")
	}
	return cmp.Or(under("nats", c.NATS.TLS.validate()), under("http", c.HTTP.TLS.validate()), c.NATS.checkEmbedded())
}

// unmarshal merges layers, the last on top, into target. Blocks merge key by key; a list replaces a list.
func unmarshal(target any, layers ...map[string]any) error {
	// No key holds this delimiter, so the dots in a plugin's keys are left alone.
	k := koanf.New("\x00")
	for _, layer := range layers {
		if err := k.Load(confmap.Provider(layer, ""), nil); err != nil {
			return err
		}
	}
	return k.Unmarshal("", target)
}
