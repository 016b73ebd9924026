package replay

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"skillbus/internal/model"
	"skillbus/internal/skill"
	"skillbus/internal/tool"
	"skillbus/pkg/events"
)

// notRecorded is the error of a call that the recorded turn did not make.
const notRecorded = "the recording has no answer to this"

// recording stands in for the tools and the model of one turn. It has no way to reach a real tool.
type recording struct {
	*events.Envelope

	mu               sync.Mutex
	called, answered []bool
	// lacking says that the turn asked for something that is not there, so that what followed means nothing.
	lacking bool
}

func newRecording(commit *events.Envelope) *recording {
	return &recording{Envelope: commit, called: make([]bool, len(commit.Calls)), answered: make([]bool, len(commit.ModelCalls))}
}

// Call implements task.Tools. It goes by tool and arguments, so that a step which has only moved still gets its result.
func (r *recording) Call(_ context.Context, request *tool.Request) tool.Outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range r.Calls {
		call := &r.Calls[i]
		if r.called[i] || !reached(call) || call.Tool != request.Tool.Name || !bytes.Equal(call.Arguments, request.Arguments) {
			continue
		}
		outcome := tool.Outcome{Result: call.Result, Attempts: call.Attempts, Cached: call.Cached}
		if r.called[i] = true; call.Status != events.CallOK {
			outcome.Failure = &tool.Failure{Class: call.ErrorClass, Message: call.Error, Declined: call.Status == events.CallFailed}
		}
		return outcome
	}
	r.lacking = true
	return tool.Outcome{Failure: &tool.Failure{Class: tool.Unavailable, Message: notRecorded, Unsent: true}}
}

// reached reports whether a call went to a real tool. Built-in tools and skills have no effect of their own.
func reached(call *events.Call) bool {
	return call.Effect != "" && call.Status != events.CallRejected && call.Status != events.CallUnconfirmed
}

// Describe implements task.Tools. An MCP server is not asked either: what it said is in the recorded prompts, and for a
// tool that no model saw, the recorded arguments show what it takes.
func (r *recording) Describe(_ context.Context, _ *skill.Agent, declared *skill.Tool) (_ *skill.Tool, err error) {
	if declared.Parameters != nil {
		return declared, nil
	}
	described, prefixes := *declared, []*events.Prefix{}
	if r.Prompt != nil {
		prefixes = append(prefixes, r.Prompt.Prefix)
	}
	for i := range r.ModelCalls {
		prefixes = append(prefixes, r.ModelCalls[i].Prefix)
	}
	for _, prefix := range prefixes {
		if function := gjson.GetBytes(prefix.Tools, fmt.Sprintf("#(function.name==%q).function", declared.Name)); function.Exists() {
			description := function.Get("description").Str
			if remark := strings.LastIndex(description, " ("); declared.Confirm && remark >= 0 {
				description = description[:remark] // the assembler adds it again
			}
			described.Description = cmp.Or(declared.Description, description)
			described.Parameters, err = skill.NewSchema(json.RawMessage(function.Get("parameters").Raw))
			return &described, err
		}
	}
	var properties []string
	for i := range r.Calls {
		if r.Calls[i].Tool == declared.Name {
			for key := range gjson.ParseBytes(r.Calls[i].Arguments).ForEach {
				properties = append(properties, key.Raw+":{}")
			}
			break
		}
	}
	described.Parameters, err = skill.NewSchema(fmt.Appendf(nil, `{"type":"object","properties":{%s},"additionalProperties":true}`, strings.Join(properties, ",")))
	return &described, err
}

// answer is a model.StandIn. The attempts under one key come back in their order, errors too.
func (r *recording) answer(_ context.Context, key string, _ *model.Request) (model.Response, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range r.ModelCalls {
		call := &r.ModelCalls[i]
		if r.answered[i] || keyOf(call) != key {
			continue
		}
		response := model.Response{Model: call.Model, Message: call.Response, Usage: call.Usage}
		if r.answered[i] = true; call.Error != "" {
			return response, model.RecordedError(call.Error)
		}
		return response, nil
	}
	// The router makes its best guess without an answer, and the turn goes on.
	r.lacking = r.lacking || !strings.HasPrefix(key, string(events.PurposeRoute))
	return model.Response{}, errors.New(notRecorded)
}

// keyOf returns the key that a model call was made under, which the journal changes if it failed.
func keyOf(call *events.ModelCall) string {
	key, _, _ := strings.Cut(call.Key, "!")
	return key
}
