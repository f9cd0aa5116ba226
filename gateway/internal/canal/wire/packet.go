package wire

import (
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

// PacketType says what a packet's body is.
type PacketType int32

// The types of packet.
const (
	Handshake PacketType = iota + 1
	ClientAuth
	Ack
	Subscription
	Unsubscription
	Get
	Messages
	ClientAck
	Shutdown
	Dump
	Heartbeat
	ClientRollback
)

var packetNames = [...]string{"HANDSHAKE", "CLIENTAUTHENTICATION", "ACK", "SUBSCRIPTION", "UNSUBSCRIPTION", "GET",
	"MESSAGES", "CLIENTACK", "SHUTDOWN", "DUMP", "HEARTBEAT", "CLIENTROLLBACK"}

func (t PacketType) String() string {
	if t < Handshake || t > ClientRollback {
		return strconv.Itoa(int(t))
	}
	return packetNames[t-1]
}

const (
	packetVersion = 2
	packetType    = 3
	packetBody    = 5

	messagesBatchID = 1
	// MessagesEntry is the field of Messages that holds one Entry.
	MessagesEntry = 2
)

// Packet is a packet as read.
type Packet struct {
	Type PacketType
	Body []byte
}

// ParsePacket reads a Packet, whose Body then points into data.
func ParsePacket(data []byte) (Packet, error) {
	var packet Packet
	err := fields(data, func(v value) {
		switch v.field {
		case packetType:
			packet.Type = PacketType(v.number)
		case packetBody:
			packet.Body = v.bytes
		}
	})
	return packet, err
}

func appendPacket(buf []byte, kind PacketType, body []byte) []byte {
	buf = Int(Int(buf, packetVersion, 1), packetType, int64(kind))
	if len(body) > 0 {
		buf = String(buf, packetBody, body)
	}
	return buf
}

// AppendHandshake appends the packet that greets a client.
func AppendHandshake(buf, seeds []byte) []byte {
	return appendPacket(buf, Handshake, String(nil, 2, seeds))
}

// AppendAck appends the packet that reports success.
func AppendAck(buf []byte) []byte { return appendPacket(buf, Ack, nil) }

// AppendError appends the packet that reports a failure.
func AppendError(buf []byte, code int, message string) []byte {
	return appendPacket(buf, Ack, String(Int(nil, 1, int64(code)), 2, message))
}

// AppendNoMessages appends the packet that answers a get with nothing.
func AppendNoMessages(buf []byte) []byte {
	return appendPacket(buf, Messages, Int(nil, messagesBatchID, -1))
}

// AppendMessagesHead appends the start of a MESSAGES packet. Size bytes of MessagesEntry fields must follow.
func AppendMessagesHead(buf []byte, batchID int64, size int) []byte {
	buf = Int(buf, packetType, int64(Messages))
	buf = Length(buf, packetBody, 1+protowire.SizeVarint(uint64(batchID))+size)
	return Int(buf, messagesBatchID, batchID)
}

// Request holds the fields of any request's body.
type Request struct {
	Destination, ClientID string
	Filter                string // ClientAuth, Sub

	User, Password            string // ClientAuth
	ReadTimeout, WriteTimeout int32

	FetchSize, Unit int32 // Get
	Timeout         int64

	BatchID int64 // ClientAck, ClientRollback
}

// ParseAuth reads a ClientAuth.
func ParseAuth(body []byte) (Request, error) {
	var r Request
	err := fields(body, func(v value) {
		switch v.field {
		case 1:
			r.User = string(v.bytes)
		case 2:
			r.Password = string(v.bytes)
		case 3:
			r.ReadTimeout = int32(v.number)
		case 4:
			r.WriteTimeout = int32(v.number)
		case 5:
			r.Destination = string(v.bytes)
		case 6:
			r.ClientID = string(v.bytes)
		case 7:
			r.Filter = string(v.bytes)
		}
	})
	return r, err
}

// ParseRequest reads a Sub, Unsub, Get, ClientAck or ClientRollback.
func ParseRequest(body []byte) (Request, error) {
	var r Request
	err := fields(body, func(v value) {
		switch v.field {
		case 1:
			r.Destination = string(v.bytes)
		case 2:
			r.ClientID = string(v.bytes)
		case 3:
			r.FetchSize, r.BatchID = int32(v.number), v.number
		case 4:
			r.Timeout = v.number
		case 5:
			r.Unit = int32(v.number)
		case 7:
			r.Filter = string(v.bytes)
		}
	})
	return r, err
}
