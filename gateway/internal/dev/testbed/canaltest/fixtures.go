package canaltest

import (
	"encoding/json"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/nats/broker"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

// Golden returns a file of a real Canal's output, which is kept outside the repository. Without it, the test is skipped.
func Golden(tb testing.TB, name string) string {
	tb.Helper()
	dir := os.Getenv("SLUICE_CANAL_GOLDEN")
	if dir == "" {
		dir = filepath.Join(moduleRoot(tb), "../shared/canal-golden")
		if _, err := os.Stat(dir); err != nil {
			tb.Skipf("a real Canal's output is not in %s; SLUICE_CANAL_GOLDEN names another folder", dir)
		}
	}
	text, err := os.ReadFile(filepath.Join(dir, name))
	Must(tb, err)
	return string(text)
}

func moduleRoot(tb testing.TB) string {
	file, err := exec.CommandContext(tb.Context(), "go", "env", "GOMOD").Output()
	Must(tb, err)
	return filepath.Dir(strings.TrimSpace(string(file)))
}

// Lines decodes a file with one JSON value on each line.
func Lines[T any](tb testing.TB, text string) []T {
	tb.Helper()
	var values []T
	for line := range strings.Lines(text) {
		var value T
		Must(tb, json.Unmarshal([]byte(line), &value))
		values = append(values, value)
	}
	return values
}

// Vectors returns the golden test vectors of one kind.
func Vectors[T any](tb testing.TB, kind string) []T {
	tb.Helper()
	var chosen strings.Builder
	for line := range strings.Lines(Golden(tb, "vectors.jsonl")) {
		if strings.HasPrefix(line, `{"kind":"`+kind+`"`) {
			chosen.WriteString(line)
		}
	}
	if chosen.Len() == 0 {
		tb.Fatalf("there are no %s vectors", kind)
	}
	return Lines[T](tb, chosen.String())
}

// Log writes to the test's output.
func Log(tb testing.TB) *slog.Logger { return slog.New(slog.NewTextHandler(tb.Output(), nil)) }

// JetStream starts a NATS server with an empty stream for an instance, on the subjects cdc.<instance>.>.
func JetStream(tb testing.TB, instance string) jetstream.JetStream {
	tb.Helper()
	server, err := broker.Embed("127.0.0.1:0", tb.TempDir(), slog.New(slog.DiscardHandler))
	Must(tb, err)
	tb.Cleanup(server.Close)
	conn, err := nats.Connect(server.Address())
	Must(tb, err)
	tb.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(Patience))
	Must(tb, err)
	_, err = js.CreateStream(tb.Context(), jetstream.StreamConfig{Name: stream.Name(instance), Subjects: []string{"cdc." + instance + ".>"}})
	Must(tb, err)
	return js
}

// Eventually waits until holds returns true.
func Eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting until %s", what)
		}
	}
}

// AwaitFloor waits until a durable consumer stands just after the given message.
func AwaitFloor(tb testing.TB, js jetstream.JetStream, instance, consumer string, sequence uint64) {
	tb.Helper()
	Eventually(tb, consumer+" has moved", func() bool {
		found, err := js.Consumer(tb.Context(), stream.Name(instance), consumer)
		return err == nil && found.CachedInfo().AckFloor.Stream == sequence
	})
}
