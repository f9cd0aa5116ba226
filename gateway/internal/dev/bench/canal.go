package main

import (
	"context"
	byteorder "encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sluice-cdc/sluice/gateway/internal/canal/wire"
)

// consumeCanal gets and acknowledges batches over Canal's protocol, one at a time, until it has every row.
func consumeCanal(ctx context.Context, g *gateway, b *backlog) (finished time.Time, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", g.canal)
	if err != nil {
		return finished, err
	}
	defer conn.Close()
	c := &canalClient{conn: conn, err: conn.SetDeadline(time.Now().Add(5 * time.Minute))}
	who := slices.Clip(wire.String(wire.String(nil, 1, "bench"), 2, "1001"))
	c.receive(wire.Handshake)
	c.send(wire.ClientAuth, nil)
	c.receive(wire.Ack)
	c.send(wire.Subscription, who)
	c.receive(wire.Ack)
	const entries, milliseconds = 1000, 2
	for t := newTally(b); t.missing > 0 && c.err == nil; {
		c.send(wire.Get, wire.Int(wire.Int(wire.Int(who, 3, entries), 4, 50), 5, milliseconds))
		batch := c.receive(wire.Messages)
		eachField(batch, func(row []byte) {
			c.err = errors.Join(c.err, t.add("", firstField(firstField(row, afterColumns), columnValue)))
		}, wire.MessagesEntry, storeValue, rowDatas)
		if id, _ := protowire.ConsumeVarint(batch[min(1, len(batch)):]); int64(id) > 0 {
			c.send(wire.ClientAck, wire.Int(who, 3, int64(id)))
		}
	}
	return time.Now(), c.err
}

// The way from an entry down to its rows' values.
const storeValue, rowDatas, afterColumns, columnValue = 3, 12, 2, 8

// canalClient does nothing after its first error.
type canalClient struct {
	conn  net.Conn
	frame []byte
	err   error
}

func (c *canalClient) send(kind wire.PacketType, body []byte) {
	if packet := wire.String(wire.Int(nil, 3, int64(kind)), 5, body); c.err == nil {
		_, c.err = c.conn.Write(append(byteorder.BigEndian.AppendUint32(nil, uint32(len(packet))), packet...))
	}
}

func (c *canalClient) receive(kind wire.PacketType) []byte {
	var length uint32
	var packet wire.Packet
	if c.err == nil {
		c.err = byteorder.Read(c.conn, byteorder.BigEndian, &length)
	}
	if c.frame = slices.Grow(c.frame[:0], int(length))[:length]; c.err == nil {
		_, c.err = io.ReadFull(c.conn, c.frame)
	}
	if c.err == nil {
		packet, c.err = wire.ParsePacket(c.frame)
	}
	if c.err == nil && packet.Type != kind {
		c.err = fmt.Errorf("expected %s, got %s %q", kind, packet.Type, packet.Body)
	}
	return packet.Body
}

// eachField visits the length-prefixed fields that a path of field numbers leads to.
func eachField(message []byte, visit func([]byte), path ...protowire.Number) {
	if len(path) == 0 {
		visit(message)
		return
	}
	for content, rest := nextField(message, path[0]); content != nil; content, rest = nextField(rest, path[0]) {
		eachField(content, visit, path[1:]...)
	}
}

func firstField(message []byte, field protowire.Number) []byte {
	content, _ := nextField(message, field)
	return content
}

func nextField(message []byte, wanted protowire.Number) (content, rest []byte) {
	for {
		field, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, nil
		}
		if field == wanted && kind == protowire.BytesType {
			content, _ = protowire.ConsumeBytes(message[protowire.SizeTag(field):])
			return content, message[size:]
		}
		message = message[size:]
	}
}
