package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

// sampleKind tells the two kinds of file apart by their keys. A sample with none of these is for another program.
var sampleKind = map[string]*regexp.Regexp{
	"sluice":   regexp.MustCompile(`(?m)^(data_dir|nats|http|log|canal|alarms|definitions|defaults):`),
	"instance": regexp.MustCompile(`(?m)^(sources?|tables|plugins|outputs|stream|history|snapshot):|^- use:`),
}

// configSamples returns the YAML of the manual and of the files that Sluice ships, by where it is.
func configSamples(t *testing.T) map[string][]string {
	fenced, nextFile := regexp.MustCompile("(?s)```ya?ml\n(.*?)```"), regexp.MustCompile(`(?m)^# (sluice\.yaml|instances/)`)
	samples := map[string][]string{}
	for _, pattern := range []string{
		"*.md", "docs/*.md", "examples/*.md", "examples/*/*.md", "conf/*.yaml", "conf/instances/*.yaml",
		"gateway/internal/cli/starter/*.yaml", "gateway/internal/cli/starter/*/*.yaml", "gateway/packaging/debian/*.yaml",
	} {
		paths, _ := filepath.Glob("../../" + pattern)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			requireNoError(t, err)
			if filepath.Ext(path) == ".yaml" {
				// A shipped file must also hold with the keys that it offers in comments.
				offered := regexp.MustCompile(`(?m)^( *)# ( *(- )?[a-z_]+:( |$))`).ReplaceAllString(string(text), "$1$2")
				samples[path] = []string{string(text), offered}
			}
			for _, block := range fenced.FindAllStringSubmatch(string(text), -1) {
				samples[path] = append(samples[path], strings.Split(nextFile.ReplaceAllString(block[1], "\x00$0"), "\x00")...)
			}
		}
	}
	return samples
}

func TestConfigSamplesLoad(t *testing.T) {
	t.Parallel()
	host, err := plugin.NewHost("")
	requireNoError(t, err)
	defer host.Close()
	keepsStockCompiled, err := host.Load(t.Context(), []plugin.Spec{{Plugin: conf.Plugin{Use: "mask", With: map[string]any{"columns": map[string]any{"a.b.c": "redact"}}}}}, plugin.Env{})
	requireNoError(t, err)
	defer keepsStockCompiled.Close()

	loaded := 0
	for path, samples := range configSamples(t) {
		for _, sample := range samples {
			for kind, keys := range sampleKind {
				if !keys.MatchString(sample) {
					continue
				}
				loaded++
				if strings.HasPrefix(sample, "- ") {
					sample = "plugins:\n" + sample
				}
				if err := matchSchema(t, kind, sample); err != nil {
					t.Errorf("%s: %v in\n%s", path, err, sample)
				}
				if err := loadSample(t, host, kind, sample); err != nil {
					t.Errorf("%s: %v in\n%s", path, err, sample)
				}
			}
		}
	}
	if loaded < 20 {
		t.Errorf("found only %d samples", loaded)
	}
}

func TestSchemasCatchMistakes(t *testing.T) {
	for _, text := range []string{"sorce: {}", "stream: {when_full: stop}", "outputs: [{pack: often}]", "sources: {a: {start: {file: a, offset: -1}}}"} {
		if matchSchema(t, "instance", text) == nil || matchSchema(t, "sluice", "defaults: {"+text+"}") == nil {
			t.Errorf("a schema admits %s", text)
		}
	}
}

func matchSchema(t *testing.T, kind, sample string) error {
	schema, err := jsonschema.NewCompiler().Compile("../../conf/schema/" + kind + ".schema.json")
	requireNoError(t, err)
	var document any
	requireNoError(t, yaml.Unmarshal([]byte(sample), &document))
	return schema.Validate(document)
}

// loadSample gives a sample a source if it has none, its variables and its password files, and has stock plugins judge their settings.
func loadSample(t *testing.T, host *plugin.Host, kind, sample string) error {
	dir := t.TempDir()
	write := func(name, text string) string {
		requireNoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	sample = regexp.MustCompile(`\$\{(\w+)\}`).ReplaceAllString(sample, "the-value-of-$1")
	sample = regexp.MustCompile(`((password|token)_file: )[^\s,}]+`).ReplaceAllString(sample, "${1}"+write("secret", strings.Repeat("secret", 8)))
	if kind == "sluice" {
		_, err := conf.Load(write("sluice.yaml", sample), nil)
		return err
	}
	config, err := conf.Load(write("sluice.yaml", "defaults: {source: {url: 'mysql://cdc@127.0.0.1'}}"), nil)
	requireNoError(t, err)
	instance, err := config.LoadInstance("shop", write("shop.yaml", sample))
	if err != nil {
		return err
	}
	plugins := slices.Clone(instance.Plugins)
	for _, output := range instance.Outputs {
		plugins = append(plugins, output.Plugins...)
	}
	for _, p := range plugins {
		if plugin.IsStock(p.Use) {
			chain, err := host.Load(t.Context(), []plugin.Spec{{Plugin: p}}, plugin.Env{})
			if err != nil {
				return err
			}
			chain.Close()
		}
	}
	return nil
}
