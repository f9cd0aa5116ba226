package api

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/admin/preview"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin/script"
)

const (
	maxPreview = time.Hour
	// maxPreviewBytes allows for the largest module in base64.
	maxPreviewBytes = plan.MaxModuleSize*4/3 + maxBodyBytes
)

// PreviewRequest names a candidate plugin and its place, and says when to stop comparing.
type PreviewRequest struct {
	Use     string  `json:"use"`
	SHA256  string  `json:"sha256,omitempty"`
	Module  []byte  `json:"module,omitempty"`
	Script  string  `json:"script,omitempty"`
	With    string  `json:"with,omitempty"`
	Count   uint    `json:"count,omitempty"`
	Seconds float64 `json:"seconds,omitempty"`

	plan.Place
}

func (s *Server) preview(ctx context.Context, c *call) (any, error) {
	var request PreviewRequest
	if err := c.decode(maxPreviewBytes, &request); err != nil {
		return nil, err
	}
	if request.Seconds < 0 || request.Seconds > maxPreview.Seconds() {
		return nil, fail(Invalid, "a preview lasts at most an hour")
	}
	if err := request.Check(); err != nil {
		return nil, fail(Invalid, "%v", err)
	}
	p := preview.Preview{
		NATS: s.nc, Store: s.Gateway.Store, Host: s.Gateway.Plugins, Instance: c.name,
		Place: request.Place, Limit: request.Count, Duration: cmp.Or(time.Duration(request.Seconds*float64(time.Second)), maxPreview),
		// A send that fails ends the request's context.
		Notify: func(text string) { _ = c.events().send(Event{Type: "ready", Message: text}) },
		OnState: func(state status.State, text string) {
			_ = c.events().send(Event{Type: "state", State: state, Message: text})
		},
		OnLog:        func(text string) { _ = c.events().send(Event{Type: "log", Message: text}) },
		OnProgress:   func(counts preview.Counts) { _ = c.events().send(Event{Type: "progress", Counts: &counts}) },
		OnDifference: func(d preview.Difference) error { return c.events().send(Event{Type: "difference", Difference: &d}) },
	}
	var err error
	if strings.TrimSpace(request.With) != "" {
		if p.Candidate.With, err = conf.ParseWith(request.With); err != nil {
			return nil, fail(Invalid, "with (--with) must be a mapping, such as '{key: value}'")
		}
	}
	if p.Module, err = s.candidateModule(ctx, &request); err != nil {
		return nil, err
	}
	p.Candidate.Use = request.Use
	if err := p.Run(ctx); err != nil {
		return nil, err
	}
	return nil, c.events().send(Event{Type: "done", Counts: &p.Counts})
}

// candidateModule returns nil for a stock plugin. No name leads to a file of the host.
func (s *Server) candidateModule(ctx context.Context, r *PreviewRequest) ([]byte, error) {
	name, stored := strings.CutPrefix(r.Use, plan.StoredPrefix)
	if r.Script != "" {
		if len(r.Module) > 0 || !script.IsFile(r.Use) {
			return nil, fail(Invalid, "with script, give no module, and let use be the script's file name, such as tidy.ts")
		}
		r.Module = script.FromText(filepath.Base(r.Use), r.Script)
	}
	switch {
	case len(r.Module) > plan.MaxModuleSize:
		return nil, fail(TooLarge, "the module is larger than the limit of 64 MiB")
	case len(r.Module) > 0 && r.Use != "":
		// With an extension, it cannot pass for a stock or a stored plugin.
		extension := ".wasm"
		if script.IsFile(r.Use) {
			extension = filepath.Ext(r.Use)
		}
		r.Use = plugin.Name(r.Use) + extension
		return r.Module, nil
	case plugin.IsStock(r.Use):
		return nil, nil
	case !stored || !validName.MatchString(name):
		return nil, fail(Invalid, "use must be a stock plugin or store:NAME, or come with a module")
	}
	return s.storedModule(ctx, name, r.SHA256)
}
