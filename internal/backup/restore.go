package backup

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"skillbus/internal/bus"
	"skillbus/internal/worker"
)

// Open reads a backup through, so that a damaged one is refused before anything is changed.
func Open(archive *zip.Reader) (*Manifest, error) {
	manifest := &Manifest{}
	data, err := fs.ReadFile(archive, manifestName)
	if err == nil {
		err = bus.Decode(data, manifest)
	}
	if err != nil {
		return nil, err
	} else if len(manifest.Streams) == 0 || manifest.Streams[0].Config.Name != bus.Input {
		return nil, errors.New("it holds no streams of skillbus")
	}
	for _, stream := range manifest.Streams {
		entry, err := archive.Open(stream.Config.Name)
		if err == nil {
			_, err = io.Copy(io.Discard, entry) // the reader checks the sum
			err = errors.Join(err, entry.Close())
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", stream.Config.Name, err)
		}
	}
	return manifest, nil
}

// Restore puts a backup that Open has read into a broker with no data and no workers.
func Restore(ctx context.Context, b *bus.Bus, archive *zip.Reader, manifest *Manifest) error {
	if err := checkUnused(ctx, b); err != nil {
		return err
	}
	// INPUT goes in last, so that a restore that is cut short leaves no input without its cursor.
	for _, stream := range slices.Backward(manifest.Streams) {
		if stream.Config.Name == bus.Input {
			stream.Config.Metadata[bus.RestoredKey] = strconv.FormatUint(manifest.LastInput, 10)
		}
		if err := restoreStream(ctx, b, archive, stream); err != nil {
			return fmt.Errorf("restore %s: %w; empty the broker before you try again", stream.Config.Name, err)
		}
	}
	if err := skipInputs(ctx, b, manifest); err != nil {
		return fmt.Errorf("move INPUT past its cursors: %w; empty the broker before you try again", err)
	}
	return retrace(ctx, b)
}

func checkUnused(ctx context.Context, b *bus.Bus) error {
	for _, name := range b.StreamNames() {
		stream, err := b.JS.Stream(ctx, name)
		if err != nil {
			return err
		}
		if state := stream.CachedInfo().State; state.LastSeq > 0 || state.Consumers > 0 {
			return fmt.Errorf("the broker has been used (%s has messages or workers); restore into a new --data folder, or a new broker before any worker starts", name)
		}
	}
	return nil
}

func restoreStream(ctx context.Context, b *bus.Bus, archive *zip.Reader, stream Stream) error {
	// The empty stream was made for this broker, which may be a cluster where the old one was not.
	if empty, err := b.JS.Stream(ctx, stream.Config.Name); err == nil {
		made := empty.CachedInfo().Config
		stream.Config.Replicas, stream.Config.AllowDirect = made.Replicas, made.AllowDirect
		if err := b.JS.DeleteStream(ctx, made.Name); err != nil {
			return err
		}
	}
	var opened struct {
		DeliverSubject string `json:"deliver_subject"`
	}
	if err := b.Request(ctx, "STREAM.RESTORE."+stream.Config.Name, stream, &opened); err != nil {
		return err
	}
	entry, err := archive.Open(stream.Config.Name)
	if err != nil {
		return err
	}
	defer entry.Close()
	// An empty piece ends the snapshot, and its answer is the outcome.
	for piece := make([]byte, 128<<10); ; {
		size, err := io.ReadFull(entry, piece)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		waiting, cancel := context.WithTimeout(ctx, silence)
		answer, err := b.Conn.RequestWithContext(waiting, opened.DeliverSubject, piece[:size])
		if cancel(); err == nil && len(answer.Data) > 0 {
			err = bus.DecodeAnswer(answer.Data, &struct{}{})
		}
		if err != nil || size == 0 {
			return err
		}
	}
}

// skipInputs uses up the sequences of the inputs that came while the backup was taken. Some are users' cursors, and a
// new input behind its user's cursor would never be served.
func skipInputs(ctx context.Context, b *bus.Bus, manifest *Manifest) error {
	const filler = "chat.in." + bus.Nobody + "." + bus.Nobody
	input, err := b.JS.Stream(ctx, bus.Input)
	if err != nil {
		return err
	}
	for last := input.CachedInfo().State.LastSeq; last < manifest.LastInput; {
		if last, err = b.Put(ctx, &nats.Msg{Subject: filler}); err != nil {
			return err
		}
	}
	_, err = b.Purge(ctx, bus.Input, filler, manifest.LastInput)
	return err
}

// retrace has the tracer start over, so that a ClickHouse that was lost too is filled again. One that was not counts
// nothing twice.
func retrace(ctx context.Context, b *bus.Bus) error {
	consumer, err := b.JS.Consumer(ctx, bus.Turns, b.Consumer(worker.TraceQueue))
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil
	}
	if err == nil {
		err = b.JS.DeleteConsumer(ctx, bus.Turns, consumer.CachedInfo().Name)
	}
	if err == nil {
		_, err = b.JS.CreateConsumer(ctx, bus.Turns, consumer.CachedInfo().Config)
	}
	return err
}
