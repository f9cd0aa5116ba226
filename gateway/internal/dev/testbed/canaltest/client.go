package canaltest

import (
	"crypto/sha1"
	"crypto/subtle"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"maps"
	"net"
	"os"
	"testing"
	"time"
)

// Patience is how long a test waits for what must happen.
const Patience = time.Minute

var bodyNames = map[string]string{"CLIENTAUTHENTICATION": "ClientAuth", "SUBSCRIPTION": "Sub", "UNSUBSCRIPTION": "Unsub",
	"GET": "Get", "CLIENTACK": "ClientAck", "CLIENTROLLBACK": "ClientRollback", "HEARTBEAT": "Ack"}

// Client speaks Canal's protocol, and fails the test when the connection does.
type Client struct {
	net.Conn
	// Destination and ID go in each request that Request sends.
	Destination, ID string
	Seeds           []byte
	tb              testing.TB
}

// Dial connects and reads the handshake.
func Dial(tb testing.TB, address, destination string) *Client {
	tb.Helper()
	conn, err := (&net.Dialer{}).DialContext(tb.Context(), "tcp", address)
	Must(tb, err)
	tb.Cleanup(func() { _ = conn.Close() })
	c := &Client{Conn: conn, Destination: destination, ID: "1001", tb: tb}
	body, _ := Decode(tb, "Packet", c.Frame())["body"].([]byte)
	c.Seeds, _ = Decode(tb, "Handshake", body)["seeds"].([]byte)
	return c
}

// Frame reads one frame, without its length.
func (c *Client) Frame() []byte {
	c.tb.Helper()
	Must(c.tb, c.SetReadDeadline(time.Now().Add(Patience)))
	var length uint32
	Must(c.tb, binary.Read(c, binary.BigEndian, &length))
	frame := make([]byte, length)
	_, err := io.ReadFull(c, frame)
	Must(c.tb, err)
	return frame
}

// AwaitClose waits for the server to close the connection without sending more.
func (c *Client) AwaitClose() {
	c.tb.Helper()
	Must(c.tb, c.SetReadDeadline(time.Now().Add(Patience)))
	if n, err := c.Read(make([]byte, 1)); n > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		c.tb.Fatalf("the connection is still open: read %d bytes, %v", n, err)
	}
}

// Send sends a packet with exactly these fields.
func (c *Client) Send(kind string, fields Object) {
	c.tb.Helper()
	packet := Encode(c.tb, "Packet", Object{"type": kind, "body": Encode(c.tb, bodyNames[kind], fields)})
	_, err := c.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(packet))), packet...))
	Must(c.tb, err)
}

// Request sends a packet with the client's destination and id, and these fields.
func (c *Client) Request(kind string, fields Object) {
	c.tb.Helper()
	all := Object{"destination": c.Destination, "client_id": c.ID}
	maps.Copy(all, fields)
	c.Send(kind, all)
}

// Outcome reads an ACK packet.
func (c *Client) Outcome() (code int, message string) {
	c.tb.Helper()
	packet := Decode(c.tb, "Packet", c.Frame())
	if packet["type"] != "ACK" {
		c.tb.Fatalf("expected ACK, got %v", packet["type"])
	}
	body, _ := packet["body"].([]byte)
	ack := Decode(c.tb, "Ack", body)
	number, _ := ack["error_code"].(float64)
	message, _ = ack["error_message"].(string)
	return int(number), message
}

// Succeeds reads an ACK packet that must report success.
func (c *Client) Succeeds() {
	c.tb.Helper()
	if code, message := c.Outcome(); code != 0 {
		c.tb.Fatalf("error %d: %s", code, message)
	}
}

// Token returns the password field of a login.
func (c *Client) Token(password string) []byte {
	once := sha1.Sum([]byte(password))
	twice := sha1.Sum(once[:])
	mask := sha1.Sum(append(append([]byte{}, c.Seeds...), twice[:]...))
	subtle.XORBytes(once[:], once[:], mask[:])
	return hex.AppendEncode(nil, once[:])
}

// Subscribe logs in with the user and password "canal", rolls back and subscribes, as the Java client does.
func (c *Client) Subscribe(filter string) *Client {
	c.tb.Helper()
	c.Send("CLIENTAUTHENTICATION", Object{"username": "canal", "password": c.Token("canal")})
	c.Succeeds()
	c.Request("CLIENTROLLBACK", nil)
	c.Request("SUBSCRIPTION", Object{"filter": filter})
	c.Succeeds()
	return c
}

// Get fetches a batch, with a timeout in milliseconds.
func (c *Client) Get(size, timeout int) (id int64, entries []Object) {
	c.tb.Helper()
	c.Request("GET", Object{"fetch_size": size, "timeout": timeout, "unit": 2})
	return Batch(c.tb, c.Frame())
}

// Ack confirms a batch.
func (c *Client) Ack(id int64) {
	c.tb.Helper()
	c.Request("CLIENTACK", Object{"batch_id": id})
}

// NextRow gets and acks entries up to the next row, and returns the value of its first column.
func (c *Client) NextRow() any {
	c.tb.Helper()
	for {
		batch, entries := c.Get(1, 0)
		c.Ack(batch)
		if rows := List(entries[0], "storeValue", "rowDatas"); len(rows) > 0 {
			return At(rows[0], "afterColumns", 0, "value")
		}
	}
}
