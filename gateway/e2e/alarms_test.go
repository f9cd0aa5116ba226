package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/alarm"
)

// alarmBook holds the text of each alarm that was heard, by "INSTANCE KIND raised" or "INSTANCE KIND cleared".
type alarmBook struct{ sync.Map }

func (b *alarmBook) hear(data []byte) {
	var a alarm.Alarm
	if json.Unmarshal(data, &a) == nil {
		b.Store(fmt.Sprint(a.Instance, " ", a.Kind, " ", map[bool]string{false: "raised", true: "cleared"}[a.Cleared]), a.Text)
	}
}

func TestAlarmsReachTheSubjectAndTheWebhook(t *testing.T) {
	t.Parallel()
	var subject, webhook alarmBook
	var calls atomic.Int64
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if data, _ := io.ReadAll(r.Body); calls.Add(1) > 1 {
			webhook.hear(data)
		} else {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	t.Cleanup(hook.Close)
	primary, replica := newPair(t, mysqld.Options{})
	g := gateway.New(t, "alarms: {lag: 2s, webhook: '"+hook.URL+"/hook-token'}")
	source := "source: {url: '" + primary.URL() + "', timeout: 3s}"
	g.Instance("shop", source, "stream: {max_bytes: 1MiB}")
	g.StartReady()
	js := gateway.Connect(t, g.NATS)
	_, err := js.Conn().Subscribe("_sluice.*.alarm.>", func(msg *nats.Msg) { subject.hear(msg.Data) })
	requireNoError(t, err)
	_, err = js.CreateConsumer(t.Context(), "SLUICE_shop", jetstream.ConsumerConfig{Durable: "sleeper"})
	requireNoError(t, err)
	await := func(alarm, text string) {
		t.Helper()
		for _, book := range []*alarmBook{&subject, &webhook} {
			g.Await(alarm, func() bool {
				heard, ok := book.Load(alarm)
				return ok && strings.Contains(fmt.Sprint(heard), text)
			})
		}
	}

	primary.Exec(t, shopT+"CREATE TABLE shop.big (a LONGTEXT);"+strings.Repeat("INSERT shop.big VALUES (REPEAT('x', 200000));", 8))
	await("shop stream_full raised", "sleeper")
	await("shop lag raised", "behind")
	requireNoError(t, js.DeleteConsumer(t.Context(), "SLUICE_shop", "sleeper"))
	await("shop stream_full cleared", "")
	await("shop lag cleared", "")

	primary.Exec(t, "SET GLOBAL binlog_expire_logs_seconds = 2")
	g.Instance("shop", source, "paused: true")
	await("shop retention raised", "keeps its binlog for 2s")
	primary.Exec(t, "SET GLOBAL binlog_expire_logs_seconds = 0; SET binlog_format = STATEMENT; INSERT shop.t VALUES (1); SET binlog_format = ROW")
	g.Instance("shop", source)
	await("shop halted raised", "logged as a statement")
	g.Instance("shop", withStandby(primary, replica, "1h"), "statements: skip")
	await("shop halted cleared", "")
	await("shop retention cleared", "")

	if output, _ := g.Run("check"); !strings.Contains(output, "standby "+replica.Addr) {
		t.Errorf("check leaves out the standby:\n%s", output)
	}
	awaitRow(t, replica, 1)
	kill(t, primary)
	await("shop failover raised", replica.Addr)
	if log := g.Log(); strings.Contains(log, "hook-token") || !strings.Contains(log, "kind=retention") {
		t.Error("the log has the webhook's address, or lacks an alarm")
	}
}
