// Package canaltest helps test Canal's formats and protocol. It reads and writes protobuf through
// the .proto files and the reference library, so it shares no code with what it checks.
package canaltest

import (
	"context"
	"encoding/json"
	"io"
	"sync"
	"testing"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/linker"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/sluice-cdc/sluice/gateway/internal/canal/wire"
)

// Object is a message or a JSON object. It has a key for each field that was on the wire.
// Numbers are float64, enums are names and bytes are []byte.
type Object = map[string]any

var compiled = sync.OnceValues(func() (linker.Files, error) {
	open := func(name string) (io.ReadCloser, error) { return wire.Schemas.Open(name) }
	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{Accessor: open}}
	return compiler.Compile(context.Background(), "packet.proto", "entry.proto")
})

// Must fails the test if err is set.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func newMessage(tb testing.TB, name string) *dynamicpb.Message {
	tb.Helper()
	files, err := compiled()
	Must(tb, err)
	found, err := files.AsResolver().FindMessageByName(protoreflect.FullName("sluice.canal." + name))
	Must(tb, err)
	return dynamicpb.NewMessage(found.Descriptor())
}

// Encode returns the message with the given name and fields.
func Encode(tb testing.TB, name string, fields Object) []byte {
	tb.Helper()
	text, err := json.Marshal(fields)
	Must(tb, err)
	message := newMessage(tb, name)
	Must(tb, protojson.Unmarshal(text, message))
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(message)
	Must(tb, err)
	return data
}

// Decode reads the message with the given name.
func Decode(tb testing.TB, name string, data []byte) Object {
	tb.Helper()
	message := newMessage(tb, name)
	Must(tb, proto.Unmarshal(data, message))
	return objectOf(message)
}

func objectOf(message protoreflect.Message) Object {
	object := Object{}
	if unknown := message.GetUnknown(); len(unknown) > 0 {
		object["unknown"] = []byte(unknown)
	}
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if !field.IsList() {
			object[string(field.Name())] = valueOf(field, value)
			return true
		}
		items := make([]any, value.List().Len())
		for i := range items {
			items[i] = valueOf(field, value.List().Get(i))
		}
		object[string(field.Name())] = items
		return true
	})
	return object
}

func valueOf(field protoreflect.FieldDescriptor, value protoreflect.Value) any {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return objectOf(value.Message())
	case protoreflect.EnumKind:
		return string(field.Enum().Values().ByNumber(value.Enum()).Name())
	case protoreflect.Int32Kind, protoreflect.Int64Kind:
		return float64(value.Int())
	default:
		return value.Interface()
	}
}

// At returns what lies at a path of keys and indexes, or nil.
func At(value any, path ...any) any {
	for _, step := range path {
		object, _ := value.(Object)
		list, _ := value.([]any)
		value = nil
		if key, ok := step.(string); ok {
			value = object[key]
		} else if index, ok := step.(int); ok && index < len(list) {
			value = list[index]
		}
	}
	return value
}

// List returns the objects of the list at a path.
func List(value any, path ...any) []Object {
	items, _ := At(value, path...).([]any)
	objects := make([]Object, len(items))
	for i, item := range items {
		objects[i], _ = item.(Object)
	}
	return objects
}

// Batch reads a MESSAGES packet. Each entry's storeValue is decoded too.
func Batch(tb testing.TB, data []byte) (id int64, entries []Object) {
	tb.Helper()
	packet := Decode(tb, "Packet", data)
	body, _ := packet["body"].([]byte)
	if packet["type"] != "MESSAGES" {
		tb.Fatalf("expected MESSAGES, got %v %v", packet["type"], Decode(tb, "Ack", body))
	}
	messages := Decode(tb, "Messages", body)
	items, _ := messages["messages"].([]any)
	for _, item := range items {
		encoded, _ := item.([]byte)
		entry := Decode(tb, "Entry", encoded)
		name := map[any]string{"TRANSACTIONBEGIN": "TransactionBegin", "ROWDATA": "RowChange", "TRANSACTIONEND": "TransactionEnd"}[entry["entryType"]]
		stored, _ := entry["storeValue"].([]byte)
		entry["storeValue"] = Decode(tb, name, stored)
		entries = append(entries, entry)
	}
	number, _ := messages["batch_id"].(float64)
	return int64(number), entries
}
