package gateway

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// Connect connects to NATS as a consumer would, until the test ends.
func Connect(tb testing.TB, address string) jetstream.JetStream {
	tb.Helper()
	var nc *nats.Conn
	Eventually(tb, "NATS", func() bool {
		var err error
		nc, err = nats.Connect(address, nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond))
		return err == nil
	})
	tb.Cleanup(nc.Close)
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(Patience))
	if err != nil {
		tb.Fatal(err)
	}
	return js
}

// Message is a stored message. The payload of an oversized one has been fetched.
type Message struct {
	Sequence uint64
	Subject  string
	Header   nats.Header
	Data     []byte
}

// Consume visits an instance's messages on the subjects that match filter, from the oldest, until visit returns false.
func Consume(tb testing.TB, js jetstream.JetStream, instance, filter string, visit func(Message) bool) {
	tb.Helper()
	check := func(err error) {
		tb.Helper()
		if err != nil {
			tb.Fatalf("consume %s: %v", filter, err)
		}
	}
	ctx := context.Background()
	consumer, err := js.OrderedConsumer(ctx, "SLUICE_"+instance, jetstream.OrderedConsumerConfig{FilterSubjects: []string{filter}})
	check(err)
	messages, err := consumer.Messages()
	check(err)
	defer messages.Stop()
	for more := true; more; {
		msg, err := messages.Next(jetstream.NextMaxWait(Patience))
		check(err)
		meta, err := msg.Metadata()
		check(err)
		m := Message{meta.Sequence.Stream, msg.Subject(), msg.Headers(), msg.Data()}
		if name := m.Header.Get("Sluice-Object"); name != "" {
			objects, err := js.ObjectStore(ctx, "SLUICE_"+instance+"_rows")
			check(err)
			m.Data, err = objects.GetBytes(ctx, name)
			check(err)
		}
		more = visit(m)
	}
}

var markers atomic.Int64

// ConsumeAll visits the messages under prefix for all that the source has committed so far. To tell
// the end, it creates and drops a database named sluice_marker_N, which the instance must capture.
func ConsumeAll(tb testing.TB, js jetstream.JetStream, source *mysqld.Server, instance, prefix string, visit func(Message)) {
	tb.Helper()
	const stem = "sluice_marker_"
	marker := fmt.Sprint(stem, markers.Add(1))
	source.Exec(tb, "CREATE DATABASE "+marker+"; DROP DATABASE "+marker)
	Consume(tb, js, instance, prefix+".>", func(m Message) bool {
		if !strings.HasPrefix(m.Subject, prefix+"."+stem) {
			visit(m)
		}
		return !strings.HasPrefix(m.Subject, prefix+"."+marker+".")
	})
}

// Admin connects to the gateway's embedded NATS as its operator would, who may also change streams and read Sluice's own state.
func (g *Gateway) Admin() jetstream.JetStream {
	g.tb.Helper()
	var token []byte
	g.Await("the administrator's token", func() bool {
		token, _ = os.ReadFile(filepath.Join(g.Dir, "data", "nats-token"))
		return len(token) > 0 || g.Program != "" // the first release makes none
	})
	return Connect(g.tb, strings.TrimPrefix(strings.TrimSpace(string(token))+"@"+g.NATS, "@"))
}
