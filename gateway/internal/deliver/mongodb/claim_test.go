package mongodb

import (
	"bytes"
	"context"
	"errors"
	"net"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	. "github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
)

// slowConn calls hold before it sends a message with the word.
type slowConn struct {
	net.Conn
	word string
	hold func()
}

func (c slowConn) Write(data []byte) (int, error) {
	if bytes.Contains(data, []byte(c.word)) {
		c.hold()
	}
	return c.Conn.Write(data)
}

// writeLate begins a write, and returns when it is about to send the word. Calling finish lets it go on.
func writeLate(t *testing.T, s *server, word string, c sink.Change) (finish func() error) {
	held, release, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	o := optionsOf(t, s.URL())
	o.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return slowConn{conn, word, func() {
			select {
			case held <- struct{}{}:
				<-release
			case <-release:
			}
		}}, err
	}
	former := lead(t, o, 1, c.Table)
	go func() {
		_, err := former.Write(t.Context(), 2, []sink.Change{c})
		done <- err
	}()
	<-held
	return func() error {
		close(release)
		return <-done
	}
}

func TestALateWriteChangesNothing(t *testing.T) {
	table := newTable("book", 1, "id int", "note text")
	for name, late := range map[string]struct {
		word   string
		change sink.Change
	}{
		"replace":    {"updates", put(table, "1", "old")},
		"bring back": {"updates", put(table, "2", "old")},
		"delete":     {"deletes", sink.Change{Table: table, ID: "1"}},
		"commit":     {"commitTransaction", put(table, "1", "old")},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, s *server) {
				if name == "commit" && s == servers["standalone"] {
					t.Skip("a standalone server has no transactions")
				}
				finish := writeLate(t, s, late.word, late.change)
				target, row := lead(t, optionsOf(t, s.URL()), 3), put(table, "1", "new")
				store(t, target, row, sink.Change{Table: table, ID: "2"})
				err := finish()
				if t.Log(err); err == nil {
					t.Error("the late write succeeded")
				}
				expectRows(t, target, table, row)
			})
		})
	}
}

func TestAClaimEndsARunningWrite(t *testing.T) {
	onBoth(t, func(t *testing.T, s *server) {
		table, admin := newTable("book", 1, "id int"), s.root.Database("admin")
		former, done := lead(t, optionsOf(t, s.URL()), 1, table), make(chan error, 1)
		hang := func(mode string) {
			data := bson.M{"nss": "shop.book", "shouldCheckForInterrupt": true}
			command := bson.D{{Key: "configureFailPoint", Value: "hangDuringBatchUpdate"}, {Key: "mode", Value: mode}, {Key: "data", Value: data}}
			Must(t, admin.RunCommand(context.Background(), command).Err())
		}
		hang("alwaysOn")
		defer hang("off")
		go func() {
			_, err := former.Write(t.Context(), 2, []sink.Change{put(table, "1")})
			done <- err
		}()
		Eventually(t, "the write hangs", func() bool {
			found, err := admin.RunCommand(t.Context(), bson.D{{Key: "currentOp", Value: 1}, {Key: "failpointMsg", Value: "hangDuringBatchUpdate"}}).Raw()
			Must(t, err)
			return !found.Lookup("inprog", "0").IsZero()
		})
		target := lead(t, optionsOf(t, s.URL()), 3)
		if hang("off"); <-done == nil {
			t.Error("the write went on")
		}
		expectRows(t, target, table)
	})
}

func TestOnlyTheLatestClaimCounts(t *testing.T) {
	onBoth(t, func(t *testing.T, s *server) {
		ctx, table, o := t.Context(), newTable("book", 1, "id int"), optionsOf(t, s.URL())
		former, marker := lead(t, o, 1, table), sink.Marker{Version: 2, Position: "$here"}
		Must(t, former.Commit(ctx, marker))
		target := lead(t, o, 3)
		_, err := former.Write(ctx, 4, []sink.Change{put(table, "1")})
		for what, err := range map[string]error{
			"write": err, "commit": former.Commit(ctx, sink.Marker{Version: 4}), "drop": former.Drop(ctx, table), "claim": former.Claim(ctx, 2),
		} {
			if !errors.Is(err, errLost) {
				t.Errorf("the former leader's %s gave %v", what, err)
			}
		}
		if got, err := target.Marker(ctx); err != nil || got != marker {
			t.Errorf("the marker is %v: %v", got, err)
		}
		Must(t, target.Commit(ctx, sink.Marker{Version: 5}))

		_, err = s.root.Database("sluice").Collection("_sluice").UpdateOne(ctx, bson.M{}, bson.M{"$set": bson.M{"version": 2}})
		Must(t, err)
		if err := target.Commit(ctx, sink.Marker{Version: 6}); !errors.Is(err, errLost) {
			t.Errorf("a commit over a restored marker gave %v", err)
		}
		Must(t, s.Wipe(ctx))
		if got, err := target.Marker(ctx); err != nil || got != (sink.Marker{}) {
			t.Errorf("an empty server has the marker %v: %v", got, err)
		}
	})
}

func TestAWriteOutlastsACrash(t *testing.T) {
	onBoth(t, func(t *testing.T, s *server) {
		table := newTable("book", 1, "id int")
		store(t, lead(t, optionsOf(t, s.URL()), 1, table), put(table, "1"))
		s.Kill()
		Must(t, s.Restart())
		expectRows(t, lead(t, optionsOf(t, s.URL()), 200), table, put(table, "1"))
		Eventually(t, "the tests' client is back", func() bool { return s.root.Ping(t.Context(), nil) == nil })
	})
}
