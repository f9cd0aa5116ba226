package reader

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

// outage is a NATS server whose stream can lose its end, while consumers and bookmarks keep their places.
type outage struct {
	*testing.T
	options server.Options
	server  *server.Server
	js      jetstream.JetStream
	source  Source
	synced  string
}

func (o *outage) check(err error) {
	o.Helper()
	if err != nil {
		o.Fatal(err)
	}
}

// newOutage stores the messages 1 and 2 for good, and then 3 to 6.
func newOutage(t *testing.T) *outage {
	t.Parallel()
	address, err := net.ResolveTCPAddr("tcp", gateway.FreeAddress(t))
	o := &outage{T: t, options: server.Options{Host: "127.0.0.1", Port: address.Port, JetStream: true, JetStreamMaxStore: 1 << 40, StoreDir: t.TempDir(), NoSigs: true}, synced: t.TempDir()}
	o.check(err)
	o.restart(func() {})
	o.js = gateway.Connect(t, address.String())
	o.source = Output(o.js, "shop", "cdc.shop")
	_, err = o.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: o.source.stream(), Subjects: []string{"cdc.shop.>", stream.FenceSubject("shop")}})
	o.check(err)
	o.publish("old", 2)
	o.restart(func() { o.check(os.CopyFS(o.synced, os.DirFS(o.messages()))) })
	o.publish("lost", 4)
	return o
}

func (o *outage) messages() string {
	return filepath.Join(o.options.StoreDir, "jetstream", "$G", "streams", o.source.stream(), "msgs")
}

func (o *outage) restart(meanwhile func()) {
	if o.server != nil {
		o.server.Shutdown()
		o.server.WaitForShutdown()
		gateway.Eventually(o, "the connection to end", func() bool { return !o.js.Conn().IsConnected() })
	}
	meanwhile()
	s, err := server.NewServer(o.options.Clone())
	o.check(err)
	o.server = s
	s.Start()
	o.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	gateway.Eventually(o, "the connection", func() bool { return o.js == nil || o.js.Conn().IsConnected() })
}

// cutPower loses 3 to 6. A new writer then stores its fence as 3, and so many messages.
func (o *outage) cutPower(count int) {
	o.restart(func() { o.check(errors.Join(os.RemoveAll(o.messages()), os.CopyFS(o.messages(), os.DirFS(o.synced)))) })
	_, err := o.js.Publish(o.Context(), stream.FenceSubject("shop"), nil)
	o.check(err)
	o.publish("new", count)
}

func (o *outage) publish(text string, count int) {
	for n := range count {
		_, err := o.js.Publish(o.Context(), "cdc.shop.t", fmt.Append(nil, text, n))
		o.check(err)
	}
}

func (o *outage) read(from Position, count int) (*Feed, Message) {
	feed, err := o.source.Read(o.Context(), from)
	o.check(err)
	o.Cleanup(feed.Stop)
	var message Message
	for range count {
		message, err = feed.Next()
		o.check(err)
	}
	return feed, message
}

func TestStoredPositionGoesBackWhenItsSequenceIsUsedAgain(t *testing.T) {
	for _, held := range []bool{false, true} {
		for _, count := range []int{1, 10} {
			t.Run(fmt.Sprint("held ", held, ", then ", count), func(t *testing.T) {
				o := newOutage(t)
				bookmark, err := o.source.OpenBookmark(t.Context(), "reader")
				o.check(err)
				if held {
					o.check(bookmark.Hold(t.Context(), ""))
				}
				feed, last := o.read(Oldest(), 6)
				feed.Stop()
				bookmark.Move(last.After())
				o.check(bookmark.save(t.Context()))

				o.cutPower(count)
				bookmark, err = o.source.OpenBookmark(t.Context(), "reader")
				o.check(err)
				position, _, _ := bookmark.State()
				if position.Sequence > 4 {
					t.Fatalf("the reader is at %+v", position)
				}
				if _, next := o.read(position, 1); string(next.Data) != "new0" {
					t.Errorf("the reader goes on with %q", next.Data)
				}
			})
		}
	}
}

func TestRunningFeedStopsWhenItsSequenceIsUsedAgain(t *testing.T) {
	for _, count := range []int{1, 10} {
		t.Run(fmt.Sprint("then ", count), func(t *testing.T) {
			o := newOutage(t)
			feed, _ := o.read(Oldest(), 6)
			o.cutPower(count)
			if next, open := <-feed.Messages; open || !errors.Is(feed.Err, ErrRolledBack) {
				t.Errorf("the feed goes on with %q, or ends with %v", next.Data, feed.Err)
			}
		})
	}
}

func TestRunningFeedOutlastsARestart(t *testing.T) {
	o := newOutage(t)
	feed, _ := o.read(Oldest(), 6)
	o.restart(func() {})
	o.publish("new", 1)
	if next := <-feed.Messages; string(next.Data) != "new0" {
		t.Errorf("the feed goes on with %q, or ends with %v", next.Data, feed.Err)
	}
}
