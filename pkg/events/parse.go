package events

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // a turn may name any zone, whatever the host has installed
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"skillbus/internal/schema"
)

// MaxTurnBytes limits one turn's JSON.
const MaxTurnBytes = 64 << 10

// MaxNameRunes limits a turn's id and session.
const MaxNameRunes = 128

// The JSON Schemas of what clients send and receive.
var (
	//go:embed schemas/turn.json
	TurnSchema []byte
	//go:embed schemas/reply.json
	ReplySchema []byte
	//go:embed schemas/delta.json
	DeltaSchema []byte

	traceparent = regexp.MustCompile(gjson.GetBytes(TurnSchema, "properties.traceparent.pattern").Str)
	turnSchema  = schema.MustCompile(TurnSchema)
)

// ParseTurn checks and decodes a client's message. Beside an Error, the Turn holds whatever id and session could be
// read, so that the client can match the reply.
func ParseTurn(data []byte) (Turn, *Error) {
	turn, problem := parseTurn(bytes.TrimPrefix(data, []byte("\uFEFF")))
	if problem != nil {
		return Turn{ID: salvage(data, "id"), Session: salvage(data, "session")}, problem
	}
	return turn, nil
}

func parseTurn(data []byte) (turn Turn, problem *Error) {
	if len(data) > MaxTurnBytes {
		return turn, Errorf(CodeTooLarge, "the turn is too large: it has %d bytes, and the limit is %d", len(data), MaxTurnBytes)
	}
	if !utf8.Valid(data) {
		return turn, Errorf(CodeBadJSON, "the turn's JSON is not UTF-8")
	}
	if schema.TooDeep(data) {
		return turn, Errorf(CodeTooLarge, "%v", schema.ErrTooDeep)
	}
	value, err := schema.Decode(data)
	if err != nil {
		return turn, Errorf(CodeBadJSON, `the turn is not valid JSON (%v); send an object such as {"text": "hello"}`, err)
	}
	if err := turnSchema.Check(value); err != nil {
		return turn, Errorf(CodeInvalidTurn, "%v", err)
	}
	if err := json.Unmarshal(data, &turn); err != nil {
		return turn, Errorf(CodeInvalidTurn, "%v", err)
	}
	if turn.Confirm == nil && strings.TrimSpace(turn.Text) == "" {
		return turn, Errorf(CodeInvalidTurn, "text: is empty")
	}
	if _, err := time.LoadLocation(turn.Meta("timezone")); err != nil {
		return turn, Errorf(CodeInvalidTurn, "metadata.timezone: %v; use a name such as Asia/Shanghai", err)
	}
	return turn, nil
}

// Traceparent returns a header's value if it is a trace context. A bad one is ignored, as the standard asks.
func Traceparent(header string) string { return traceparent.FindString(header) }

func salvage(data []byte, key string) string {
	if value := gjson.GetBytes(data, key).String(); utf8.ValidString(value) && utf8.RuneCountInString(value) <= MaxNameRunes {
		return value
	}
	return ""
}
