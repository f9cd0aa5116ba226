package broker

import (
	"bufio"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/conf"
)

const patience = time.Minute

// site is an embedded server with no login set, and a stream like an instance's.
type site struct {
	t      *testing.T
	config conf.NATS
	admin  jetstream.JetStream
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{t: t, config: conf.NATS{Listen: "127.0.0.1:0", AdminTokenFile: tempFile(t, nil)}}
	e := sure(Serve(s.config, t.TempDir(), slog.New(slog.DiscardHandler)))
	t.Cleanup(e.Close)
	s.config.Listen = e.Address()
	nc := sure(Connect(t.Context(), s.config, nats.Timeout(patience), nats.CustomInboxPrefix("admin.inbox")))
	t.Cleanup(nc.Close)
	s.admin = sure(jetstream.New(nc, jetstream.WithDefaultTimeout(patience)))
	s.addStream("shop", "cdc.shop.>", "audit.>")
	return s
}

func (s *site) addStream(instance string, outputs ...string) {
	sure(s.admin.CreateStream(s.t.Context(), jetstream.StreamConfig{Name: "SLUICE_" + instance, Subjects: append(outputs, "_sluice."+instance+".log.>")}))
}

// store stores a message on each subject, with a dead letter before it.
func (s *site) store(size int, subjects ...string) {
	for _, subject := range subjects {
		sure(s.admin.Publish(s.t.Context(), "_sluice.shop.log.dead", []byte("secret")))
		sure(s.admin.Publish(s.t.Context(), subject, []byte(strings.Repeat("x", size))))
	}
}

func (s *site) consumer(options ...nats.Option) (*nats.Conn, jetstream.JetStream) {
	nc := sure(nats.Connect(s.config.Listen, append(options, nats.Timeout(patience), nats.NoReconnect())...))
	s.t.Cleanup(nc.Close)
	return nc, sure(jetstream.New(nc, jetstream.WithDefaultTimeout(patience)))
}

func (s *site) requireNext(sub *nats.Subscription, subjects ...string) {
	s.t.Helper()
	for _, want := range subjects {
		if m, err := sub.NextMsg(patience); err != nil {
			s.t.Fatalf("waiting for %s: %v", want, err)
		} else if m.Subject != want {
			s.t.Fatalf("got %s, not %s", m.Subject, want)
		}
	}
}

func TestPlainSubscriberHearsEveryOutputAndNothingElse(t *testing.T) {
	s := newSite(t)
	nc, _ := s.consumer()
	all, two, late, inboxes := sure(nc.SubscribeSync(">")), sure(nc.SubscribeSync(">")), sure(nc.QueueSubscribeSync("late.>", "workers")), sure(nc.SubscribeSync("admin.inbox.>"))
	sure(0, errors.Join(two.AutoUnsubscribe(2), nc.Flush()))

	state := sure(s.admin.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "SLUICE_state"}))
	sure(state.PutString(t.Context(), "key", "secret"))
	sure(state.Get(t.Context(), "key"))
	<-sure(state.WatchAll(t.Context())).Updates()
	s.store(1, "cdc.shop.a", "audit.a", "_sluice.shop.log.commit.audit", "_sluice.shop.log.cursor")
	sure(sure(s.admin.OrderedConsumer(t.Context(), "SLUICE_shop", jetstream.OrderedConsumerConfig{})).Next())
	sure(0, s.admin.Conn().Publish("_sluice.shop.alarm.lag", []byte("{}")))
	s.addStream("new", "late.>")
	s.store(1, "late.a")

	s.requireNext(all, "cdc.shop.a", "audit.a", "_sluice.shop.log.commit.audit", "_sluice.shop.log.cursor", "_sluice.shop.alarm.lag", "late.a")
	s.requireNext(two, "cdc.shop.a", "audit.a")
	s.requireNext(late, "late.a")
	for heard, _, _ := inboxes.Pending(); heard > 0; heard-- {
		if m := sure(inboxes.NextMsg(patience)); len(m.Data) > 0 {
			t.Errorf("overheard %s: %s", m.Subject, m.Data)
		}
	}
}

func TestPushConsumersNeedNoLogin(t *testing.T) {
	s := newSite(t)
	nc, _ := s.consumer(nats.CustomInboxPrefix("my.own"), nats.UseOldRequestStyle(), nats.NoEcho())
	js := sure(nc.JetStream(nats.MaxWait(patience)))
	sure(nc.SubscribeSync(">"))

	// These are more than the server sends before it has an answer to flow control.
	var subjects []string
	for i := range 24 {
		subjects = append(subjects, fmt.Sprint("cdc.shop.", i))
	}
	s.store(512<<10, subjects...)
	s.requireNext(sure(js.SubscribeSync("cdc.shop.>", nats.OrderedConsumer())), subjects...)

	s.store(1, "audit.a")
	worker := sure(js.QueueSubscribeSync("audit.>", "workers", nats.DeliverSubject("deliver")))
	sure(0, sure(worker.NextMsg(patience)).AckSync())
	if info := sure(worker.ConsumerInfo()); info.AckFloor.Consumer != 1 || info.Config.DeliverSubject != "deliver" {
		t.Errorf("after an acknowledgement: %+v", info)
	}

	idle := sure(nc.SubscribeSync("push.idle"))
	sure(js.AddConsumer("SLUICE_shop", &nats.ConsumerConfig{FilterSubject: "audit.none", DeliverSubject: idle.Subject, Heartbeat: 100 * time.Millisecond}))
	if status := sure(idle.NextMsg(patience)).Header.Get("Status"); status != "100" {
		t.Errorf("the heartbeat has the status %q", status)
	}
}

