package plugin

import (
	"context"
	"crypto/sha256"
	"slices"

	"github.com/sluice-cdc/sluice/conf"
)

// maxSettingsReply bounds what the host remembers of one plugin.
const maxSettingsReply = 16 << 10

// pluginID names one of the plugins in a module.
type pluginID struct {
	digest [sha256.Size]byte
	name   string
}

// PublicKeys returns the keys of `with` that a plugin declares to hold no secret. It returns none if the plugin
// declares nothing, or cannot be asked. The plugin is not given its settings, and is asked only once.
func (h *Host) PublicKeys(ctx context.Context, spec Spec) []string {
	if spec.Use == stockScript && spec.Wasm == nil {
		return inlineKeys
	}
	wasm, digest, err := source(spec)
	if err != nil {
		return nil
	}
	id := pluginID{digest, Name(spec.Use)}
	if keys, known := h.publicKeys.Load(id); known {
		return keys.([]string)
	}
	keys, err := h.askPublicKeys(ctx, wasm, id)
	if err != nil {
		keys = nil
	}
	if ctx.Err() == nil {
		h.publicKeys.Store(id, keys)
	}
	return keys
}

func (h *Host) askPublicKeys(ctx context.Context, wasm []byte, id pluginID) (public []string, err error) {
	spec := Spec{Plugin: conf.Plugin{Use: id.name, Limits: conf.Limits{Output: maxSettingsReply}}}
	s := h.newStage(spec, Env{})
	if err = s.open(ctx, wasm, id.digest); err != nil {
		return nil, err
	}
	defer s.close()
	if s.module.compiled.ExportedFunctions()[entryNames[entrySettings]] == nil {
		return nil, nil
	}
	g, reply, err := startGuest(ctx, s, entrySettings, s.firstRequest([]byte("{}")))
	if err != nil {
		return nil, err
	}
	defer g.close()
	var secret []string
	for range reply.Count() {
		if key := reply.Str(); reply.Bool() {
			secret = append(secret, key)
		} else {
			public = append(public, key)
		}
	}
	return slices.DeleteFunc(public, func(key string) bool { return containsName(secret, key) }), finish(&reply)
}
