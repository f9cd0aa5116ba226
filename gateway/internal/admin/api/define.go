package api

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/check"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/registry"
)

// DefinitionRequest creates or edits an instance.
type DefinitionRequest struct {
	Text string `json:"text"`
	// Revision, if set, is the one that was edited, or 0 for a new instance.
	Revision *uint64 `json:"revision,omitempty"`
	// TimeZone is that of a local time in source.start. The default is the gateway's.
	TimeZone  string `json:"time_zone,omitempty"`
	Force     bool   `json:"force,omitempty"`
	OldStream string `json:"old_stream,omitempty"`
}

// AddRequest holds keys and items that a definition is to have too.
type AddRequest struct {
	Text  string `json:"text"`
	Force bool   `json:"force,omitempty"`
}

// editable returns an instance's stored definition, which has revision 0 if there is none. onHost is set if a file or a flag defines it.
// That refuses the change, unless a stored definition would take its place.
func (s *Server) editable(ctx context.Context, name string) (d registry.Definition, onHost bool, _ error) {
	if !s.Config.StoresDefinitions() {
		return d, true, fail(DefinedInFiles, "this gateway has `definitions: files`, so only its files and flags define instances: change them there (paused: true pauses one), or remove that setting")
	}
	for _, found := range s.gather(ctx, name) {
		if onHost = found.DefinedIn != instance.InNATS; onHost && !s.Config.PrefersStored() {
			return d, true, fail(DefinedInFiles, "%s is defined by %s: change it there (paused: true pauses it). To replace that with a stored definition, set definitions: nats", name, cmp.Or(found.File, "the gateway's "+found.DefinedIn))
		}
	}
	d, err := s.stored(ctx, name)
	return d, onHost, err
}

// editableStored is editable for a change to a definition that must exist.
func (s *Server) editableStored(ctx context.Context, name string) (registry.Definition, error) {
	d, onHost, err := s.editable(ctx, name)
	switch {
	case err != nil || d.Revision != 0:
		return d, err
	case onHost:
		return d, fail(DefinedInFiles, "%s is defined on the gateway's host: change it there, or store its definition with `sluice instance apply`", name)
	}
	return d, fail(NotFound, "there is no instance %s: `sluice instance list` shows the names", name)
}

func (s *Server) putDefinition(ctx context.Context, c *call, request DefinitionRequest) (any, error) {
	d, onHost, err := s.editable(ctx, c.name)
	switch {
	case err != nil:
		return nil, err
	case request.Revision == nil:
	case *request.Revision == 0 && (d.Revision != 0 || onHost):
		return nil, fail(Conflict, "there is an instance %s already: edit it, or choose another name", c.name)
	case *request.Revision != d.Revision:
		// A pause makes a revision too, and leaves the text as it was.
		if edited, err := s.registry().Get(ctx, c.name, *request.Revision); err != nil || !bytes.Equal(edited.Text, d.Text) {
			return nil, registry.ErrChanged
		}
	}
	zone, err := time.LoadLocation(cmp.Or(request.TimeZone, "Local"))
	if err != nil {
		return nil, fail(Invalid, "time_zone must be a name such as Asia/Shanghai, not %.40q", request.TimeZone)
	}
	request.Text = conf.PinStart(request.Text, zone)
	return s.define(ctx, c, d, request, d.Revision == 0 && !onHost)
}

func (s *Server) addToDefinition(ctx context.Context, c *call, request AddRequest) (any, error) {
	d, err := s.editableStored(ctx, c.name)
	if err != nil {
		return nil, err
	}
	// The secrets are put back as in any edit, so that nothing added can send them elsewhere.
	text, err := conf.RedactForEdit(d.Text, s.isPublic(ctx, ""))
	if err == nil {
		text, err = s.Config.AddTo(text, []byte(request.Text))
	}
	if err != nil {
		return nil, fail(Invalid, "%v", err)
	}
	return s.define(ctx, c, d, DefinitionRequest{Text: string(text), Force: request.Force}, false)
}

// define tries an edit of a stored definition, and stores it if it can run.
func (s *Server) define(ctx context.Context, c *call, d registry.Definition, request DefinitionRequest, isNew bool) (any, error) {
	text, config, err := s.read(ctx, d, request.Text)
	found := s.findings(ctx, config, err)
	var plan streamPlan
	if found.OK {
		if plan, err = s.planStream(ctx, config, request, isNew); err != nil {
			return nil, err
		}
		check.Sources(ctx, s.Current(), s.Gateway.Plugins, plan.config, check.Options{Anew: plan.erase || len(plan.move) > 0, Behind: s.isBehind(ctx, c.name)}, found.Add)
		found.Add("stream", plan.warnings)
	}
	found.locate(request.Text)
	if err := found.refusal(request.Force); err != nil {
		return nil, err
	}
	if plan.erase {
		c.note("old_stream", deleteStream)
		if err := s.eraseStream(ctx, c.name); err != nil {
			return nil, err
		}
	}
	if d.Revision, err = s.registry().SetText(ctx, d, text); err != nil {
		return nil, err
	}
	c.note("revision", d.Revision, "force", request.Force)
	if err := s.moveToStart(ctx, config, d.Revision, plan.move); err != nil {
		return nil, err
	}
	stored, err := s.readStored(ctx, c, d.Revision)
	stored.Findings = slices.DeleteFunc(found.Findings, func(f Finding) bool { return f.Level == check.OK })
	return stored, err
}

// isBehind reports whether an instance has more to read than what came since its last checkpoint.
func (s *Server) isBehind(ctx context.Context, name string) bool {
	const caughtUp = 5 // seconds
	return !slices.ContainsFunc(s.gather(ctx, name), func(i seen) bool {
		return i.State == status.Streaming && (i.LagSeconds == nil || *i.LagSeconds < caughtUp)
	})
}

// read parses an edit of a stored definition, and returns it with the secrets that it keeps.
func (s *Server) read(ctx context.Context, stored registry.Definition, edited string) ([]byte, *conf.Instance, error) {
	text, err := conf.KeepSecrets("instance "+stored.Name, []byte(edited), stored.Text, s.isPublic(ctx, ""))
	if err != nil {
		return nil, nil, err
	}
	config, err := s.Parse(registry.Definition{Name: stored.Name, Text: text})
	return text, config, err
}

func (s *Server) pause(ctx context.Context, c *call) (any, error) { return s.setPaused(ctx, c, true) }

func (s *Server) resume(ctx context.Context, c *call) (any, error) { return s.setPaused(ctx, c, false) }

func (s *Server) setPaused(ctx context.Context, c *call, paused bool) (any, error) {
	d, err := s.editableStored(ctx, c.name)
	if err != nil {
		return nil, err
	}
	if config, err := s.Parse(d); !paused && err == nil && config.Paused {
		return nil, fail(Conflict, "the definition of %s has paused: true: edit that", c.name)
	}
	revision, err := s.registry().SetPaused(ctx, c.name, paused)
	if err != nil {
		return nil, err
	}
	return s.readStored(ctx, c, revision)
}

// deleteInstance also removes a stored definition that a file overrules.
func (s *Server) deleteInstance(ctx context.Context, c *call) (any, error) {
	if d, err := s.stored(ctx, c.name); err == nil && d.Revision == 0 {
		if _, err := s.editableStored(ctx, c.name); err != nil {
			return nil, err
		}
	}
	return nil, s.registry().Delete(ctx, c.name)
}
