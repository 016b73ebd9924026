package bus

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync"

	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/s2"
	"github.com/tidwall/gjson"

	"skillbus/pkg/events"
)

// ErrUnreadable marks a record that no retry will make readable.
var ErrUnreadable = errors.New("the record cannot be read")

// checkFormat refuses a record of a later format, which then waits for a worker that knows it.
func checkFormat(format int64) error {
	if format > events.Format {
		return fmt.Errorf("a record has format %d, and this version of skillbus reads up to %d; upgrade it", format, events.Format)
	}
	return nil
}

// Encode writes JSON, for what clients read and what is seldom written. A record's first field is its format.
func Encode(record any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(record)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// Decode reads what Encode wrote.
func Decode(data []byte, target any) error {
	if err := checkFormat(gjson.GetBytes(data, "format").Int()); err != nil {
		return err
	}
	if err := json.Unmarshal(data, target); err != nil {
		return fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return nil
}

// The workers' own records are CBOR, with the fields' JSON names, in one S2 block after a byte that gives the format.
// That is read five times as fast as JSON, and takes a third of the room. The options are valid, so there is no error.
var (
	cborWriter, _ = cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.UserBufferEncMode()
	// Whatever was written must be readable, or its user would be stuck: limits belong where input enters.
	cborReader, _ = cbor.DecOptions{
		UTF8: cbor.UTF8DecodeInvalid, DefaultMapType: reflect.TypeFor[map[string]any](),
		MaxNestedLevels: math.MaxUint16, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
	}.DecMode()

	scratch = sync.Pool{New: func() any { return &buffers{} }}
)

// Skipped stands for a field that a reader does not need.
type Skipped struct{}

// UnmarshalCBOR implements cbor.Unmarshaler.
func (*Skipped) UnmarshalCBOR([]byte) error { return nil }

type buffers struct {
	plain  bytes.Buffer
	packed []byte
}

func compress(record any) ([]byte, error) {
	room, _ := scratch.Get().(*buffers)
	defer scratch.Put(room)
	room.plain.Reset()
	if err := cborWriter.MarshalToBuffer(record, &room.plain); err != nil {
		return nil, err
	}
	room.packed = s2.Encode(room.packed[:cap(room.packed)], room.plain.Bytes())
	return append([]byte{events.Format}, room.packed...), nil
}

// Expand returns the CBOR in what Pack made. It uses the room given, if that is enough.
func Expand(room, data []byte) ([]byte, error) {
	if len(data) == 0 {
		return nil, ErrUnreadable
	} else if err := checkFormat(int64(data[0])); err != nil {
		return nil, err
	}
	plain, err := s2.Decode(room, data[1:])
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return plain, nil
}

// Size returns how many bytes Expand would, or 0 for what it would refuse.
func Size(data []byte) int {
	size, _ := s2.DecodedLen(data[min(1, len(data)):])
	return size
}

func expandInto(data []byte, target any) (err error) {
	room, _ := scratch.Get().(*buffers)
	defer scratch.Put(room)
	if room.packed, err = Expand(room.packed[:cap(room.packed)], data); err != nil {
		return err
	}
	if err := cborReader.Unmarshal(room.packed, target); err != nil {
		return fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return nil
}
