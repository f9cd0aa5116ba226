package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin/script"
	"github.com/sluice-cdc/sluice/internal/textfile"
)

// PromoteRequest may name the candidate that is meant.
type PromoteRequest struct {
	SHA256 string `json:"sha256,omitempty"`
	Force  bool   `json:"force,omitempty"`
}

// RollbackRequest may name a version by the start of its digest.
type RollbackRequest struct {
	To    string `json:"to,omitempty"`
	Force bool   `json:"force,omitempty"`
}

func (s *Server) showPlugin(ctx context.Context, c *call) (any, error) {
	return s.Gateway.Store.PluginWithCandidate(ctx, c.name)
}

func (s *Server) listPlugins(ctx context.Context, _ *call) (any, error) {
	return s.Gateway.Store.Plugins(ctx)
}

// storedModule returns a plugin's candidate or one of its versions. Without a digest, that is the current one, or else the candidate.
func (s *Server) storedModule(ctx context.Context, name, digest string) ([]byte, error) {
	p, err := s.Gateway.Store.PluginWithCandidate(ctx, name)
	if err != nil {
		return nil, err
	}
	if digest = cmp.Or(strings.ToLower(digest), p.Current); digest == "" {
		digest = p.Candidate.SHA256
	}
	meant := func(v store.Version) bool { return v.SHA256 == digest }
	if !slices.ContainsFunc(p.Versions, meant) && (p.Candidate == nil || !meant(*p.Candidate)) {
		return nil, fail(NotFound, "%s has no version %.64q: see `sluice plugin list %[1]s`", name, digest)
	}
	return s.Gateway.Store.Module(ctx, digest)
}

// Script is the text of a stored script.
type Script struct {
	SHA256 string `json:"sha256"`
	script.Entry
}

func (s *Server) showScript(ctx context.Context, c *call) (any, error) {
	module, err := s.storedModule(ctx, c.name, c.query("sha256"))
	if err != nil {
		return nil, err
	}
	if !script.IsModule(module) {
		return nil, fail(Refused, "%s is a WebAssembly module, not a script: change its source, and build it again", c.name)
	}
	entry, err := script.EntryOf(module)
	return Script{store.Digest(module), entry}, err
}

// isText reports whether a body is neither a module nor said to be one.
func (c *call) isText(body []byte) bool {
	return c.request.Header.Get("Content-Type") != "application/wasm" && !bytes.HasPrefix(body, []byte("\x00asm")) && !script.IsModule(body)
}

func scriptOf(file string, body []byte) ([]byte, error) {
	text := textfile.Decode(body)
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("the body is empty: send a module, or a script's text")
	}
	return script.FromText(file, string(text)), textfile.Check(file, text)
}

// module returns the module in the request's body, or that of the script in it, if that compiles as a plugin.
func (s *Server) module(ctx context.Context, c *call) ([]byte, error) {
	module, err := c.body(plan.MaxModuleSize)
	if err != nil {
		return nil, err
	}
	if file := path.Base(cmp.Or(c.query("file"), c.name+".ts")); script.IsFile(file) && c.isText(module) {
		if module, err = scriptOf(file, module); err != nil {
			return nil, fail(Invalid, "%v", err)
		}
	}
	c.note("sha256", store.Digest(module))
	if err := s.Gateway.Plugins.Check(ctx, module); err != nil {
		return nil, fail(Invalid, "%v", err)
	}
	return module, nil
}

// changed returns a plugin after a change to it, unless that failed.
func (s *Server) changed(ctx context.Context, c *call, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	p, err := s.Gateway.Store.PluginWithCandidate(ctx, c.name)
	c.note("current", p.Current)
	return p, err
}

func (s *Server) pushPlugin(ctx context.Context, c *call) (any, error) {
	force, err := strconv.ParseBool(cmp.Or(c.query("force"), "false"))
	if err != nil {
		return nil, fail(Invalid, "force must be true or false")
	}
	module, err := s.module(ctx, c)
	if err == nil {
		err = s.Gateway.Store.PushPlugin(ctx, c.name, module, s.trial(ctx, c, force))
	}
	return s.changed(ctx, c, err)
}

func (s *Server) trial(ctx context.Context, c *call, force bool) store.Trial {
	return func(current, next string) error {
		if meant := c.query("replaces"); meant != "" && current != "" && !strings.EqualFold(meant, current) {
			return fail(Conflict, "someone else has changed %s meanwhile: look at its current version, and try again", c.name)
		}
		return s.tryModule(ctx, c.name, next, force)
	}
}

func (s *Server) uploadCandidate(ctx context.Context, c *call) (any, error) {
	module, err := s.module(ctx, c)
	if err == nil {
		err = s.Gateway.Store.PutCandidate(ctx, c.name, module)
	}
	return s.changed(ctx, c, err)
}

func (s *Server) promotePlugin(ctx context.Context, c *call, request PromoteRequest) (any, error) {
	return s.changed(ctx, c, s.Gateway.Store.PromoteCandidate(ctx, c.name, request.SHA256, s.trial(ctx, c, request.Force)))
}

func (s *Server) rollBackPlugin(ctx context.Context, c *call, request RollbackRequest) (any, error) {
	return s.changed(ctx, c, s.Gateway.Store.RollBackPlugin(ctx, c.name, request.To, s.trial(ctx, c, request.Force)))
}

func (s *Server) listPluginErrors(ctx context.Context, c *call) (any, error) {
	failures, err := instance.PluginErrorsCommand.Call(ctx, s.nc, c.name, struct{}{})
	return list(failures), err
}
