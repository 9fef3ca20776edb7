package gguf

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
)

// Metadata is a file's keys, in order.
type Metadata []Entry

// An Entry is a key and its value. The value stays encoded until it is asked
// for, so a vocabulary costs little to open, to measure or to copy.
type Entry struct {
	Key     string
	encoded []byte // the type, then the value
}

type valueType uint32

const (
	stringType valueType = 8
	arrayType  valueType = 9
)

// valueTypes gives the Go type for each of the format's type ids.
var valueTypes = []reflect.Type{
	reflect.TypeFor[uint8](), reflect.TypeFor[int8](), reflect.TypeFor[uint16](), reflect.TypeFor[int16](),
	reflect.TypeFor[uint32](), reflect.TypeFor[int32](), reflect.TypeFor[float32](), reflect.TypeFor[bool](),
	stringType: reflect.TypeFor[string](), arrayType: nil,
	reflect.TypeFor[uint64](), reflect.TypeFor[int64](), reflect.TypeFor[float64](),
}

var le = binary.LittleEndian

// Set adds or replaces a key. The value is a string, a bool, a number of
// explicit width, or a slice of one of those.
func (m *Metadata) Set(key string, value any) {
	entry := Entry{Key: key, encoded: encodeValue(value)}
	if i := m.index(key); i >= 0 {
		(*m)[i] = entry
		return
	}
	*m = append(*m, entry)
}

// Get returns a key's value, or nil.
func (m *Metadata) Get(key string) any {
	if i := m.index(key); i >= 0 {
		return (*m)[i].Value()
	}
	return nil
}

// Int returns a key's value if it is an integer of any width.
func (m *Metadata) Int(key string) (int, bool) {
	switch value := reflect.ValueOf(m.Get(key)); {
	case value.CanInt():
		return int(value.Int()), true
	case value.CanUint():
		return int(value.Uint()), true
	}
	return 0, false
}

// Text returns a key's value if it is a string, and else "".
func (m *Metadata) Text(key string) string {
	text, _ := m.Get(key).(string)
	return text
}

func (m *Metadata) index(key string) int {
	return slices.IndexFunc(*m, func(e Entry) bool { return e.Key == key })
}

// Len returns the number of items in an array, and false for any other value.
func (e Entry) Len() (int, bool) {
	if valueType(le.Uint32(e.encoded)) != arrayType {
		return 0, false
	}
	return int(le.Uint64(e.encoded[8:])), true
}

// Value decodes the value into one of the types that Set takes.
func (e Entry) Value() any {
	count, isArray := e.Len()
	if !isArray {
		return decodeItems(valueType(le.Uint32(e.encoded)), 1, e.encoded[4:]).Index(0).Interface()
	}
	return decodeItems(valueType(le.Uint32(e.encoded[4:])), count, e.encoded[16:]).Interface()
}

// decodeItems trusts its input, which Read has measured or Set has made.
func decodeItems(kind valueType, count int, data []byte) reflect.Value {
	if kind != stringType {
		items := reflect.MakeSlice(reflect.SliceOf(valueTypes[kind]), count, count)
		_, _ = binary.Decode(data, le, items.Interface())
		return items
	}
	items, text, at := make([]string, count), string(data), 0
	for i := range items {
		end := at + 8 + int(le.Uint64(data[at:]))
		items[i], at = text[at+8:end], end
	}
	return reflect.ValueOf(items)
}

func encodeValue(value any) []byte {
	var encoded []byte
	if v := reflect.ValueOf(value); v.Kind() == reflect.Slice {
		encoded = le.AppendUint32(encoded, uint32(arrayType))
		encoded = le.AppendUint32(encoded, typeID(v.Type().Elem()))
		encoded = le.AppendUint64(encoded, uint64(v.Len()))
	} else {
		encoded = le.AppendUint32(encoded, typeID(v.Type()))
	}
	switch value := value.(type) {
	case string:
		encoded = appendString(encoded, value)
	case []string:
		for _, item := range value {
			encoded = appendString(encoded, item)
		}
	default:
		encoded, _ = binary.Append(encoded, le, value) // typeID has vouched for it
	}
	return encoded
}

func typeID(goType reflect.Type) uint32 {
	id := slices.Index(valueTypes, goType)
	if id < 0 {
		panic(fmt.Sprintf("gguf: no value type for %s", goType))
	}
	return uint32(id)
}

func appendString(dst []byte, text string) []byte {
	return append(le.AppendUint64(dst, uint64(len(text))), text...)
}
