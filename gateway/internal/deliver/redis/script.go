package redis

import (
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
)

type script struct{ text, digest string }

func newScript(text string) script { return script{text, redis.NewScript(text).Hash()} }

// call is one run of a script.
type call struct {
	keys  []string
	args  []any
	reply *redis.Cmd
}

// run sends calls together, and repeats those that a node turned away before it ran them.
// Should the client send a write twice or out of order, the fence refuses it.
func (t *target) run(ctx context.Context, s script, calls []*call) error {
	deadline := time.Now().Add(patience)
	for attempt := 0; ; attempt++ {
		err := t.pipeline(ctx, func(p redis.Pipeliner) {
			for _, c := range calls {
				// The text is sent only to a node that may lack it, which then keeps it.
				if attempt == 0 {
					c.reply = p.EvalSha(ctx, s.digest, c.keys, c.args...)
				} else {
					c.reply = p.Eval(ctx, s.text, c.keys, c.args...)
				}
			}
		})
		failed := slices.DeleteFunc(slices.Clone(calls), func(c *call) bool { return c.reply.Err() == nil })
		switch {
		case redis.HasErrorPrefix(err, "SUPERSEDED"):
			return errSuperseded
		case redis.HasErrorPrefix(err, "LOST") && len(failed) < len(calls):
			// A call may have overtaken one that was redirected.
		case redis.HasErrorPrefix(err, "LOST"):
			return errLost
		case redis.HasErrorPrefix(err, "NOSCRIPT") && attempt == 0:
		case !moving(err) || time.Now().After(deadline):
			return err
		default:
			if !wait.For(ctx, 50*time.Millisecond) {
				return ctx.Err()
			}
		}
		calls = failed
	}
}

// moving reports that a call's keys are not all on one node, until their slot has moved.
func moving(err error) bool {
	_, moved := redis.IsMovedError(err)
	_, asked := redis.IsAskError(err)
	return moved || asked || redis.IsTryAgainError(err)
}
