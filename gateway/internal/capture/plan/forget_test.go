package plan

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/broker"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
)

func TestOnlyWhatCannotRunAgainIsForgotten(t *testing.T) {
	ctx := t.Context()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server, err := broker.Embed("127.0.0.1:0", t.TempDir(), slog.New(slog.DiscardHandler))
	check(err)
	t.Cleanup(server.Close)
	s, err := store.Open(ctx, gateway.Connect(t, server.Address()), 1)
	check(err)
	shop, other := &Builder{Instance: "shop", Store: s}, &Builder{Instance: "other", Store: s}
	module := func(n int) []byte { return fmt.Append(nil, "module ", n) }
	save := func(b *Builder, n int) {
		digest := store.Digest(module(n))
		d := &Definition{Outputs: []conf.Output{{Plugins: []conf.Plugin{{Use: "own.wasm", SHA256: digest}}}}, modules: map[string][]byte{digest: module(n)}}
		check(b.Save(ctx, &Plan{Definition: d, Version: fmt.Sprint(n)}))
	}

	const unused, cut, shared, pushed, savedAgain, storedLately, count = 0, 1, 2, 3, 4, 5, 5 + keptChains
	save(other, shared)
	check(s.PushPlugin(ctx, "own", module(pushed), func(_, _ string) error { return nil }))
	for n := range count {
		save(shop, n)
	}
	save(shop, savedAgain)
	before := time.Now()
	check(s.PutModule(ctx, module(storedLately)))
	check(shop.Forget(ctx, []string{fmt.Sprint(cut)}))
	check(ForgetModules(ctx, s, before))

	for n := range count {
		_, chainErr := shop.Recall(ctx, fmt.Sprint(n))
		_, moduleErr := s.Module(ctx, store.Digest(module(n)))
		wantChain := n == cut || n == savedAgain || n > storedLately
		if errors.Is(chainErr, store.ErrNotFound) == wantChain || errors.Is(moduleErr, store.ErrNotFound) != (n == unused) {
			t.Errorf("chain %d: %v; its module: %v", n, chainErr, moduleErr)
		}
	}
	save(shop, unused)
	_, err = shop.Recall(ctx, fmt.Sprint(unused))
	check(err)
}
