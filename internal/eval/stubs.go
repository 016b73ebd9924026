package eval

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tidwall/gjson"

	"skillbus/internal/eval/evalcase"
	"skillbus/internal/skill"
	"skillbus/internal/tool"
	"skillbus/pkg/events"
)

// Call implements task.Tools. Only a read can reach a real tool, and only if the runner allows it.
func (t *trial) Call(ctx context.Context, r *tool.Request) tool.Outcome {
	stub := t.stub(r)
	switch {
	case stub == nil && t.Reads != nil && r.Tool.Effect == events.EffectRead:
		return t.Reads.Call(ctx, r)
	case stub == nil:
		t.cannotRun(false, "no stub answers %s %s; add one under tools", r.Tool.Name, r.Arguments)
		return tool.Outcome{Failure: &tool.Failure{Class: tool.Unavailable, Message: "no stub", Unsent: true}}
	case stub.Error != "":
		failure := &tool.Failure{Class: stub.Error, Message: cmp.Or(stub.Message, stub.Error), Unsent: stub.Unsent, Declined: tool.IsAnswer(stub.Error)}
		return tool.Outcome{Failure: failure, Attempts: 1}
	}
	return tool.Outcome{Result: json.RawMessage(stub.Result), Cached: stub.Cached, Attempts: 1}
}

// stub finds a call's answer among the turn's stubs, then the case's, then the file's.
func (t *trial) stub(r *tool.Request) *evalcase.Stub {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, stubs := range []evalcase.Stubs{t.turn.Tools, t.of.Tools, t.of.Shared} {
		for i := range stubs[r.Tool.Name] {
			if stub := &stubs[r.Tool.Name][i]; !t.spent[stub] && fits(stub.When, r.Arguments) {
				t.spent[stub] = stub.Once
				t.unspent += stub.Takes
				return stub
			}
		}
	}
	return nil
}

// Describe implements task.Tools.
func (t *trial) Describe(ctx context.Context, agent *skill.Agent, declared *skill.Tool) (described *skill.Tool, err error) {
	if declared.Parameters != nil {
		return declared, nil
	}
	if err = errors.New("write them in the tool, or use --real-reads"); t.Reads != nil {
		described, err = t.Reads.Describe(ctx, agent, declared)
	}
	if err != nil {
		t.cannotRun(false, "only its MCP server knows the parameters of %s: %v", declared.Name, err)
	}
	return described, err
}

// fits reports whether arguments have all that is wanted. With nothing wanted, any do.
func fits(wanted evalcase.Value, arguments json.RawMessage) bool {
	return wanted == nil || includes(gjson.ParseBytes(arguments), gjson.ParseBytes(wanted))
}

// includes takes 1001 and "1001" for the same, as the tool's schema has settled the type.
func includes(got, wanted gjson.Result) bool {
	switch {
	case wanted.IsObject():
		for key, value := range wanted.ForEach {
			if !includes(got.Get(gjson.Escape(key.Str)), value) {
				return false
			}
		}
		return got.IsObject()
	case wanted.IsArray():
		return got.IsArray() && slices.EqualFunc(got.Array(), wanted.Array(), includes)
	case wanted.Type == gjson.Null || got.Type == gjson.Null:
		return wanted.Type == got.Type
	}
	return got.String() == wanted.String() || got.Str == wanted.Raw
}
