package e2e

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/sdk/consumer"
)

// loginBench is a gateway with an embedded server. Its js is the administrator's, and its reader a consumer's.
type loginBench struct {
	*pluginBench
	readerURL string
	reader    jetstream.JetStream
}

// largeNote is enough for the server to ask for flow control.
const largeNote = 5_000_000

func TestEmbeddedNATSKeepsConsumersToTheOutputs(t *testing.T) {
	b := &loginBench{pluginBench: newPluginBench(t)}
	b.db.Exec(t, "ALTER TABLE shop.t ADD filler LONGTEXT")
	b.Write("instances/stamp.wasm", b.stamps[1])
	b.define("shop", "plugins: [{use: stamp.wasm, on_error: dead_letter}]", "outputs: [{commit_records: true}, {prefix: audit}]")
	b.define("other", `tables: {include: 'nothing\..*'}`)
	b.StartReady()
	b.readerURL, b.js, b.reader = "nats://"+b.NATS, b.Admin(), gateway.Connect(t, b.NATS)
	everything, err := b.reader.Conn().SubscribeSync(">")
	requireNoError(t, errors.Join(err, b.reader.Conn().Flush()))
	b.db.Exec(t, "INSERT INTO shop.t VALUES (1, 'first', '')")
	b.db.Exec(t, fmt.Sprintf("INSERT INTO shop.t VALUES (2, 'fail', REPEAT('p', %[1]d)); INSERT INTO shop.t VALUES (3, 'large', REPEAT('x', %[1]d))", largeNote))
	b.requireStamps("shop", "1:1 3:1")
	requirePrints(t, b.Gateway, "dead-letters list -i shop", "a bad row")
	b.requireOnlyPublic(everything)
	b.requireConsumerRights()

	// Local commands need no flag.
	requirePrints(t, b.Gateway, "check", "the cursor, ")
	token := strings.TrimSpace(mustRun(t, b.Gateway, "token", "--nats"))
	requireNoError(t, errorOf(gateway.Connect(t, token+"@"+b.NATS).KeyValue(t.Context(), "SLUICE_state")))

	b.Stop()
	b.Env = []string{"SLUICE_NATS_USER=operator", "SLUICE_NATS_PASSWORD=own-secret", "SLUICE_NATS_CONSUMER_USER=app", "SLUICE_NATS_CONSUMER_PASSWORD=app-secret"}
	b.StartReady()
	b.readerURL = "nats://app:app-secret@" + b.NATS
	b.js, b.reader = gateway.Connect(t, "nats://operator:own-secret@"+b.NATS), gateway.Connect(t, b.readerURL)
	for _, login := range []string{"", "app:own-secret@", "operator:app-secret@", "app@", "app-secret@"} {
		if _, err := nats.Connect("nats://"+login+b.NATS, nats.Timeout(gateway.Patience), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("the login %q gave %v", login, err)
		}
	}
	b.requireConsumerRights()
	if requireNoSecret(t, b.Log()); strings.Contains(b.Log(), token) {
		t.Error("the administrator's token is in the log")
	}
}

func (b *loginBench) requireConsumerRights() {
	b.requireReading()
	b.requireGoClient()
	b.requireNoOwnState()
	b.requireNoWriting()
}

// requireOnlyPublic reads what a subscriber to all subjects has been given.
func (b *loginBench) requireOnlyPublic(everything *nats.Subscription) {
	requireNoError(b.t, b.reader.Conn().Flush())
	roots := map[string]bool{}
	for heard, _, _ := everything.Pending(); heard > 0; heard-- {
		m, err := everything.NextMsg(gateway.Patience)
		requireNoError(b.t, err)
		root, _, _ := strings.Cut(m.Subject, ".")
		roots[root] = true
		if root != "cdc" && root != "audit" && m.Subject != "_sluice.shop.log.commit.cdc.shop" && !strings.HasPrefix(m.Subject, "_sluice.shop.alarm.") {
			b.t.Errorf("a subscriber heard %s: %.100s", m.Subject, m.Data)
		}
	}
	if requireNoError(b.t, everything.Unsubscribe()); len(roots) != 3 {
		b.t.Errorf("a subscriber heard only %v", roots)
	}
}

