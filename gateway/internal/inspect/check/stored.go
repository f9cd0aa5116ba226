package check

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/registry"
)

// loadStored reads the instances that are defined in NATS.
func loadStored(ctx context.Context, config *conf.Config) (instances []*conf.Instance, findings []Finding) {
	if files, _ := config.InstanceFiles(); len(files) > 0 {
		findings = append(findings, warning("the instance files are not in force, because of definitions: nats", "store them with `sluice instance apply`, and remove them"))
	}
	definitions, err := storedDefinitions(ctx, config.NATS)
	if err != nil {
		findings = append(findings, warning("the definitions in NATS were not checked: "+err.Error(), natsMustRun))
	} else if len(definitions) == 0 {
		findings = append(findings, warning("there are no instances", "add one with `sluice instance apply`"))
	}
	for _, d := range definitions {
		if in, err := config.ParseInstance(d.Name, d.Text); err != nil {
			findings = append(findings, Failed(err))
		} else {
			instances = append(instances, in)
		}
	}
	return instances, findings
}

func storedDefinitions(ctx context.Context, c conf.NATS) ([]registry.Definition, error) {
	js, err := connect(ctx, c)
	if err != nil {
		return nil, err
	}
	defer js.Conn().Close()
	definitions, err := registry.Read(ctx, js)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		err = nil
	}
	return definitions, err
}
