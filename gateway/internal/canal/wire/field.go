// Package wire reads and writes the protobuf messages of packet.proto and entry.proto, without reflection.
package wire

import (
	"embed"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// Schemas holds the .proto files, against which tests check these bytes.
//
//go:embed *.proto
var Schemas embed.FS

// ErrMalformed reports bytes that are not the expected protobuf message.
var ErrMalformed = errors.New("malformed protobuf message")

// Field is a field's number. All of Canal's are below 16, so a tag is one byte.
type Field byte

// Int appends an integer or enum field.
func Int(buf []byte, field Field, value int64) []byte {
	return protowire.AppendVarint(append(buf, byte(field<<3)), uint64(value))
}

// Bool appends a boolean field.
func Bool(buf []byte, field Field, value bool) []byte {
	return append(buf, byte(field<<3), byte(protowire.EncodeBool(value)))
}

// String appends a string or bytes field.
func String[T string | []byte](buf []byte, field Field, value T) []byte {
	return append(appendLength(buf, field, len(value)), value...)
}

// appendLength appends the tag and length of a field whose content follows.
func appendLength(buf []byte, field Field, length int) []byte {
	return protowire.AppendVarint(append(buf, byte(field<<3)|byte(protowire.BytesType)), uint64(length))
}

// Open begins a field of unknown length. Append its content, then call Close.
func Open(buf []byte, field Field) (grown []byte, start int) {
	return appendLength(buf, field, 0), len(buf) + 2
}

// Close ends the field whose content began at start.
func Close(buf []byte, start int) []byte {
	length := uint64(len(buf) - start)
	if length < 0x80 {
		buf[start-1] = byte(length)
		return buf
	}
	extra := protowire.SizeVarint(length) - 1
	buf = append(buf, make([]byte, extra)...)
	copy(buf[start+extra:], buf[start:])
	protowire.AppendVarint(buf[:start-1], length)
	return buf
}

// value is one field as read. It has either a number or bytes.
type value struct {
	field  protowire.Number
	number int64
	bytes  []byte
	framed []byte // with tag and length
}

// fields calls visit for each field of a message.
func fields(message []byte, visit func(value)) error {
	for len(message) > 0 {
		field, kind, tagSize := protowire.ConsumeTag(message)
		if tagSize < 0 {
			return ErrMalformed
		}
		v, size := value{field: field}, -1
		switch rest := message[tagSize:]; kind {
		case protowire.VarintType:
			var number uint64
			number, size = protowire.ConsumeVarint(rest)
			v.number = int64(number)
		case protowire.BytesType:
			v.bytes, size = protowire.ConsumeBytes(rest)
		case protowire.Fixed32Type, protowire.Fixed64Type:
			size = protowire.ConsumeFieldValue(field, kind, rest)
		default: // groups nest without bound, and Canal has none
		}
		if size < 0 {
			return ErrMalformed
		}
		v.framed, message = message[:tagSize+size], message[tagSize+size:]
		visit(v)
	}
	return nil
}
