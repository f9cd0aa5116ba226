package check

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/registry"
)

// HowToAdd says how a gateway gets an instance.
func HowToAdd(config *conf.Config) string {
	switch {
	case config.StoresDefinitions():
		return "create one in the console, or with `sluice instance apply`"
	case config.Path == "":
		return "give --source or --config"
	}
	return "write " + filepath.Join(config.InstanceDir(), "NAME.yaml")
}

// DefinedTwice warns of a name that has a definition in NATS and one on the host.
func DefinedTwice(config *conf.Config, name string) Finding {
	if config.PrefersStored() {
		return warning("the file or flag that defines "+name+" is not in force, because NATS has a definition of that name", "remove it")
	}
	return warning("the definition of "+name+" in NATS is not in force, because a file or flag has that name", "remove one of them, or set definitions: nats")
}

// loadInstances reads the instances that a gateway would run.
func loadInstances(ctx context.Context, config *conf.Config, fromFlag *conf.Instance) (instances []*conf.Instance, findings []Finding) {
	loaders := map[string]func() (*conf.Instance, error){}
	files, err := config.InstanceFiles()
	if err != nil {
		findings = append(findings, Failed(err))
	}
	for name, path := range files {
		loaders[name] = func() (*conf.Instance, error) { return config.LoadInstance(name, path) }
	}
	if fromFlag != nil {
		if path, taken := files[fromFlag.Name]; taken {
			findings = append(findings, failure("--source and "+path+" both define "+fromFlag.Name, "remove one"))
		}
		loaders[fromFlag.Name] = func() (*conf.Instance, error) { return fromFlag, nil }
	}
	entries, err := storedDefinitions(ctx, config)
	// Someone who keeps instances in files need not be told at each check that NATS is not running.
	if err != nil && (config.PrefersStored() || len(loaders) == 0) {
		findings = append(findings, warning("the definitions in NATS were not checked: "+err.Error(), natsMustRun))
	} else if len(loaders)+len(entries) == 0 {
		findings = append(findings, warning("there are no instances", HowToAdd(config)))
	}
	for _, e := range entries {
		if loaders[e.Name] != nil {
			if findings = append(findings, DefinedTwice(config, e.Name)); !config.PrefersStored() {
				continue
			}
		}
		loaders[e.Name] = func() (*conf.Instance, error) {
			if e.Err != nil {
				return nil, e.Err
			}
			return config.ParseInstance(e.Name, e.Text)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(loaders)) {
		if in, err := loaders[name](); err != nil {
			findings = append(findings, Failed(err))
		} else {
			instances = append(instances, in)
		}
	}
	return instances, findings
}

func storedDefinitions(ctx context.Context, config *conf.Config) ([]registry.Entry, error) {
	if !config.StoresDefinitions() {
		return nil, nil
	}
	js, err := connectIfUsed(ctx, config)
	if js == nil {
		return nil, err
	}
	defer js.Conn().Close()
	return registry.Registry{JetStream: js}.All(ctx)
}