func (b *loginBench) requireReading() {
	t, ctx := b.t, b.t.Context()
	durable, err := b.reader.CreateOrUpdateConsumer(ctx, "SLUICE_shop", jetstream.ConsumerConfig{
		Durable: "app", FilterSubjects: []string{"cdc.shop.shop.t", "_sluice.shop.log.commit.cdc.shop"},
	})
	requireNoError(t, err)
	for i, want := range []string{"cdc.shop.shop.t", "_sluice.shop.log.commit.cdc.shop"} {
		message, err := durable.Next(jetstream.FetchMaxWait(gateway.Patience))
		requireNoError(t, err)
		if i == 0 {
			requireNoError(t, message.Ack())
		} else {
			requireNoError(t, message.DoubleAck(ctx))
		}
		if message.Subject() != want {
			t.Errorf("got a message on %s, not %s", message.Subject(), want)
		}
	}
	if info, err := durable.Info(ctx); err != nil || info.AckFloor.Consumer != 2 {
		t.Errorf("after two acknowledgements: %+v, %v", info, err)
	}
	requireNoError(t, b.reader.DeleteConsumer(ctx, "SLUICE_shop", "app"))

	gateway.Consume(t, b.reader, "shop", "audit.shop.t", func(m gateway.Message) bool { return len(m.Data) < largeNote })
	printed := mustRun(t, b.Gateway, "tail", "cdc.shop.shop.t", "--nats", b.readerURL, "--from-start", "--json", "--count", "2")
	if !strings.Contains(printed, `"first"`) || len(printed) < largeNote {
		t.Errorf("sluice tail printed %.500s", printed)
	}
}

func (b *loginBench) requireGoClient() {
	ctx, cancel := context.WithTimeout(b.t.Context(), gateway.Patience)
	defer cancel()
	var notes []string
	// Each row is read by a process of its own, which goes on from the acknowledgement of the one before.
	for range 2 {
		c, err := consumer.Open(ctx, b.reader.Conn(), consumer.Config{Instance: "shop", Name: "client", Subject: "cdc.shop.shop.t", BatchSize: 1})
		requireNoError(b.t, err)
		batch, err := c.Get(ctx)
		requireNoError(b.t, err)
		var row struct{ Note, Filler string }
		requireNoError(b.t, errors.Join(batch.Changes[0].After.Scan(&row), batch.Ack(ctx), c.Close()))
		notes = append(notes, fmt.Sprint(row.Note, " ", len(row.Filler)))
	}
	requireNoError(b.t, b.reader.DeleteConsumer(ctx, "SLUICE_shop", "client"))
	if got := strings.Join(notes, ", "); got != fmt.Sprint("first 0, large ", largeNote) {
		b.t.Errorf("the client got %s", got)
	}
}

// requireRefusal requires the gate's own answer, so that a misspelt request cannot pass for a refused one.
func (b *loginBench) requireRefusal(subject, body string) {
	b.t.Helper()
	reply, err := b.reader.Conn().Request("$JS.API."+subject, []byte(body), gateway.Patience)
	requireNoError(b.t, err)
	var answer struct{ Error *jetstream.APIError }
	if reply.Header.Get("Status") != "403" && (json.Unmarshal(reply.Data, &answer) != nil || answer.Error == nil || answer.Error.Code != http.StatusForbidden) {
		b.t.Errorf("%s %s was answered with %v %.300s", subject, body, reply.Header, reply.Data)
	}
}

