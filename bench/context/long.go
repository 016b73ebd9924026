package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"strings"

	"skillbus/internal/breaker"
	"skillbus/internal/local"
	"skillbus/internal/model"
	"skillbus/internal/model/modeltest"
	"skillbus/internal/skill"
	"skillbus/internal/template"
	"skillbus/pkg/events"
)

const longSkill = `---
name: parcels
description: Tracks the parcels of an order.
state:
  order_id: {pattern: 'order (\d+)'}
tools:
  - {name: track, description: Track a parcel., effect: read, http: {url: "http://127.0.0.1/track"},
     parameters: {type: object, properties: {parcel: {type: string}}}}
---
Help with parcels.`

type longResult struct {
	// history is the most tokens that earlier turns took in any request, and stored the largest session in bytes.
	history, stored  int
	orderShown       bool
	identifiers, got int
}

// playLong holds a conversation in which each turn brings two identifiers: the customer names a parcel, and a tool gives
// its receipt. Then it has the model recall each turn's parcel, which must bring its receipt too.
func playLong(ctx context.Context, turns int) (result longResult, err error) {
	agent, err := skill.LoadValid(&skill.Folder{Name: "long", Files: map[string]skill.File{"skills/parcels/SKILL.md": {Data: []byte(longSkill)}}})
	if err != nil {
		return result, err
	}
	const order = "88412907"
	tools := &player{}
	server := httptest.NewServer(modeltest.Model(func(r *modeltest.Request) modeltest.Answer {
		tools.mu.Lock()
		defer tools.mu.Unlock()
		if r.Purpose() != "execute" {
			return modeltest.Say(words(80))
		}
		said := strings.Fields(r.Said())
		switch {
		case said[0] == "recall" && r.Step() == 0:
			return modeltest.Use(skill.ToolRecall, fmt.Sprintf(`{"query":%q}`, said[1]))
		case said[0] == "recall":
			return modeltest.Say(r.Results()[0])
		case r.Step() > 0:
			return modeltest.Say("That parcel left our warehouse, and is on its way to you. Is there anything else?")
		}
		// The last three messages are the context, its acknowledgement and the user's.
		earlier, context := r.Messages[1:len(r.Messages)-3], r.Messages[len(r.Messages)-3].Content
		state, notes, _ := strings.Cut(strings.TrimSuffix(context, "</context>"), "Earlier:\n")
		result.history = max(result.history, size(earlier...)+size(modeltest.Message{Content: notes})-size(modeltest.Message{}))
		result.orderShown = strings.Contains(state, order)
		return modeltest.Use("track", fmt.Sprintf(`{"parcel":%q}`, said[3]))
	}))
	defer server.Close()
	chat := &local.Chat{Agent: agent, Models: model.New(model.Config{BaseURL: server.URL}, &breaker.Local{}), Tools: tools, User: "customer"}
	random, receipts := rand.New(rand.NewPCG(1, 1)), map[string]string{}
	for turn := 1; turn <= turns; turn++ {
		parcel, receipt := fmt.Sprintf("SF%010d", random.IntN(1e9)), fmt.Sprintf("RC-%06d", random.IntN(1e6))
		text := "Where is parcel " + parcel + " now, please?"
		if turn == 2 {
			text += " It is part of order " + order + "."
		}
		receipts[parcel], tools.result = receipt, fmt.Appendf(nil, `{"receipt":%q,"status":"on its way"}`, receipt)
		env, err := chat.Turn(ctx, events.Turn{Text: text})
		if err != nil {
			return result, err
		}
		result.stored = max(result.stored, len(template.Show(env.Session)))
	}
	for parcel, receipt := range receipts {
		probe := *chat // each question is asked of the same conversation
		env, err := probe.Turn(ctx, events.Turn{Text: "recall " + parcel})
		if err != nil {
			return result, err
		}
		for _, id := range []string{parcel, receipt} {
			if result.identifiers++; strings.Contains(env.Reply.Text, id) {
				result.got++
			}
		}
	}
	return result, nil
}
