package gateway

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nuid"

	"skillbus/pkg/events"
)

// completion is OpenAI's response, or one chunk of it.
type completion struct {
	ID      string     `json:"id"`
	Object  string     `json:"object"`
	Created int64      `json:"created"`
	Model   string     `json:"model"`
	Choices []choice   `json:"choices"`
	Usage   *chatUsage `json:"usage,omitempty"`
	// Skillbus is what OpenAI's shape has no place for.
	Skillbus *outcome `json:"skillbus,omitempty"`
}

type choice struct {
	Index        int          `json:"index"`
	Message      *chatMessage `json:"message,omitempty"`
	Delta        *chatDelta   `json:"delta,omitempty"`
	FinishReason *string      `json:"finish_reason"`
}

type chatDelta struct {
	Role    string `json:"role,omitempty"`
	Content string `json:"content,omitempty"`
}

type chatUsage struct {
	PromptTokens     int `json:"prompt_tokens"`
	CompletionTokens int `json:"completion_tokens"`
	TotalTokens      int `json:"total_tokens"`
}

type outcome struct {
	User string `json:"user"`
	*events.Reply
}

func usageOf(reply *events.Reply) *chatUsage {
	return &chatUsage{reply.Usage.PromptTokens, reply.Usage.CompletionTokens, reply.Usage.PromptTokens + reply.Usage.CompletionTokens}
}

// complete serves an agent as a model.
func (g *Gateway) complete(w http.ResponseWriter, r *request) error {
	chat, err := readChat(w, r.Request)
	if err != nil {
		return err
	}
	r.at.Agent, r.at.User = chat.Model, cmp.Or(r.caller.User, chat.User)
	if err := g.permit(r); err != nil {
		return err
	}
	key, err := idempotencyKey(r)
	if err != nil {
		return err
	}
	history, said := chat.split()
	if said == "" {
		return Invalid("the last message is empty")
	}
	turn := events.Turn{ID: cmp.Or(key, "chatcmpl-"+nuid.Next()), Text: said, Metadata: chat.Metadata}
	encoded, _ := json.Marshal(turn) // it was decoded from JSON
	if _, problem := events.ParseTurn(encoded); problem != nil {
		return problem
	}
	if r.at.User != "" {
		leave, err := g.limits.enter(r.at)
		if err != nil {
			return err
		}
		defer leave()
	}
	c, err := g.findConversation(r, chat, history, key)
	if err != nil {
		return err
	}
	if r.at.User, turn.Session = c.User, c.Session; c.Fresh {
		const otherFields = 256
		turn.History = latest(history, events.MaxTurnBytes-len(encoded)-otherFields)
	}
	if key == "" {
		w.Header().Set("X-Should-Retry", "false") // OpenAI's clients would send it again as a new turn, tools and all
	}
	answer := completion{ID: turn.ID, Object: "chat.completion", Created: time.Now().Unix(), Model: chat.Model}
	if chat.Stream {
		c.stream(w, r, turn, answer, chat.StreamOptions.IncludeUsage)
		return nil
	}
	reply, err := g.ask(r, turn, nil)
	if err != nil {
		return err
	} else if statusOf(reply) != http.StatusOK {
		return reply.Error
	}
	c.answered(r, &turn, reply.Text)
	answer.Choices = []choice{{Message: &chatMessage{events.RoleAssistant, chatContent(reply.Text)}, FinishReason: new("stop")}}
	answer.Usage, answer.Skillbus = usageOf(reply), &outcome{c.User, reply}
	return JSON(w, answer)
}

// answered must come before the client has the whole answer, and so could send its next request.
func (c *conversation) answered(r *request, turn *events.Turn, text string) {
	if err := c.extend(r.Context(), turn, text); err != nil && r.Context().Err() == nil {
		slog.Warn("a conversation will go on in a new session", "error", err)
	}
}

func (c *conversation) stream(w http.ResponseWriter, r *request, turn events.Turn, chunk completion, withUsage bool) {
	stream := openStream(w)
	defer stream.close()
	chunk.Object = "chat.completion.chunk"
	send := func(delta chatDelta, finish *string) {
		chunk.Choices = []choice{{Delta: &delta, FinishReason: finish}}
		stream.send("", "", chunk)
	}
	send(chatDelta{Role: events.RoleAssistant}, nil)

	// These clients cannot take text back, so an answer that starts over does so in a new paragraph.
	var sent, current strings.Builder
	add := func(delta events.Delta) {
		if delta.Reset {
			current.Reset()
		}
		text := delta.Text
		if text == "" {
			return
		} else if current.Len() == 0 && sent.Len() > 0 {
			text = "\n\n" + text
		}
		current.WriteString(delta.Text)
		sent.WriteString(text)
		send(chatDelta{Content: text}, nil)
	}
	reply, err := c.ask(r, turn, add)
	if err == nil && statusOf(reply) != http.StatusOK {
		err = reply.Error
	}
	if err != nil {
		_, body := explain(r.Request, err)
		stream.send("", "", body)
		return
	}
	rest, continues := strings.CutPrefix(reply.Text, strings.TrimSpace(current.String()))
	add(events.Delta{Text: rest, Reset: !continues})
	c.answered(r, &turn, sent.String())
	chunk.Skillbus = &outcome{c.User, reply}
	send(chatDelta{}, new("stop"))
	if withUsage {
		chunk.Choices, chunk.Skillbus, chunk.Usage = []choice{}, nil, usageOf(reply)
		stream.send("", "", chunk)
	}
	stream.sendText("", "", "[DONE]")
}
