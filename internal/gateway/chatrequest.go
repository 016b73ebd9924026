package gateway

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"skillbus/pkg/events"
)

const (
	// maxChatBytes limits a request that carries a whole conversation.
	maxChatBytes = 4 << 20
	// maxHistory is the most exchanges that a turn may bring.
	maxHistory = 100
)

// chatRequest is the part of OpenAI's request that an agent heeds. It has its own instructions, tools and sampling.
type chatRequest struct {
	Model         string        `json:"model"`
	Messages      []chatMessage `json:"messages"`
	Stream        bool          `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	N                int            `json:"n"`
	User             string         `json:"user"`
	SafetyIdentifier string         `json:"safety_identifier"`
	Metadata         map[string]any `json:"metadata"`
}

type chatMessage struct {
	Role    string      `json:"role"`
	Content chatContent `json:"content"`
}

// chatContent is text, which a client may send as a list of parts.
type chatContent string

func (c *chatContent) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Type, Text string }
	err := json.Unmarshal(data, &parts)
	texts := make([]string, len(parts))
	for i, part := range parts {
		if texts[i] = part.Text; part.Type != "text" {
			return fmt.Errorf("a message has a part of type %.40q, and an agent takes only text", part.Type)
		}
	}
	*c = chatContent(strings.Join(texts, "\n"))
	return err
}

func readChat(w http.ResponseWriter, r *http.Request) (*chatRequest, error) {
	data, err := readBody(w, r, maxChatBytes)
	if err != nil {
		return nil, err
	}
	chat := &chatRequest{}
	switch err := json.Unmarshal(data, chat); {
	case err != nil:
		return nil, Invalid("%v", err)
	case !utf8.Valid(data): // the decoder has replaced the bad bytes, which can make two users one
		return nil, events.Errorf(events.CodeBadJSON, "the request's JSON is not UTF-8")
	case chat.Model == "":
		return nil, Invalid("model must name an agent; GET /v1/models lists them")
	case chat.N > 1:
		return nil, Invalid("n must be 1, since each answer may call tools")
	case len(chat.Messages) == 0 || chat.Messages[len(chat.Messages)-1].Role != events.RoleUser:
		return nil, Invalid("messages must end with one from the user")
	}
	chat.User = cmp.Or(chat.User, chat.SafetyIdentifier)
	return chat, nil
}

// split returns the exchanges that have been answered, and what the user has said since.
func (c *chatRequest) split() (history []events.Earlier, said string) {
	join := func(before string, text chatContent) string { return strings.TrimSpace(before + "\n" + string(text)) }
	for _, message := range c.Messages {
		switch {
		case message.Role == events.RoleUser:
			said = join(said, message.Content)
		case message.Role != events.RoleAssistant || join("", message.Content) == "":
		case said != "":
			history, said = append(history, events.Earlier{Text: said, Reply: join("", message.Content)}), ""
		case len(history) > 0:
			history[len(history)-1].Reply = join(history[len(history)-1].Reply, message.Content)
		}
	}
	return history, said
}

// latest returns as many of the last exchanges as fit in so many bytes of JSON.
func latest(history []events.Earlier, room int) []events.Earlier {
	first := len(history)
	for ; first > max(0, len(history)-maxHistory); first-- {
		encoded, _ := json.Marshal(history[first-1]) // strings always encode
		if room -= len(encoded) + 1; room < 0 {
			break
		}
	}
	return history[first:]
}
