package api

import (
	"context"
	_ "embed"
	"net/http"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/instance"
)

//go:embed openapi.yaml
var openAPI []byte

const (
	defaultTimeout = time.Minute
	defaultAtOnce  = 256
	// compilesAtOnce bounds the requests that hold a module in memory and compile it.
	compilesAtOnce = 4
	compileTimeout = 10 * time.Minute
	tailsAtOnce    = 32
	// longest bounds what lasts as long as a table, a binlog or a reader's interest.
	longest = 24 * time.Hour
)

// route is one operation. Only a GET is open to the read-only token.
type route struct {
	method, path string
	// handle returns the reply, or nil if there is none or it has written it.
	handle func(*Server, context.Context, *call) (any, error)
	// change names in the log what the route alters.
	change string
	// unmasked marks a GET that shows rows as they were before the plugins, or code that may hold a secret.
	unmasked bool
	// asksLeader marks a route that waits for an answer from the instance's leader.
	asksLeader bool
	timeout    time.Duration
	atOnce     int
}

// withBody gives a handler the request's JSON body.
func withBody[Body any](handle func(*Server, context.Context, *call, Body) (any, error)) func(*Server, context.Context, *call) (any, error) {
	return func(s *Server, ctx context.Context, c *call) (any, error) {
		var body Body
		if err := c.decode(maxBodyBytes, &body); err != nil {
			return nil, err
		}
		return handle(s, ctx, c, body)
	}
}

const get, post, put = http.MethodGet, http.MethodPost, http.MethodPut