func (b *loginBench) requireNoOwnState() {
	t, ctx := b.t, b.t.Context()
	for _, config := range []string{
		`"filter_subject":"*.shop.>"`, `"filter_subject":"_sluice.shop.log.dead"`, `"filter_subject":"_sluice.*.log.*"`,
		`"filter_subjects":["cdc.shop.>","_sluice.>"]`, `"filter_subjects":["cdc.shop.>",""]`, `"filter_subject":"cdc.shop.>","filter_subjects":[">"]`,
		`"filter_subject":"cdc.shop.>","FILTER_SUBJECT":"_sluice.>"`, `"filter_subject":"cdc.shop.>","direct":true`,
		`"filter_subject":"cdc.shop.>","name":"two\r\nlines"`, `"filter_subject":"cdc.shop.>","name":"` + strings.Repeat("long", 2000) + `"`,
		`"filter_subject":"cdc.shop.>","deliver_subject":"cdc.other.a.b"`, `"filter_subject":"cdc.shop.>","deliver_subject":"_sluice.shop.control.move"`,
	} {
		for _, subject := range []string{"CREATE.SLUICE_shop", "CREATE.SLUICE_shop.c", "DURABLE.CREATE.SLUICE_shop.c"} {
			b.requireRefusal("CONSUMER."+subject, `{"stream_name":"SLUICE_shop","config":{`+config+`}}`)
		}
	}
	const payloads, payloadSubjects = "OBJ_SLUICE_shop_rows", "$O.SLUICE_shop_rows."
	for stream, filter := range map[string]string{
		"KV_SLUICE_state": "$KV.SLUICE_state.>", "OBJ_SLUICE_objects": "$O.SLUICE_objects.>",
		"OBJ_SLUICE_shop_dead": "$O.SLUICE_shop_dead.M.MQ==", payloads: payloadSubjects + "M.>", "SLUICE_shop": "_sluice.shop.log.dead",
	} {
		b.requireRefusal("CONSUMER.CREATE."+stream+".c", `{"stream_name":"`+stream+`","config":{"filter_subject":"`+filter+`"}}`)
		b.requireRefusal("DIRECT.GET."+stream+"."+filter, "")
		for _, get := range []string{"DIRECT.GET.", "STREAM.MSG.GET."} {
			b.requireRefusal(get+stream, `{"seq":1}`)
			b.requireRefusal(get+stream, `{"last_by_subj":"`+filter+`"}`)
		}
		for _, change := range []string{"PURGE", "DELETE", "UPDATE", "CREATE", "SNAPSHOT", "RESTORE", "MSG.DELETE"} {
			b.requireRefusal("STREAM."+change+"."+stream, "")
		}
	}

	// The oversized dead letter lies among the outputs' payloads.
	subjects := func(js jetstream.JetStream) map[string]uint64 {
		stream, err := js.Stream(ctx, payloads)
		requireNoError(t, err)
		info, err := stream.Info(ctx, jetstream.WithSubjectFilter(payloadSubjects+"C.>"))
		requireNoError(t, err)
		return info.State.Subjects
	}
	readable := 0
	for chunks := range subjects(b.js) {
		if _, err := b.reader.CreateConsumer(ctx, payloads, jetstream.ConsumerConfig{FilterSubject: chunks}); err == nil {
			readable++
		}
	}
	if listed, stored := subjects(b.reader), subjects(b.js); len(listed) > 0 || len(stored) != 3 || readable != 2 {
		t.Errorf("of the payloads %v, a consumer lists %v and can read %d", stored, listed, readable)
	}
	b.requireRefusal("CONSUMER.LIST."+payloads, "")
	changes, err := b.js.Stream(ctx, "SLUICE_shop")
	requireNoError(t, err)
	letter, err := changes.GetLastMsgForSubject(ctx, "_sluice.shop.log.dead")
	requireNoError(t, err)
	b.requireRefusal("STREAM.MSG.GET.SLUICE_shop", fmt.Sprintf(`{"seq":%d}`, letter.Sequence))
	b.requireRefusal("DIRECT.GET."+payloads+"."+payloadSubjects+"M."+base64.URLEncoding.EncodeToString([]byte(letter.Header.Get("Sluice-Object"))), "")

	for name, filter := range map[string]string{"wide": ">", "canal_1001": "cdc.shop.>", "sluice_reader_A": "cdc.shop.>", "kafka_cdc_shop_39006fe8": "cdc.shop.>"} {
		b.requireConsumerOutOfReach(name, filter)
	}
}

