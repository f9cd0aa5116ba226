package importer

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	adapterFile = "application.yml"
	// The keys of adapterFile begin with this.
	app = "canal.conf."
)

// adapter is one entry of outerAdapters.
type adapter struct {
	*scope
	// at is where its keys begin.
	at                         string
	kind, key, instance, group string
	// server has the settings that all its sinks share, unless refusal says why it can have none.
	server  endpoint
	refusal error
	used    bool
}

// readers has a function for the mappings of each kind of adapter that a sink can replace.
var readers = map[string]func(*mapping) error{
	"rdb": readRows, "clickhouse": readRows, "es": readDocuments, "es6": readDocuments, "es7": readDocuments, "es8": readDocuments,
}

// importAdapters adds sinks to the documents, for the mappings in the adapters' folders.
func (im *importer) importAdapters(documents map[string]block) error {
	var adapters []*adapter
	var mappings []*mapping
	for _, application := range im.applications {
		own := im.adapters(application)
		found, err := im.mappings(filepath.Dir(application.path), own)
		if err != nil {
			return err
		}
		adapters, mappings = append(adapters, own...), append(mappings, found...)
	}
	im.addSinks(documents, mappings)
	for _, a := range adapters {
		if a.err != nil {
			return a.err
		}
		a.conclude()
	}
	for _, m := range mappings {
		if m.err != nil {
			return m.err
		}
	}
	if len(documents) == 1 {
		reasons := append([]string{"no mapping of the adapter could be imported, so there is nothing to write"}, im.report.Notes...)
		return errors.New(strings.Join(reasons, "\n  - "))
	}
	return nil
}

func (im *importer) adapters(application *file) (adapters []*adapter) {
	im.report.files = append(im.report.files, application)
	s := &scope{files: []*file{application}, report: im.report}
	if _, err := os.Stat(filepath.Join(filepath.Dir(application.path), "bootstrap.yml")); err == nil {
		s.warn("bootstrap.yml is not needed. If the adapter takes its files from a manager's database, the copies that it last saved were imported")
	}
	if s.peek("spring.profiles.active") != "" {
		s.warn("the files of Spring profiles were not read: copy their settings into %s, and import again", adapterFile)
	}
	const setting = "which mappings belong to which sink"
	for _, instance := range application.items(app + "canalAdapters") {
		for _, group := range application.items(instance + ".groups") {
			for _, at := range application.items(group + ".outerAdapters") {
				a := &adapter{scope: s, at: at, kind: strings.ToLower(s.text(at+".name", "the kind of sink")), key: s.text(at+".key", "the sink's name"),
					instance: s.text(instance+".instance", setting), group: s.text(group+".groupId", setting)}
				a.server, a.refusal = a.readServer()
				adapters = append(adapters, a)
			}
		}
	}
	return adapters
}

// conclude corrects the report on an adapter that became no sink.
func (a *adapter) conclude() {
	f := a.files[0]
	switch keys := f.keysUnder(a.at); {
	case a.kind == "logger":
		f.overrule(keys, outcome{unneeded, "`sluice tail` prints the changes"})
	case a.refusal != nil:
		f.overrule(keys, outcome{unsupported, "this adapter is not imported"})
		a.warn("the adapter %s is not imported: %s", strings.TrimSpace(a.kind+" "+a.key), a.refusal)
	case !a.used:
		f.overrule(keys, outcome{unneeded, "no mapping of this adapter is imported"})
	}
}

// mappings reads the folders that are named after the adapters. Other folders hold only the samples that Canal ships.
func (im *importer) mappings(dir string, adapters []*adapter) (mappings []*mapping, err error) {
	folders, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, folder := range folders {
		ofKind := slices.DeleteFunc(slices.Clone(adapters), func(a *adapter) bool { return !strings.EqualFold(a.kind, folder.Name()) })
		if len(ofKind) == 0 {
			continue
		}
		entries, err := os.ReadDir(filepath.Join(dir, folder.Name()))
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			name := filepath.Join(folder.Name(), entry.Name())
			if filepath.Ext(name) != ".yml" {
				ofKind[0].warn("%s was not read: the adapter reads only files whose names end in .yml", name)
				continue
			}
			f, err := loadYAML(filepath.Join(dir, name))
			if err != nil {
				return nil, err
			}
			im.report.files = append(im.report.files, f)
			s := &scope{files: []*file{f, ofKind[0].files[0]}, report: im.report, name: name}
			if mappings = append(mappings, readMappings(s, ofKind)...); s.err != nil {
				return nil, s.err
			}
		}
	}
	return mappings, nil
}

func (a *adapter) readsQueue() bool {
	return !strings.EqualFold(cmp.Or(a.peek(app+"mode"), tcpMode), tcpMode)
}

// takes reports whether the adapter applies a mapping with these keys.
func (a *adapter) takes(destination, group, key string) bool {
	groupIsIgnored := !a.readsQueue() && (key != "" || group == "")
	return a.instance == destination && strings.EqualFold(a.key, key) && (a.group == group || groupIsIgnored)
}