func TestConsumerWithNoFilterGetsTheOutputs(t *testing.T) {
	s := newSite(t)
	s.store(1, "cdc.shop.a", "audit.a")
	nc, js := s.consumer()
	for _, filter := range []string{"", ">", ""} {
		c := sure(js.CreateConsumer(t.Context(), "SLUICE_shop", jetstream.ConsumerConfig{Durable: "all", FilterSubject: filter}))
		if pending := c.CachedInfo().NumPending; pending != 2 {
			t.Errorf("with the filter %q, %d messages are pending", filter, pending)
		}
	}
	bound := sure(sure(nc.JetStream()).PullSubscribe("", "all", nats.Bind("SLUICE_shop", "all")))
	if m := sure(bound.Fetch(1, nats.MaxWait(patience)))[0]; m.Subject != "cdc.shop.a" {
		t.Errorf("the first message is on %s", m.Subject)
	}
}

func TestConsumerGetsMessagesOfOutputs(t *testing.T) {
	s := newSite(t)
	s.store(1000<<10, "cdc.shop.a", "audit.a")
	_, js := s.consumer()
	ctx := t.Context()
	stream := sure(js.Stream(ctx, "SLUICE_shop"))
	for want, m := range map[uint64]*jetstream.RawStreamMsg{2: sure(stream.GetMsg(ctx, 2)), 4: sure(stream.GetLastMsgForSubject(ctx, "audit.>"))} {
		if m.Sequence != want || len(m.Data) != 1000<<10 {
			t.Errorf("for message %d, got %d with %d bytes", want, m.Sequence, len(m.Data))
		}
	}
	if _, err := stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject(">")); err == nil || !strings.Contains(err.Error(), "administrator") {
		t.Errorf("for a dead letter: %v", err)
	}
	if _, err := stream.GetMsg(ctx, 9); !errors.Is(err, jetstream.ErrMsgNotFound) {
		t.Errorf("past the end: %v", err)
	}
}

func TestBusyClientsDoNotHoldUpOthers(t *testing.T) {
	s := newSite(t)
	var busy sync.WaitGroup
	defer busy.Wait()
	// Each sends without pause and reads no answer. They ask for more than JetStream's queue of requests would hold.
	for _, request := range []string{"$JS.API.STREAM.LIST", "$JS.API.STREAM.PURGE.SLUICE_shop", "$JS.ACK.SLUICE_shop.missing.1.1.1.1.1"} {
		conn := sure(net.Dial("tcp", s.config.Listen))
		defer conn.Close()
		sure(fmt.Fprint(conn, "SUB _INBOX.unread 1\r\n"))
		burst := []byte(strings.Repeat("PUB "+request+" _INBOX.unread 0\r\n\r\n", 20_000))
		busy.Go(func() {
			for err := error(nil); err == nil; {
				_, err = conn.Write(burst)
			}
		})
	}
	_, js := s.consumer()
	c := sure(js.CreateConsumer(t.Context(), "SLUICE_shop", jetstream.ConsumerConfig{Durable: "calm", FilterSubject: "cdc.shop.>"}))
	for i := range uint64(100) {
		s.store(1, "cdc.shop.a")
		sure(0, sure(c.Next(jetstream.FetchMaxWait(patience))).DoubleAck(t.Context()))
		if floor := sure(c.Info(t.Context())).AckFloor.Consumer; floor != i+1 {
			t.Fatalf("after %d acknowledgements, the floor is %d", i+1, floor)
		}
	}
}

func TestMalformedInputEndsOnlyItsConnection(t *testing.T) {
	s := newSite(t)
	_, js := s.consumer()
	for input, want := range map[string]string{
		"ping":                                 "PONG",
		"CONNECT {":                            "Unknown Protocol",
		"CONNECT {}\r\nCONNECT {}":             "Unknown Protocol",
		"SUB a":                                "Unknown Protocol",
		"UNSUB":                                "Unknown Protocol",
		"PUB a -1":                             "Unknown Protocol",
		"HPUB a 5 2\r\nab":                     "Unknown Protocol",
		"PUB $JS.API.INFO 1\r\nab\r\n":         "Unknown Protocol",
		"PUB $JS.API.INFO 2000000":             "Maximum Payload",
		"PUB $JS.ACK.a 0\r\n":                  "Permissions Violation",
		"PUB " + strings.Repeat("a", 16<<10-6): "Unknown Protocol",
		"CONNECT {\"verbose\":false}\r\nSUB a 1\r\nPUB $JS.API.STREAM.INFO.SLUICE_shop." + strings.Repeat("a", 5000) + " a 0\r\n": "MSG a 1",
	} {
		conn := sure(net.Dial("tcp", s.config.Listen))
		sure(0, conn.SetDeadline(time.Now().Add(patience)))
		lines := bufio.NewReader(conn)
		sure(lines.ReadString('\n'))
		sure(fmt.Fprint(conn, input, "\r\n"))
		if answer, err := lines.ReadString('\n'); !strings.Contains(answer, want) {
			t.Errorf("%.60q was answered with %q, %v", input, answer, err)
		}
		_ = conn.Close()
	}
	sure(js.AccountInfo(t.Context()))
}
