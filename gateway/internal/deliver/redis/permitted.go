package redis

import (
	"context"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

// deniedScript returns the commands in ARGV that the login may not run on the key ARGV[1]. Redis can tell since version 7.
const deniedScript = `
local denied = {}
for i = 2, redis.acl_check_cmd and #ARGV or 0 do
  local call = {}
  for word in string.gmatch(ARGV[i], '%S+') do call[#call + 1] = word == 'KEY' and ARGV[1] or word end
  if not redis.acl_check_cmd(unpack(call)) then denied[#denied + 1] = call[1] end
end
return denied`

var (
	fenceCommands = []any{"evalsha 0 0", "hmget KEY a", "hgetall KEY", "hset KEY a b", "scan 0"}
	rowCommands   = []any{"exists KEY", "type KEY", "unlink KEY"}
	modeCommands  = map[string][]any{
		asJSON: {"get KEY", "set KEY a", "mset KEY a"},
		asHash: {"hgetall KEY", "hset KEY a b", "hlen KEY", "hkeys KEY", "hdel KEY a", "pexpire KEY 1", "persist KEY"},
	}
)

func (t *target) Permitted(ctx context.Context, tables []*sink.Table) error {
	prefixes, answers := []string{ownPrefix}, []*redis.Cmd{}
	err := t.pipeline(ctx, func(p redis.Pipeliner) {
		answers = append(answers, p.Eval(ctx, deniedScript, nil, append([]any{t.keys[0]}, fenceCommands...)...))
		for _, table := range tables {
			prefixes = append(prefixes, prefix(table))
			args := append(append([]any{prefix(table) + "1"}, rowCommands...), modeCommands[t.as]...)
			answers = append(answers, p.Eval(ctx, deniedScript, nil, args...))
		}
	})
	for i, answer := range answers {
		if denied, _ := answer.StringSlice(); len(denied) > 0 {
			return fault.Haltf("the login lacks a permission; add it with ACL SETUSER: ~%s* +%s", escapeGlob(prefixes[i]), strings.Join(denied, " +"))
		}
	}
	return err
}
