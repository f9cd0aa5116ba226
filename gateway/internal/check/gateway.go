package check

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/broker"
	"github.com/sluice-cdc/sluice/gateway/internal/mysqlconn"
)

// Gateway checks all that a gateway with this configuration would use, and reports each part as it is done.
// fromFlag is the instance that --source gives, or nil.
func Gateway(ctx context.Context, config *conf.Config, fromFlag *conf.Instance, report func(title string, findings []Finding)) {
	instances, findings := loadInstances(config, fromFlag)
	report("configuration", findings)
	for _, in := range instances {
		for _, name := range slices.Sorted(maps.Keys(in.Sources)) {
			title := "source of " + in.Name
			if name != in.Name {
				title = "source " + name + " of " + in.Name
			}
			report(title, reach(ctx, in.Sources[name]))
		}
	}
	report("gateway", host(ctx, config))
}

func failed(err error) Finding { return Finding{Level: Error, What: err.Error()} }

func loadInstances(config *conf.Config, fromFlag *conf.Instance) (instances []*conf.Instance, findings []Finding) {
	files, err := config.InstanceFiles()
	if err != nil {
		findings = append(findings, failed(err))
	} else if len(files) == 0 && fromFlag == nil {
		findings = append(findings, Finding{Warning, "there are no instances", "write " + filepath.Join(config.InstanceDir(), "NAME.yaml")})
	}
	if fromFlag != nil {
		instances = append(instances, fromFlag)
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if fromFlag != nil && name == fromFlag.Name {
			findings = append(findings, Finding{Error, "--source and " + files[name] + " both define " + name, "remove one"})
		} else if in, err := config.LoadInstance(name, files[name]); err != nil {
			findings = append(findings, failed(err))
		} else {
			instances = append(instances, in)
		}
	}
	for i, in := range instances {
		problems := append(overlaps(in, instances[:i]), missingFiles(in)...)
		if len(problems) == 0 {
			problems = append(problems, passed("instance %s is valid", in.Name))
		}
		findings = append(findings, problems...)
	}
	return instances, findings
}

func overlaps(in *conf.Instance, others []*conf.Instance) (findings []Finding) {
	for _, other := range others {
		for _, output := range in.Outputs {
			if i := slices.IndexFunc(other.Outputs, output.Overlaps); i >= 0 {
				what := fmt.Sprintf("prefix %s of %s overlaps %s of %s", output.Prefix, in.Name, other.Outputs[i].Prefix, other.Name)
				findings = append(findings, Finding{Error, what, "give each output a prefix of its own"})
			}
		}
	}
	return findings
}

func missingFiles(in *conf.Instance) (findings []Finding) {
	need := func(key, path string) {
		if _, err := os.Stat(path); err != nil && filepath.IsAbs(path) {
			findings = append(findings, failed(fmt.Errorf("instance %s: %s: %w", in.Name, key, err)))
		}
	}
	plugins := slices.Clone(in.Plugins)
	for _, output := range in.Outputs {
		plugins = append(plugins, output.Plugins...)
	}
	for _, plugin := range plugins {
		need("plugin", plugin.Use)
	}
	for _, src := range in.Sources {
		need("schema_file", src.SchemaFile)
	}
	return findings
}

func reach(ctx context.Context, src conf.Source) []Finding {
	if src.Dir != "" {
		if _, err := os.ReadDir(src.Dir); err != nil {
			return []Finding{failed(err)}
		}
		return []Finding{passed("%s can be read", src.Dir)}
	}
	conn, err := mysqlconn.Dial(ctx, src)
	if err != nil {
		return []Finding{failed(err)}
	}
	defer conn.Close()
	return Source(ctx, conn, src)
}

func host(ctx context.Context, config *conf.Config) []Finding {
	findings := []Finding{writable(config.DataDir)}
	// A port in use is expected while a gateway runs, and its embedded server answering is the sign of that.
	portInUse := Error
	if config.NATS.URL != "" {
		findings, portInUse = append(findings, jetStream(ctx, config.NATS)), Warning
	} else if port := free("nats.listen", config.NATS.Listen, Error); port.Level == OK || jetStream(ctx, config.NATS).Level != OK {
		findings = append(findings, port)
	} else {
		findings, portInUse = append(findings, Finding{
			Warning, "a NATS server is already running on " + config.NATS.Listen,
			"unless it is this gateway, use it with nats.url or choose another nats.listen",
		}), Warning
	}
	findings = append(findings, free("http.listen", config.HTTP.Listen, portInUse))
	if config.Canal.Listen != "" {
		findings = append(findings, free("canal.listen", config.Canal.Listen, portInUse))
	}
	return findings
}

func jetStream(ctx context.Context, settings conf.NATS) Finding {
	nc, err := broker.Connect(ctx, settings)
	if err != nil {
		return failed(err)
	}
	defer nc.Close()
	if settings.Replicas > 1 && nc.ConnectedClusterName() == "" {
		return Finding{Error, "nats.replicas asks for several copies, but the server is not in a cluster", "remove nats.replicas"}
	}
	return passed("NATS %s at %s has JetStream", nc.ConnectedServerVersion(), nc.ConnectedAddr())
}

func free(key, address string, ifNot Level) Finding {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return Finding{ifNot, key + ": " + err.Error(), "choose another address, or stop what holds it"}
	}
	_ = listener.Close()
	return passed("%s %s is free", key, address)
}

// writable tries the nearest folder that exists, since the gateway makes the rest.
func writable(dataDir string) Finding {
	for dir := dataDir; ; dir = filepath.Dir(dir) {
		probe, err := os.MkdirTemp(dir, ".check-")
		if errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
			continue
		}
		if err != nil {
			return Finding{Error, fmt.Sprintf("cannot write to %s: %v", dir, errors.Unwrap(err)), "choose another data_dir, or let this user write there"}
		}
		_ = os.Remove(probe)
		return passed("data_dir %s can be written", dataDir)
	}
}
