package bus

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// A larger record goes into the object store, and its message holds only the name.
	maxInlineBytes = 256 << 10
	payloadHeader  = "Skillbus-Payload"
)

// ErrConflict says that a subject's last message was not the one expected.
var ErrConflict = errors.New("another worker has written first")

// Record is a stored message.
type Record struct {
	Subject  string
	Sequence uint64
	Time     time.Time
	Header   nats.Header
	Data     []byte
	// Left is how many messages its consumer had yet to deliver, if it came from one.
	Left uint64
}

func recordOf(message jetstream.Msg, metadata *jetstream.MsgMetadata) Record {
	return Record{message.Subject(), metadata.Sequence.Stream, metadata.Timestamp, message.Headers(), message.Data(), metadata.NumPending}
}

// Last returns a subject's last message, or nil if it has none.
func (b *Bus) Last(ctx context.Context, stream, subject string) (*Record, error) {
	return found(b.stream(stream).GetLastMsgForSubject(brief(ctx), subject))
}

// Next returns a subject's first message after a sequence, or nil.
func (b *Bus) Next(ctx context.Context, stream, subject string, after uint64) (*Record, error) {
	return found(b.stream(stream).GetMsg(brief(ctx), after+1, jetstream.WithGetMsgSubject(subject)))
}

// At returns the message of a sequence, or nil.
func (b *Bus) At(ctx context.Context, stream string, sequence uint64) (*Record, error) {
	return found(b.stream(stream).GetMsg(brief(ctx), sequence))
}

// found takes only the broker's own "no such message" for none: a time-out is not an empty mailbox.
func found(message *jetstream.RawStreamMsg, err error) (*Record, error) {
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read from the broker: %w", err)
	}
	return &Record{Subject: message.Subject, Sequence: message.Sequence, Time: message.Time, Header: message.Header, Data: message.Data}, nil
}

// Append stores a message if its subject's last sequence is the expected one, which is 0 for an empty subject.
func (b *Bus) Append(ctx context.Context, message *nats.Msg, expected uint64) (uint64, error) {
	if message.Header == nil {
		message.Header = nats.Header{}
	}
	message.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(expected, 10))
	return b.Put(ctx, message)
}

func isConflict(err error) bool {
	const wrongLastSequence, wrongLastSequenceInFlight = 10071, 10164
	var refusal *jetstream.APIError
	return errors.As(err, &refusal) && (refusal.ErrorCode == wrongLastSequence || refusal.ErrorCode == wrongLastSequenceInFlight)
}

// Pack makes a message of a record.
func (b *Bus) Pack(ctx context.Context, subject string, record any) (*nats.Msg, error) {
	data, err := compress(record)
	if err != nil {
		return nil, err
	}
	message := &nats.Msg{Subject: subject, Header: nats.Header{}, Data: data}
	if Size(data) > maxInlineBytes {
		name := fmt.Sprintf("%s/%x", subject, sha256.Sum256(data))
		message.Header.Set(payloadHeader, name)
		message.Data = nil
		err = b.putPayload(ctx, name, data)
	}
	return message, err
}

// Unpack reads what Pack made.
func (b *Bus) Unpack(ctx context.Context, record *Record, target any) (err error) {
	data := record.Data
	if name := record.Header.Get(payloadHeader); name != "" {
		if data, err = b.Object(brief(ctx), Payloads, name); err != nil {
			return fmt.Errorf("read the payload of record %d: %w", record.Sequence, err)
		}
	}
	return expandInto(data, target)
}

// Load reads a subject's last record, and returns its sequence. With none, that is 0 and the target is left alone.
func (b *Bus) Load(ctx context.Context, stream, subject string, target any) (uint64, error) {
	record, err := b.Last(ctx, stream, subject)
	if err != nil || record == nil {
		return 0, err
	}
	return record.Sequence, b.Unpack(ctx, record, target)
}

// Store replaces the record that Load read, or fails with ErrConflict. A lifetime of 0 is the stream's.
func (b *Bus) Store(ctx context.Context, subject string, record any, replaces uint64, lifetime time.Duration) error {
	message, err := b.Pack(ctx, subject, record)
	if err != nil {
		return err
	}
	if lifetime > 0 {
		message.Header.Set(jetstream.MsgTTLHeader, max(lifetime, time.Second).String())
	}
	_, err = b.Append(ctx, message, replaces)
	return err
}

// Take deletes a message, and reports whether this call was the one that did.
func (b *Bus) Take(ctx context.Context, stream string, sequence uint64) (bool, error) {
	err := b.stream(stream).DeleteMsg(brief(ctx), sequence)
	if err == nil {
		return true, nil
	}
	if left, readErr := b.At(ctx, stream, sequence); readErr == nil && left == nil {
		return false, nil
	}
	return false, fmt.Errorf("delete from the broker: %w", err)
}
