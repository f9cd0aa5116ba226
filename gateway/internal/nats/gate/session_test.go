package gate

import (
	"errors"
	"strings"
	"testing"
)

func TestWhatReachesTheServer(t *testing.T) {
	g := newGate(t)
	const ack = "$JS.ACK.SLUICE_shop.search.1.2.1.1700000000.0"
	for name, c := range map[string]struct {
		sends, passed, answer string
		ends                  error
	}{
		"ping, in any case":     {sends: "ping\n", passed: "PING\n"},
		"subscription":          {sends: "sub\tcdc.>   1\n", passed: "SUB cdc.> 1\n"},
		"private subscription":  {sends: "SUB _sluice.shop.log.dead 1\n", answer: "Permissions Violation for Subscription"},
		"publishing a change":   {sends: "PUB cdc.shop.shop.book 1\nx\nPING\n", passed: "PING\n", answer: "Permissions Violation for Publish"},
		"acknowledgement":       {sends: "PUB " + ack + " 4\n+ACK\n", passed: "PUB " + ack + " 4\n+ACK\n"},
		"headers are dropped":   {sends: "HPUB " + ack + " 12 16\nNATS/1.0\n\n+ACK\n", passed: "PUB " + ack + " 4\n+ACK\n"},
		"ack of a wide reader":  {sends: "PUB $JS.ACK.SLUICE_shop.all.1.2.1.1700000000.0 0\n\n"},
		"pull":                  {sends: "PUB " + pullPrefix + "SLUICE_shop.search _INBOX.a 0\n\n", passed: "PUB " + pullPrefix + "SLUICE_shop.search _INBOX.a 0\n\n"},
		"pull into the stream":  {sends: "PUB " + pullPrefix + "SLUICE_shop.search cdc.shop.a.b 0\n\n"},
		"pull of a wide reader": {sends: "CONNECT {\"headers\":true}\nSUB _INBOX.a 1\nPUB " + pullPrefix + "SLUICE_shop.all _INBOX.a 0\n\n", passed: "CONNECT {\"headers\":true}\nSUB _INBOX.a 1\n", answer: "NATS/1.0 403"},
		"administrator":         {sends: "CONNECT {\"auth_token\":\"admin\"}\nPUB a 0\n\n", passed: "CONNECT {\"auth_token\":\"admin\"}\nPUB a 0\n\n"},
		"wrong token":           {sends: "CONNECT {\"auth_token\":\"guess\"}\nPING\n", ends: errLogin},
		"second login":          {sends: "CONNECT {}\nCONNECT {\"auth_token\":\"admin\"}\n", ends: errMalformed},
		"negative size":         {sends: "PUB a -1\n", ends: errMalformed},
		"payload past its size": {sends: "PUB " + ack + " 1\nxPING\n", ends: errMalformed},
		"huge payload":          {sends: "PUB a 99999999999\n", ends: errLargePayload},
		"endless line":          {sends: "SUB " + strings.Repeat("a", readBuffer), ends: errLongLine},
	} {
		_, client, passed, err := converse(g, c.sends)
		if c.ends != nil {
			c.answer = c.ends.Error()
		}
		answer := client.received.String()
		if !errors.Is(err, c.ends) || passed != crlf(c.passed) || !strings.Contains(answer, c.answer) || c.answer == "" && answer != "" {
			t.Errorf("%s: passed %q, answered %q, ended with %v", name, passed, answer, err)
		}
	}
}

func TestAddressedConsumer(t *testing.T) {
	for subject, want := range map[string]string{
		pullPrefix + "S.c":                       "S.c",
		"$JS.ACK.S.c.1.2.3.4.5":                  "S.c",
		"$JS.ACK.domain.account.S.c.1.2.3.4.5":   "S.c",
		"$JS.ACK.domain.account.S.c.1.2.3.4.5.6": "S.c",
		"$JS.FC.S.c.x":                           "S.c",
		"$JS.FC.domain.account.S.c.x":            "S.c",
		"$JS.ACK.S.c.1.2.3.4":                    "",
		"$JS.ACK.S.c.1.2.3.4.5.6":                "",
		"cdc.S.c.1.2.3.4.5":                      "",
	} {
		if got, ok := addressedConsumer(subject); got != want || ok != (want != "") {
			t.Errorf("%s: got %q, %v", subject, got, ok)
		}
	}
}
