package execute

import (
	"slices"
	"strings"
	"unicode"

	"skillbus/pkg/events"
)

// stream sends a model's text to the customer as it comes. It holds back what could be reasoning or tool-call markup,
// and sees to it that the pieces after the last reset add up to the reply.
type stream struct {
	env  *events.Envelope
	send func(events.Delta)
	sent strings.Builder
	held string
	// muted says that the answer has turned out not to be for the customer.
	muted bool
}

func newStream(env *events.Envelope, send func(events.Delta)) *stream {
	if send == nil || !env.Turn.Stream {
		return nil
	}
	return &stream{env: env, send: send}
}

// Write implements model.Stream.
func (s *stream) Write(text string) {
	const thinkStart, thinkEnd = "<think>", "</think>"
	if s.muted {
		return
	}
	if s.held += text; s.sent.Len() == 0 {
		if s.held = strings.TrimLeftFunc(s.held, unicode.IsSpace); strings.HasPrefix(thinkStart, s.held) {
			return
		}
		if strings.HasPrefix(s.held, thinkStart) {
			if _, answer, ended := strings.Cut(s.held, thinkEnd); ended {
				s.held = ""
				s.Write(answer)
			}
			return
		}
	}
	if s.muted = hasMarkup(s.held); s.muted {
		return
	}
	safe := s.held
	if i := strings.LastIndexAny(safe, "<["); i >= 0 && slices.ContainsFunc(markup, func(marker string) bool { return strings.HasPrefix(marker, safe[i:]) }) {
		safe = safe[:i]
	}
	safe = strings.TrimRightFunc(safe, unicode.IsSpace)
	s.held = s.held[len(safe):]
	s.emit(safe)
}

// Reset implements model.Stream.
func (s *stream) Reset() {
	if s.held, s.muted = "", false; s.sent.Len() > 0 {
		s.sent.Reset()
		s.send(events.Delta{ID: s.env.Turn.ID, Session: s.env.Turn.Session, Reset: true})
	}
}

func (s *stream) emit(text string) {
	if text != "" {
		s.sent.WriteString(text)
		s.send(events.Delta{ID: s.env.Turn.ID, Session: s.env.Turn.Session, Text: text})
	}
}

// finish sends what is missing of the reply. A nil stream does nothing.
func (s *stream) finish(reply string) {
	if s == nil {
		return
	}
	if !strings.HasPrefix(reply, s.sent.String()) {
		s.Reset()
	}
	s.emit(reply[s.sent.Len():])
}
