package gateway

import (
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/tmaxmax/go-sse"
)

const (
	// Proxies close a connection that is silent for long.
	keepAlive = 15 * time.Second
	// A client that takes nothing for this long is given up.
	writeTime = 30 * time.Second
)

// eventStream is a response of server-sent events. A failed write cancels the request's context, and is not reported.
type eventStream struct {
	mu     sync.Mutex
	w      http.ResponseWriter
	idle   *time.Timer
	closed bool
}

func openStream(w http.ResponseWriter) *eventStream {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	s := &eventStream{w: w}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = time.AfterFunc(keepAlive, func() {
		comment := &sse.Message{}
		comment.AppendComment("waiting")
		s.write(comment)
	})
	return s
}

// send writes JSON as an event. Its name and its id may be empty.
func (s *eventStream) send(name, id string, body any) {
	if data, err := json.Marshal(body); err == nil {
		s.sendText(name, id, string(data))
	}
}

func (s *eventStream) sendText(name, id, data string) {
	message := &sse.Message{}
	if name != "" {
		message.Type = sse.Type(name)
	}
	if id != "" {
		message.ID = sse.ID(id)
	}
	message.AppendData(data)
	s.write(message)
}

func (s *eventStream) write(message *sse.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTime))
	_, _ = message.WriteTo(s.w)
	_ = control.Flush()
	s.idle.Reset(keepAlive)
}

// close must come before the handler returns.
func (s *eventStream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.idle.Stop()
}
