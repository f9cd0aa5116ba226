package tcp

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/conf"
	. "github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
)

// The Java client's recorded frames get Canal's recorded answers, byte for byte. Only the login depends on the seeds.
func TestRecordedConversation(t *testing.T) {
	recording := Golden(t, "conversation.hex")
	f := newFixture(t, conf.CanalOutput{})
	var lines [][]string
	for line := range strings.Lines(recording) {
		words := strings.Fields(line)
		if frame, _ := hex.DecodeString(words[2]); words[1] == "MESSAGES" && len(frame) > 100 {
			f.store(format.Message{Subject: "cdc.example.golden.t_cpk", Data: frame[lengthSize:]})
		}
		lines = append(lines, words)
	}
	c := f.dial()
	for _, words := range lines[1:] {
		frame, err := hex.DecodeString(words[2])
		Must(t, err)
		if words[0] == "C" {
			_, err := c.Write(regexp.MustCompile(`[0-9a-f]{40}`).ReplaceAll(frame, c.Token("canal")))
			Must(t, err)
		} else if got := c.Frame(); !bytes.Equal(got, frame[lengthSize:]) {
			t.Fatalf("%s:\n got %x\nwant %x", words[1], got, frame[lengthSize:])
		}
	}
}

var (
	numbered   = regexp.MustCompile(`^(get|ack|rollback) (-?\d+)`)
	errorCode  = regexp.MustCompile(`error_code=(\d*)`)
	knownWords = regexp.MustCompile(`auth failed for user:canal|should subscribe first|destination or clientId is null|` +
		`batchId:\d+ is not (exist|the firstly:\d+)|batchId should assign value|packet type: \w+ is NOT supported`)
)

// A request that must get no reply is checked by the next, which would read that reply as its own.
func TestProtocolCases(t *testing.T) {
	cases := Golden(t, "protocol-cases.txt")
	f := newFixture(t, byItems)
	for number := range 3 {
		f.commit(number, 1, "t")
	}
	var c *Client
	for line := range strings.Lines(cases) {
		request, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		if t.Log(request); request == "-- new connection" {
			c = f.dial()
			continue
		}
		sendCase(t, c, request)
		switch {
		case strings.HasPrefix(want, "ACK"):
			code, _ := strconv.Atoi(errorCode.FindStringSubmatch(want)[1])
			if f.refused(c, code, knownWords.FindString(want)); strings.HasSuffix(want, "(closed)") {
				c.AwaitClose()
			}
		case strings.HasPrefix(want, "MESSAGES"):
			id, entries := Batch(t, c.Frame())
			var got []string
			for _, entry := range entries {
				got = append(got, strings.TrimPrefix(fmt.Sprint(entry["entryType"], "@", At(entry, "header", "logfileOffset")), "TRANSACTION"))
			}
			if text := fmt.Sprintf("MESSAGES batch_id=%d entries=%s", id, got); text != want {
				t.Fatalf("got %s, want %s", text, want)
			}
		}
	}
	f.awaitOwner(c)
	f.dial().Subscribe("")
	c.AwaitClose() // the last get was still waiting
}

func sendCase(t *testing.T, c *Client, request string) {
	login := Object{"username": "canal", "password": c.Token("canal")}
	if parts := numbered.FindStringSubmatch(request); parts != nil && parts[1] == "get" {
		c.Request("GET", Object{"fetch_size": parts[2], "auto_ack": strings.Contains(request, "auto_ack")})
		return
	} else if parts != nil {
		c.Request("CLIENT"+strings.ToUpper(parts[1]), Object{"batch_id": parts[2]})
		return
	}
	switch request {
	case "auth, wrong password":
		c.Send("CLIENTAUTHENTICATION", Object{"username": "canal", "password": c.Token("wrong")})
	case "auth, empty password field":
		c.Send("CLIENTAUTHENTICATION", Object{"username": "canal"})
	case "auth", "auth, right password":
		c.Send("CLIENTAUTHENTICATION", login)
	case "auth with destination and client id":
		c.Request("CLIENTAUTHENTICATION", login)
	case "auth, net_read_timeout=500, then silent for 1.5 s":
		login["net_read_timeout"] = 500
		c.Send("CLIENTAUTHENTICATION", login)
	case "get before subscribe", "get after unsubscribe":
		c.Request("GET", Object{"fetch_size": 2})
	case "subscribe":
		c.Request("SUBSCRIPTION", nil)
	case "subscribe without client id":
		c.Request("SUBSCRIPTION", Object{"client_id": nil})
	case `subscribe, client id "abc"`:
		c.Request("SUBSCRIPTION", Object{"client_id": "abc"})
	case "subscribe, unknown destination":
		c.Request("SUBSCRIPTION", Object{"destination": "nowhere"})
	case "unsubscribe":
		c.Request("UNSUBSCRIPTION", nil)
	case "heartbeat packet":
		c.Send("HEARTBEAT", Object{})
	default:
		t.Fatalf("no way to send %q", request)
	}
}
