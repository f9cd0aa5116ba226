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
	buf = appendLength(buf, packetBody, 1+protowire.SizeVarint(uint64(batchID))+size)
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

// byNumber returns the last value of each field that a request may have.
func byNumber(body []byte) (m [8]value, err error) {
	err = fields(body, func(v value) {
		if int(v.field) < len(m) {
			m[v.field] = v
		}
	})
	return m, err
}

// ParseAuth reads a ClientAuth.
func ParseAuth(body []byte) (Request, error) {
	m, err := byNumber(body)
	return Request{
		User: string(m[1].bytes), Password: string(m[2].bytes), ReadTimeout: int32(m[3].number), WriteTimeout: int32(m[4].number),
		Destination: string(m[5].bytes), ClientID: string(m[6].bytes), Filter: string(m[7].bytes),
	}, err
}

// ParseRequest reads a Sub, Unsub, Get, ClientAck or ClientRollback.
func ParseRequest(body []byte) (Request, error) {
	m, err := byNumber(body)
	return Request{
		Destination: string(m[1].bytes), ClientID: string(m[2].bytes), FetchSize: int32(m[3].number), BatchID: m[3].number,
		Timeout: m[4].number, Unit: int32(m[5].number), Filter: string(m[7].bytes),
	}, err
}
