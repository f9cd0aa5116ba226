package plugin

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/plugin/script"
	"github.com/sluice-cdc/sluice/internal/codec"
)

// A script runs on one WebAssembly module, the engine, like any other plugin.
// The host only adds the code to a copy's first request, and names the script's lines in what comes back.

// stockScript is the stock plugin whose module is made of its settings.
const stockScript = "script"

// inlineKeys are the keys of its settings that hold no secret, whatever its code is.
var inlineKeys = []string{"code", "tables", "optional", "reveal"}

var engineDigest = sync.OnceValue(func() [sha256.Size]byte { return sha256.Sum256(script.Engine) })

func inlineModule(with map[string]any) ([]byte, error) {
	code, _ := with["code"].(string)
	if strings.TrimSpace(code) == "" {
		return nil, guestErrorf("set with.code to the script's text, or name its file in use")
	}
	return script.Inline(code), nil
}

// open acquires what runs a plugin's module. The stage must then be closed.
func (s *stage) open(ctx context.Context, module []byte, digest [sha256.Size]byte) (err error) {
	if script.IsModule(module) {
		if s.program, err = script.Compile(ctx, module); err != nil {
			return err
		}
		module, digest = script.Engine, engineDigest()
	}
	s.module, err = s.host.acquire(ctx, module, digest)
	return err
}

// checkExports runs a script's top level, unless that turns out to need the settings.
func (s *stage) checkExports(ctx context.Context) error {
	g, _, err := startGuest(ctx, s, entrySettings, s.firstRequest([]byte("null")))
	if err == nil {
		g.close()
	} else if err.Error() == "it needs its settings" {
		return nil
	}
	return err
}

// firstRequest is the request to configure. It also serves for settings, which ignores what follows the name.
func (s *stage) firstRequest(with []byte) (w codec.Writer) {
	w.Str(s.name)
	w.Bytes(with)
	if s.program != nil {
		w = append(append(w, s.program.Code...), 0)
	}
	return w
}

// reported is a failure in the plugin's own words.
func (s *stage) reported(words []byte) *guestError {
	summary := "it reported an error"
	if s.program == nil {
		return &guestError{reason: printable(words), summary: summary}
	}
	words, stack := s.program.Locate(words)
	reason := printable(words)
	if len(stack) > 0 {
		const maxCallers = 8
		reason = stack[0] + ": " + strings.Join(append([]string{reason}, stack[1:min(len(stack), 1+maxCallers)]...), "\n\tcalled from ")
		summary += " at " + stack[0]
	}
	return &guestError{reason: reason, summary: summary}
}

// locateLine puts a script's file and line before what it logs.
func (s *stage) locateLine(line []byte) []byte {
	if s.program == nil {
		return line
	}
	line, stack := s.program.Locate(line)
	if len(stack) == 0 {
		return line
	}
	return fmt.Appendf(nil, "%s: %s", stack[0], line)
}

// stoppedAt asks the engine of a broken copy where the script was when it passed a limit. It may not be able to tell.
func (g *guest) stoppedAt(ctx context.Context) string {
	if g.stage.program == nil {
		return ""
	}
	stack := []uint64{0}
	g.watch.resume()
	g.watch.begin(ctx, time.Second)
	err := g.module.ExportedFunction("script_stack").CallWithStack(g.self, stack)
	g.watch.end()
	reply, _ := g.module.Memory().Read(uint32(stack[0]>>32), uint32(stack[0]))
	if _, places := g.stage.program.Locate(reply); err == nil && len(places) > 0 {
		return ", at " + places[0]
	}
	return ""
}
