package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/tidwall/gjson"
	"github.com/tmaxmax/go-sse"

	"skillbus/pkg/events"
)

// door opens one user's conversation through an interface. Its say asks about an order, and returns the answer.
type door func(o *ours, user string) (say sayFunc, leave func(), err error)

type sayFunc func(ctx context.Context, order int) (string, error)

func (o *ours) turn(order int, more string) []byte {
	return fmt.Appendf(nil, `{"id":"t-%d","text":"`+o.question+`"%s}`, order, order, more)
}

// overNATS is a plain client, which waits for the broker's acknowledgement and then for the reply.
func overNATS(o *ours, user string) (sayFunc, func(), error) {
	replies, err := o.bus.Conn.SubscribeSync(events.OutSubject("bench", user))
	return func(ctx context.Context, order int) (string, error) {
		if _, err := o.bus.Conn.RequestWithContext(ctx, events.InSubject("bench", user), o.turn(order, "")); err != nil {
			return "", err
		}
		reply, err := replies.NextMsgWithContext(ctx)
		if err != nil {
			return "", err
		}
		return gjson.GetBytes(reply.Data, "text").Str, nil
	}, func() { _ = replies.Unsubscribe() }, err
}

var web = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4096}}

func (o *ours) post(ctx context.Context, path string, body []byte, read func(io.Reader) (string, error)) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, o.local.HTTPURL+path, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+adminKey)
	response, err := web.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	return read(response.Body)
}

func field(path string) func(io.Reader) (string, error) {
	return func(body io.Reader) (string, error) {
		data, err := io.ReadAll(body)
		return gjson.GetBytes(data, path).Str, err
	}
}

func overHTTP(o *ours, user string) (sayFunc, func(), error) {
	return func(ctx context.Context, order int) (string, error) {
		return o.post(ctx, "/v1/agents/bench/users/"+user+"/turns", o.turn(order, ""), field("text"))
	}, func() {}, nil
}

// overSSE adds up the deltas, and reports the first of each turn.
func overSSE(first func(order int)) door {
	return func(o *ours, user string) (sayFunc, func(), error) {
		return func(ctx context.Context, order int) (string, error) {
			return o.post(ctx, "/v1/agents/bench/users/"+user+"/turns", o.turn(order, `,"stream":true`), func(body io.Reader) (text string, _ error) {
				for event, err := range sse.Read(body, nil) {
					if err != nil {
						return "", err
					} else if event.Type != "delta" {
						continue
					}
					if text == "" {
						first(order)
					}
					text += gjson.Get(event.Data, "text").Str
				}
				return text, nil
			})
		}, func() {}, nil
	}
}

// overOpenAI names no user, and sends the whole conversation each time.
func overOpenAI(o *ours, _ string) (sayFunc, func(), error) {
	body := []byte(`{"model":"bench","messages":[`)
	return func(ctx context.Context, order int) (string, error) {
		body = fmt.Appendf(body, `{"role":"user","content":"`+o.question+`"}`, order)
		answer, err := o.post(ctx, "/v1/chat/completions", append(bytes.Clone(body), "]}"...), field("choices.0.message.content"))
		quoted, _ := json.Marshal(answer) // a string always encodes
		body = fmt.Appendf(body, `,{"role":"assistant","content":%s},`, quoted)
		return answer, err
	}, func() {}, nil
}
