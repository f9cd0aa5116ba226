package importer

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/canal"
)

// verify loads what was written as `sluice run` will, and asks each source whether it can resume.
func (im *importer) verify(ctx context.Context) error {
	if len(im.report.Variables) > 0 {
		im.global.warn("the files and the sources were not checked, since variables are missing; `sluice check` will do it")
		return nil
	}
	instances, err := im.load(im.report.Config)
	if err != nil {
		return fmt.Errorf("the imported files need correcting: %w", err)
	}
	for _, instance := range instances {
		for _, name := range slices.Sorted(maps.Keys(instance.Sources)) {
			if from := instance.Sources[name]; from.Start.At == "" {
				im.global.warn("%s: %s", instance.Name, im.checkResume(ctx, from, instance.Tables))
			}
		}
	}
	return nil
}

func (o Options) load(path string) ([]*conf.Instance, error) {
	config, err := conf.Load(path, nil)
	if err != nil {
		return nil, err
	}
	if err := canal.Check(config.Canal); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	files, err := config.InstanceFiles()
	if err != nil {
		return nil, err
	}
	var instances []*conf.Instance
	for _, name := range slices.Sorted(maps.Keys(files)) {
		instance, err := config.LoadInstance(name, files[name])
		if err != nil {
			return nil, err
		}
		if err := o.CheckInstance(instance); err != nil {
			return nil, err
		}
		instances = append(instances, instance)
	}
	return instances, nil
}
