package control

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

func TestAPanicInACommandBecomesItsAnswer(t *testing.T) {
	h := Handlers{}
	Command[int, int]("divide").Handle(h, func(_ context.Context, n int) (int, error) { return 1 / n, nil })
	a := h.run(t.Context(), &nats.Msg{Subject: subject("shop", "divide"), Data: []byte("0")})
	if a.Error == nil || !strings.Contains(a.Reason, "divide by zero") {
		t.Errorf("got %+v", a)
	}
}

func TestAnErrorKeepsItsFieldsAcrossNATS(t *testing.T) {
	nc, err := nats.Connect(gateway.StartNATS(t, &server.Options{Port: -1}).ClientURL())
	if err != nil {
		t.Fatal(err)
	}
	defer nc.Close()
	cases := []struct {
		err  error
		want fault.Error
	}{
		{errors.New("plain"), fault.Error{}},
		{fmt.Errorf("read: %w", context.DeadlineExceeded), fault.Error{Kind: fault.Timeout}},
		{fault.Resync("a.b").Haltf("unknown table"), fault.Error{Kind: fault.Halt, Fix: fault.Resync("a.b")}},
		{fmt.Errorf("reload: %w", &conf.Error{File: "shop.yaml", Line: 7, Reason: errors.New("unknown key")}), fault.Error{Line: 7}},
	}
	const command = Command[int, int]("fail")
	if _, err := command.Call(t.Context(), nc, "shop", 0); !errors.Is(err, ErrNoLeader) || fault.Of(err).Kind != fault.Unavailable {
		t.Errorf("without a leader: %v", err)
	}

	h := Handlers{}
	command.Handle(h, func(_ context.Context, n int) (int, error) { return 0, cases[n].err })
	serve(t, nc, h, command)
	for n, c := range cases {
		_, err := command.Call(t.Context(), nc, "shop", n)
		if got := fault.Of(err); got.Kind != c.want.Kind || got.Fix != c.want.Fix || got.Line != c.want.Line || got.Reason != c.err.Error() {
			t.Errorf("%v came as %#v", c.err, got)
		}
	}
}

func TestAReplyMayPassThePayloadLimitIfItShrinks(t *testing.T) {
	nc, err := nats.Connect(gateway.StartNATS(t, &server.Options{Port: -1, MaxPayload: 256 << 10}).ClientURL())
	if err != nil {
		t.Fatal(err)
	}
	defer nc.Close()
	const command = Command[int, []string]("list")
	key := func(i int) string {
		return fmt.Sprintf(`{"name":"t%d_ibfk_1","table":{"schema":"shop","table":"t%[1]d"},"parent":{"schema":"shop","table":"t%d"},"state":"followed"}`, i, i/3)
	}
	h := Handlers{}
	command.Handle(h, func(_ context.Context, count int) (keys []string, _ error) {
		for i := range count {
			keys = append(keys, key(i))
		}
		return keys, nil
	})
	serve(t, nc, h, command)
	if keys, err := command.Call(t.Context(), nc, "shop", 10_000); err != nil || len(keys) != 10_000 || keys[9999] != key(9999) {
		t.Errorf("got %d keys, %v", len(keys), err)
	}
	if _, err := command.Call(t.Context(), nc, "shop", 50_000); err == nil || !strings.Contains(err.Error(), "too large") {
		t.Errorf("a reply that is too large even then: %v", err)
	}
}

// serve returns once the command is answered.
func serve[Reply any](t *testing.T, nc *nats.Conn, h Handlers, command Command[int, Reply]) {
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serving.Go(func() { _ = Serve(t.Context(), nc, "shop", h) })
	gateway.Eventually(t, "the handler to listen", func() bool {
		_, err := command.Call(t.Context(), nc, "shop", 0)
		return !errors.Is(err, ErrNoLeader)
	})
}
