package broker

import (
	"log/slog"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The test below notices a field that is renamed or retyped. A field can also keep its name and change its meaning.
func TestServerIsTheVersionWhoseInsidesWereRead(t *testing.T) {
	const read = "2.15.3"
	if server.VERSION != read {
		t.Errorf(`nats-server is %s. Check these against its source, and then name it here in place of %s:
  blocks.go: the fields that it reads and sets, and the locks that guard them
  log.go: the wording of the log lines that tell of a failed write or an unreadable block
  ../gate/gate.go: the parameters of createClient`, server.VERSION, read)
	}
}

func TestSweepsFreeBlocksThatWereReadWhileWritten(t *testing.T) {
	const messages, size, fewBlocks = 256, 512 << 10, 48 << 20
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	s, err := server.NewServer(&server.Options{DontListen: true, JetStream: true, JetStreamMaxStore: unlimitedStore, StoreDir: t.TempDir(), NoSigs: true})
	must(err)
	s.SetLogger(&serverLog{log: slog.Default()}, false, false)
	s.Start()
	defer s.WaitForShutdown()
	defer s.Shutdown()
	nc, err := nats.Connect("", nats.InProcessServer(s))
	must(err)
	defer nc.Close()
	js, _ := jetstream.New(nc, jetstream.WithDefaultTimeout(time.Minute))
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "memory", Storage: jetstream.MemoryStorage})
	must(err)
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "file"})
	must(err)
	for i := range messages {
		payload := make([]byte, size)
		payload[0] = byte(i)
		ack, err := js.Publish(t.Context(), "file", payload)
		must(err)
		_, err = stream.GetMsg(t.Context(), ack.Sequence)
		must(err)
	}

	// As a slow disk would, while it syncs the oldest block.
	syncing := mutex(fullBlocks(s)[0])
	syncing.Lock()
	synced := sync.OnceFunc(syncing.Unlock)
	defer synced()

	// The server would free them itself after ten seconds, which must not pass for the sweeps' work.
	held := heldBytes()
	for deadline := time.Now().Add(8 * time.Second); held > fewBlocks; held = heldBytes() {
		if time.Now().After(deadline) {
			t.Fatalf("%d bytes are still held", held)
		}
		sweepBlocks(s)
	}
	synced()
	for i := range messages {
		msg, err := stream.GetMsg(t.Context(), uint64(i+1))
		must(err)
		if len(msg.Data) != size || msg.Data[0] != byte(i) {
			t.Fatalf("message %d is not as it was published", i+1)
		}
	}
}

func heldBytes() uint64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}
