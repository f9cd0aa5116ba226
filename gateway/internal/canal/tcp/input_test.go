package tcp

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/canal/wire"
	. "github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
)

func TestBadConnectionsAreClosedAndHarmNoOther(t *testing.T) {
	f := newFixture(t, byItems)
	good := f.dial().Subscribe("")
	var bad []*Client
	for _, input := range []string{"", "\x00\x00", "\xff\xff\xff\xff", "\x00\x00\x00\x03\xff\xff\xff", "GET / HTTP/1.1\r\n\r\n"} {
		c := f.dial()
		_, err := c.Write([]byte(input))
		Must(t, err)
		bad = append(bad, c)
	}
	stalled := f.dial()
	stalled.ID = "2"
	_, err := stalled.Subscribe("").Write([]byte("\x00\x00\x00\x09\x18"))
	Must(t, err)
	guesser := f.dial()
	for range maxFailedLogins {
		guesser.Request("GET", nil)
		f.refused(guesser, 400, "auth failed")
	}
	for _, c := range append(bad, stalled, guesser) {
		c.AwaitClose()
	}
	f.commit(0, 1, "a")
	f.expect(good, 3, 0, "[ a ]")
}

func TestIdleConnectionsDoNotLockClientsOut(t *testing.T) {
	f := newFixture(t, byItems)
	early := f.dial().Subscribe("")
	for range maxAnonymous + 10 {
		f.dial()
	}
	f.server.mu.Lock()
	anonymous := len(f.server.anonymous)
	f.server.mu.Unlock()
	if anonymous > maxAnonymous {
		t.Errorf("%d anonymous", anonymous)
	}
	f.expect(early, 1, -1, "")
	f.dial().Subscribe("")
}

func TestListeningWidelyNeedsAPasswordOrConsent(t *testing.T) {
	for settings, want := range map[conf.Canal]string{
		{Listen: "127.0.0.1:1"}:                "",
		{Listen: "[::1]:1"}:                    "",
		{Listen: ":1", Password: "p"}:          "",
		{Listen: ":1", AllowAnonymous: true}:   "",
		{Listen: ":1", User: "canal"}:          "allow_anonymous",
		{Listen: ":1", PasswordHash: "secret"}: "40 hex digits",
	} {
		if err := Check(settings); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", settings, err)
		}
	}
}

func TestLoginVectors(t *testing.T) {
	for _, v := range Vectors[struct{ Password, SeedHex, Stored, Token string }](t, "auth") {
		seeds, _ := hex.DecodeString(v.SeedHex)
		l, err := newLogin(conf.Canal{User: "u", PasswordHash: conf.Secret(strings.ToUpper(v.Stored))})
		Must(t, err)
		if !l.accepts("u", v.Token, seeds) || l.accepts("U", v.Token, seeds) || l.accepts("u", v.Token, seeds[1:]) || l.accepts("u", "", seeds) {
			t.Errorf("%+v", v)
		}
	}
}

func FuzzReadPacket(f *testing.F) {
	for _, seed := range []string{"00000013180c2a0f0a076578616d706c65120431303031", "0000000e18072a0a080112060a0218011002", "ffffffff", "00000002" + "0b0b"} {
		frame, _ := hex.DecodeString(seed)
		f.Add(frame)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		reader := bytes.NewReader(input)
		packet, err := readPacket(reader)
		if err != nil {
			return
		}
		frame := input[lengthSize : len(input)-reader.Len()]
		if len(frame) > maxFrame || !bytes.Contains(frame, packet.Body) {
			t.Fatalf("a body of %x from %x", packet.Body, frame)
		}
		_, authErr := wire.ParseAuth(packet.Body)
		request, err := wire.ParseRequest(packet.Body)
		if (authErr == nil) != (err == nil) || timeoutOf(request) < 0 {
			t.Fatalf("%x: %v, %v, %+v", packet.Body, authErr, err, request)
		}
		_ = wire.EachEntry(frame, func(entry wire.Entry) {
			if !bytes.Contains(frame, entry.Framed) || entry.Rows < 0 {
				t.Fatalf("%+v from %x", entry, frame)
			}
		})
	})
}