func (b *loginBench) requireConsumerOutOfReach(name, filter string) {
	t, ctx := b.t, b.t.Context()
	own, err := b.js.CreateConsumer(ctx, "SLUICE_shop", jetstream.ConsumerConfig{Durable: name, FilterSubject: filter})
	requireNoError(t, err)
	first, err := own.Next(jetstream.FetchMaxWait(gateway.Patience))
	requireNoError(t, err)
	requireNoError(t, b.reader.Conn().PublishRequest(first.Reply(), nats.NewInbox(), []byte("+NXT")))
	for _, verb := range []string{"MSG.NEXT", "DELETE", "RESET", "PAUSE", "CREATE"} {
		b.requireRefusal("CONSUMER."+verb+".SLUICE_shop."+name, `{"stream_name":"SLUICE_shop","config":{"filter_subject":"cdc.shop.>"}}`)
	}
	if info, err := own.Info(ctx); err != nil || info.Delivered.Consumer != 1 || info.NumAckPending != 1 {
		t.Errorf("consumer %s was moved: %+v, %v", name, info, err)
	}
	requireNoError(t, b.js.DeleteConsumer(ctx, "SLUICE_shop", name))
}

func (b *loginBench) requireNoWriting() {
	t, ctx := b.t, b.t.Context()
	violations := make(chan error, 100)
	nc, err := nats.Connect(b.readerURL, nats.Timeout(gateway.Patience), nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { violations <- err }))
	requireNoError(t, err)
	defer nc.Close()
	requireViolation := func(subject string, err error) {
		t.Helper()
		requireNoError(t, err)
		b.Await("the refusal of "+subject, func() bool { return len(violations) > 0 })
		if err := <-violations; !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), subject) {
			t.Errorf("%s: %v", subject, err)
		}
	}
	durable, err := b.reader.CreateConsumer(ctx, "SLUICE_shop", jetstream.ConsumerConfig{Durable: "app", FilterSubject: "cdc.shop.>"})
	requireNoError(t, err)
	message, err := durable.Next(jetstream.FetchMaxWait(gateway.Patience))
	requireNoError(t, err)

	targets := []string{"cdc.other.planted", "_sluice.other.log.planted", "_sluice.other.control.planted", "$KV.SLUICE_state.planted"}
	planted := make(chan *nats.Msg, 100)
	for _, target := range targets {
		_, err := b.js.Conn().ChanSubscribe(target, planted)
		requireNoError(t, errors.Join(err, b.js.Conn().Flush()))
		requireViolation(target, nc.Publish(target, []byte("x")))
		for _, request := range []string{"$JS.API.INFO", "$JS.API.CONSUMER.MSG.NEXT.SLUICE_shop.app", message.Reply()} {
			requireNoError(t, nc.PublishRequest(request, target, nil))
		}
	}
	for _, subject := range []string{"_sluice.shop.log.dead", "_sluice.*.control.>", "$KV.>", "$JS.>"} {
		_, err := nc.SubscribeSync(subject)
		requireViolation(subject, err)
	}

	// The operator's requests and their answers are not heard among the consumers' inboxes.
	overheard, err := nc.SubscribeSync("_INBOX.>")
	requireNoError(t, errors.Join(err, nc.Flush()))
	const private = "_sluice.shop.log.checkpoint"
	_, err = b.js.Conn().Request("$JS.API.STREAM.MSG.GET.SLUICE_shop", []byte(`{"last_by_subj":"`+private+`"}`), gateway.Patience)
	requireNoError(t, err)
	b.requireStamps("shop", "1:1 3:1")
	patient, cancel := context.WithTimeout(ctx, gateway.Patience)
	defer cancel()
	requireNoError(t, errors.Join(nc.FlushWithContext(patient), b.js.Conn().FlushWithContext(patient)))
	for heard, _, _ := overheard.Pending(); heard > 0; heard-- {
		if m, err := overheard.NextMsg(gateway.Patience); err != nil || strings.Contains(string(m.Data), private) {
			t.Errorf("a consumer overheard %+v, %v", m, err)
		}
	}
	if len(planted) > 0 {
		t.Errorf("a consumer reached %s", (<-planted).Subject)
	}
	requireNoError(t, b.reader.DeleteConsumer(ctx, "SLUICE_shop", "app"))
}
