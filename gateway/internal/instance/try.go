package instance

import (
	"context"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

// TryModule returns why the instance would refuse a stored module as a pushed plugin's current version. It changes nothing.
func (i *Instance) TryModule(ctx context.Context, name, digest string) error {
	// The next start goes by the newest configuration, even if an older one runs.
	c := i.newest.Load().Config
	if c == nil {
		return nil
	}
	pinned, uses := plan.WithVersion(c, name, digest)
	if !uses {
		return nil
	}
	err := i.try(ctx, pinned)
	if err == nil {
		return nil
	}
	// What is refused in the same way already is not this module's doing, and must not stand in the way of a rollback.
	if already := i.try(ctx, c); already != nil && already.Error() == err.Error() && ctx.Err() == nil {
		return nil
	}
	return err
}

func (i *Instance) try(ctx context.Context, c *conf.Instance) error {
	builder := *i.builder
	builder.Env = func(d *plan.Definition) plugin.Env { return plugin.Env{Lookup: i.pluginEnv(d).Lookup} }
	p, err := builder.BuildInstance(ctx, c)
	if err != nil {
		return err
	}
	defer p.Release()
	i.applying.Lock()
	defer i.applying.Unlock()
	if t := i.term.Load(); t != nil {
		return t.sources.CheckReload(ctx, c, p)
	}
	return nil
}