var routes = []route{
	{method: get, path: "/me", handle: (*Server).me},
	{method: get, path: "/openapi.yaml", handle: (*Server).describeAPI},
	{method: get, path: "/gateways", handle: (*Server).listGateways},
	{method: get, path: "/logs", handle: (*Server).listLogs},

	{method: get, path: "/instances", handle: (*Server).listInstances},
	{method: get, path: "/instances/{name}", handle: (*Server).showInstance},
	{method: http.MethodDelete, path: "/instances/{name}", handle: (*Server).deleteInstance, change: "delete"},
	{method: get, path: "/instances/{name}/definition", handle: (*Server).showDefinition},
	{method: put, path: "/instances/{name}/definition", handle: withBody((*Server).putDefinition), change: "define", timeout: compileTimeout, atOnce: compilesAtOnce},
	{method: post, path: "/instances/{name}/definition/add", handle: withBody((*Server).addToDefinition), change: "define", timeout: compileTimeout, atOnce: compilesAtOnce},
	{method: post, path: "/instances/{name}/source-tables", handle: withBody((*Server).listSourceTables), atOnce: compilesAtOnce},
	{method: post, path: "/instances/{name}/validate", handle: withBody((*Server).validate), timeout: compileTimeout, atOnce: compilesAtOnce},
	{method: post, path: "/instances/{name}/check", handle: withBody((*Server).check), timeout: compileTimeout, atOnce: compilesAtOnce},
	{method: post, path: "/instances/{name}/pause", handle: (*Server).pause, change: "pause"},
	{method: post, path: "/instances/{name}/resume", handle: (*Server).resume, change: "resume"},
	{method: post, path: "/instances/{name}/handover", handle: withBody((*Server).handOver), change: "handover", asksLeader: true},
	{method: get, path: "/instances/{name}/tail", handle: (*Server).tail, timeout: longest, atOnce: tailsAtOnce},

	{method: get, path: "/instances/{name}/cursor", handle: (*Server).listCursors},
	{method: post, path: "/instances/{name}/cursor", handle: withBody((*Server).moveCursor), change: "cursor_set", timeout: time.Hour, asksLeader: true},
	{method: post, path: "/instances/{name}/stream/purge", handle: withBody((*Server).purge), change: "stream_purge", timeout: time.Hour, asksLeader: true},

	{method: get, path: "/instances/{name}/tables", handle: (*Server).listTables},
	{method: get, path: "/instances/{name}/schema", handle: (*Server).showTable},
	{method: get, path: "/instances/{name}/schema/tables", handle: (*Server).showTables},
	{method: get, path: "/instances/{name}/schema/history", handle: (*Server).listRevisions},
	{method: post, path: "/instances/{name}/schema/resync", handle: withBody((*Server).resync), change: "schema_resync", timeout: time.Hour, asksLeader: true},
	{method: get, path: "/instances/{name}/columns", handle: (*Server).showShape},

	{method: get, path: "/instances/{name}/snapshots", handle: (*Server).listSnapshots, timeout: 10 * time.Second, asksLeader: true},
	{method: post, path: "/instances/{name}/snapshots", handle: withBody((*Server).startSnapshots), change: "snapshot_start", asksLeader: true},
	{method: post, path: "/instances/{name}/snapshots/cancel", handle: withBody((*Server).cancelSnapshots), change: "snapshot_cancel", asksLeader: true},
	{method: post, path: "/instances/{name}/verify", handle: withBody((*Server).verify), timeout: longest, asksLeader: true},

	{method: get, path: "/instances/{name}/sinks", handle: (*Server).listSinks},
	{method: get, path: "/instances/{name}/sinks/{sink}", handle: (*Server).showSink},
	{method: post, path: "/instances/{name}/sinks/{sink}/pause", handle: switchSink(instance.SinkPauseCommand), change: "sink_pause", asksLeader: true},
	{method: post, path: "/instances/{name}/sinks/{sink}/resume", handle: switchSink(instance.SinkResumeCommand), change: "sink_resume", asksLeader: true},
	{method: post, path: "/instances/{name}/sinks/{sink}/recopy", handle: withBody((*Server).recopy), change: "sink_recopy", asksLeader: true},

	{method: get, path: "/instances/{name}/consumers", handle: (*Server).listConsumers, asksLeader: true},
	{method: post, path: "/instances/{name}/consumers", handle: withBody((*Server).addConsumer), change: "consumer_add", asksLeader: true},
	{method: post, path: "/instances/{name}/consumers/{consumer}/replay", handle: withBody((*Server).replayConsumer), change: "consumer_replay", asksLeader: true},
	{method: http.MethodDelete, path: "/instances/{name}/consumers/{consumer}", handle: (*Server).removeConsumer, change: "consumer_remove", asksLeader: true},

	{method: post, path: "/instances/{name}/preview", handle: (*Server).preview, timeout: maxPreview + compileTimeout, atOnce: compilesAtOnce},
	{method: get, path: "/instances/{name}/plugin-errors", handle: (*Server).listPluginErrors, unmasked: true, asksLeader: true},
	{method: get, path: "/instances/{name}/dead-letters", handle: (*Server).listLetters},
	{method: get, path: "/instances/{name}/dead-letters/{id}", handle: (*Server).showLetter, unmasked: true},
	{method: post, path: "/instances/{name}/dead-letters/replay", handle: withBody((*Server).replayLetters), change: "dead_letters_replay", timeout: longest, asksLeader: true},
	{method: post, path: "/instances/{name}/dead-letters/discard", handle: withBody((*Server).discardLetters), change: "dead_letters_discard", timeout: longest, asksLeader: true},

	{method: get, path: "/plugins", handle: (*Server).listPlugins},
	{method: get, path: "/plugins/{name}", handle: (*Server).showPlugin},
	{method: get, path: "/plugins/{name}/script", handle: (*Server).showScript, unmasked: true},
	{method: put, path: "/plugins/{name}", handle: (*Server).pushPlugin, change: "plugin_push", timeout: compileTimeout, atOnce: compilesAtOnce},
	{method: put, path: "/plugins/{name}/candidate", handle: (*Server).uploadCandidate, change: "plugin_upload", timeout: compileTimeout, atOnce: compilesAtOnce},
	{method: post, path: "/plugins/{name}/promote", handle: withBody((*Server).promotePlugin), change: "plugin_promote", timeout: compileTimeout, atOnce: compilesAtOnce},
	{method: post, path: "/plugins/{name}/rollback", handle: withBody((*Server).rollBackPlugin), change: "plugin_rollback", timeout: compileTimeout, atOnce: compilesAtOnce},
}

// Me is what a token may do, and which gateway answers.
type Me struct {
	ReadOnly    bool   `json:"read_only"`
	Gateway     string `json:"gateway"`
	Version     string `json:"version"`
	Definitions string `json:"definitions"`
	// InheritsPlugins keeps a form from replacing them unseen.
	InheritsPlugins bool `json:"inherits_plugins,omitempty"`
}

func (s *Server) me(_ context.Context, c *call) (any, error) {
	return Me{ReadOnly: c.readOnly, Gateway: s.Gateway.ID, Version: Version(), Definitions: s.Config.Definitions, InheritsPlugins: s.Config.InheritsPlugins()}, nil
}

func (s *Server) describeAPI(context.Context, *call) (any, error) { return yamlReply(openAPI), nil }
