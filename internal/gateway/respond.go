package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"time"

	"skillbus/internal/phrase"
	"skillbus/internal/schema"
	"skillbus/pkg/events"
)

// bodyTime is how long a client may take to send its body.
const bodyTime = 30 * time.Second

// refusal is an error with the status to answer it with.
type refusal struct {
	status int
	cause  *events.Error
}

func (r *refusal) Error() string { return r.cause.Error() }

// Refuse makes an error that a client is shown. Of other errors it learns only that the service is unavailable.
func Refuse(status int, code events.Code, format string, args ...any) error {
	return &refusal{status, events.Errorf(code, format, args...)}
}

// statuses gives the codes that are the client's doing. A turn that ran and failed is a reply like any other.
var statuses = map[events.Code]int{
	events.CodeBadJSON: http.StatusBadRequest, events.CodeInvalidTurn: http.StatusBadRequest, events.CodeInvalidUser: http.StatusBadRequest,
	events.CodeTooLarge: http.StatusRequestEntityTooLarge, events.CodeUnknownAgent: http.StatusNotFound,
	events.CodeBacklog: http.StatusTooManyRequests,
}

// failure is the body of an error. It has a reply's fields, and OpenAI's clients can read it too.
type failure struct {
	ID      string        `json:"id,omitempty"`
	Session string        `json:"session,omitempty"`
	Status  events.Status `json:"status"`
	Text    string        `json:"text"`
	Error   *events.Error `json:"error"`
}

// turnError ties an error to the turn that the client may send again.
type turnError struct {
	error
	turn *events.Turn
}

func (e turnError) Unwrap() error { return e.error }

func explain(r *http.Request, err error) (int, failure) {
	status, body := http.StatusServiceUnavailable, failure{Status: events.StatusError}
	if refused, ok := errors.AsType[*refusal](err); ok {
		status, body.Error = refused.status, refused.cause
	} else if cause, ok := errors.AsType[*events.Error](err); ok && statuses[cause.Code] != 0 {
		status, body.Error = statuses[cause.Code], cause
	} else if errors.Is(err, context.DeadlineExceeded) {
		status, body.Error = http.StatusGatewayTimeout, events.Errorf(events.CodeTimeout, "no answer came in time; a turn may still run, so send it again with the same id")
	} else if body.Error = events.Errorf("unavailable", "the request failed, and the gateway's log says why; send it again with the same id"); r.Context().Err() == nil {
		slog.Error("a request failed", "route", r.Pattern, "error", err)
	}
	about, _ := errors.AsType[turnError](err)
	if about.turn == nil {
		about.turn = &events.Turn{}
	}
	body.ID, body.Session, body.Text = about.turn.ID, about.turn.Session, phrase.ForError(body.Error.Code).In(phrase.Language(about.turn, ""))
	return status, body
}

func writeError(w http.ResponseWriter, r *http.Request, err error) {
	status, body := explain(r, err)
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	_ = respond(w, status, body) // it always encodes
}

// JSON answers 200.
func JSON(w http.ResponseWriter, body any) error { return respond(w, http.StatusOK, body) }

func respond(w http.ResponseWriter, status int, body any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	if status == http.StatusTooManyRequests {
		header.Set("Retry-After", "1")
	}
	w.WriteHeader(status)
	_, _ = w.Write(append(data, '\n')) // the client has gone
	return nil
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	tooLarge := func() error {
		return events.Errorf(events.CodeTooLarge, "the request is too large: the limit is %d bytes", limit)
	}
	if r.ContentLength > limit {
		return nil, tooLarge()
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTime)) // a writer with no deadlines has no slow clients
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge()
	} else if err != nil {
		return nil, events.Errorf(events.CodeBadJSON, "the body did not arrive whole: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return bytes.TrimPrefix(data, []byte("\uFEFF")), nil
}

// Read decodes a small JSON body, and names any field that the target lacks. An empty body is an empty object.
func Read(w http.ResponseWriter, r *http.Request, target any) error {
	data, err := readBody(w, r, events.MaxTurnBytes)
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return err
	}
	if _, err := schema.Decode(data); err != nil {
		return events.Errorf(events.CodeBadJSON, "the body is not valid JSON: %v", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(target); err != nil {
		return Invalid("%v", err)
	}
	return nil
}

// Invalid refuses a request for what it says.
func Invalid(format string, args ...any) error {
	return Refuse(http.StatusBadRequest, "invalid_request", format, args...)
}
