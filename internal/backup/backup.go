// Package backup copies the broker's streams into one file while it serves, and back into an empty broker. The file is
// a zip of the broker's own snapshots, which keep every sequence.
package backup

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go/jetstream"

	"skillbus/internal/bus"
	"skillbus/pkg/events"
)

const (
	manifestName = "manifest.json"
	// silence is how long the broker may take over one piece of a snapshot.
	silence = 2 * time.Minute
)

// Manifest describes a backup.
type Manifest struct {
	Format int       `json:"format"`
	Taken  time.Time `json:"taken"`
	// LastInput is INPUT's last sequence once every stream was copied, so no commit in the backup is for a later one.
	LastInput uint64   `json:"last_input"`
	Streams   []Stream `json:"streams"`
}

// Stream is what the broker says of a snapshot, and wants to hear again to restore it.
type Stream struct {
	Config jetstream.StreamConfig `json:"config"`
	State  jetstream.StreamState  `json:"state"`
}

// rank orders the streams of a backup. Whatever refers to a commit, or waits for one, comes before TURNS: an input that
// is copied without its commit would run again. The objects that commits and releases refer to come after.
func rank(stream string) int {
	switch {
	case stream == bus.Input:
		return 0
	case stream == bus.Turns:
		return 2
	case strings.HasPrefix(stream, bus.ObjectStream("")):
		return 3
	}
	return 1
}

// errBrokenOff is how a cluster's snapshot of TURNS ends if one of its passing readers does meanwhile.
var errBrokenOff = errors.New("the broker broke off")

// Write writes a backup into an empty file. It starts again if the broker breaks off.
func Write(ctx context.Context, b *bus.Bus, file *os.File) (*Manifest, error) {
	return backoff.Retry(ctx, func() (*Manifest, error) {
		manifest, err := write(ctx, b, io.NewOffsetWriter(file, 0))
		if errors.Is(err, errBrokenOff) && file.Truncate(0) == nil {
			return nil, err
		}
		return manifest, backoff.Permanent(err)
	}, backoff.WithMaxTries(5), backoff.WithMaxElapsedTime(0))
}

func write(ctx context.Context, b *bus.Bus, out io.Writer) (*Manifest, error) {
	// These hold only what matters to running workers.
	passing := []string{bus.Stages, bus.Slots, bus.Forgotten, "KV_" + bus.Attempts, "KV_" + bus.Breakers}
	names := slices.DeleteFunc(b.StreamNames(), func(name string) bool { return slices.Contains(passing, name) })
	slices.SortStableFunc(names, func(x, y string) int { return rank(x) - rank(y) })
	manifest, archive := &Manifest{Format: events.Format, Taken: time.Now().UTC()}, zip.NewWriter(out)
	for _, name := range names {
		// A snapshot is compressed already.
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store, Modified: manifest.Taken})
		if err != nil {
			return nil, err
		}
		stream, err := snapshot(ctx, b, name, entry)
		if err != nil {
			return nil, fmt.Errorf("copy %s: %w", name, err)
		}
		manifest.Streams = append(manifest.Streams, stream)
	}
	input, err := b.JS.Stream(ctx, bus.Input)
	if err != nil {
		return nil, err
	}
	manifest.LastInput = input.CachedInfo().State.LastSeq
	entry, err := archive.Create(manifestName)
	if err == nil {
		err = json.NewEncoder(entry).Encode(manifest)
	}
	if err != nil {
		return nil, err
	}
	return manifest, archive.Close()
}

func snapshot(ctx context.Context, b *bus.Bus, name string, out io.Writer) (stream Stream, err error) {
	pieces, err := b.Conn.SubscribeSync(b.Conn.NewInbox())
	if err != nil {
		return stream, err
	}
	defer pieces.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	// Only the workers' queues are worth keeping.
	request := struct {
		DeliverSubject string `json:"deliver_subject"`
		NoConsumers    bool   `json:"no_consumers"`
	}{pieces.Subject, name != bus.Input && name != bus.Turns && name != bus.Hooks}
	if err := b.Request(ctx, "STREAM.SNAPSHOT."+name, request, &stream); err != nil {
		return stream, err
	}
	for reconnects := b.Conn.Stats().Reconnects; ; {
		waiting, cancel := context.WithTimeout(ctx, silence)
		piece, err := pieces.NextMsgWithContext(waiting)
		if cancel(); err != nil {
			return stream, err
		}
		if status := piece.Header.Get("Status"); status != "" && status != "204" || b.Conn.Stats().Reconnects != reconnects {
			return stream, fmt.Errorf("%w: %s %s", errBrokenOff, status, piece.Header.Get("Description"))
		}
		if _, err = out.Write(piece.Data); err == nil && piece.Reply != "" {
			err = piece.Respond(nil)
		}
		if err != nil || len(piece.Data) == 0 {
			return stream, err
		}
	}
}
