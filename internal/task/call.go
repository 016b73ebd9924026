package task

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"skillbus/internal/skill"
	"skillbus/internal/template"
	"skillbus/internal/tool"
	"skillbus/pkg/events"
)

// Request is a call that a model or a step asks for.
type Request struct {
	Key       string
	Skill     *skill.Skill
	Tool      *skill.Tool
	Arguments json.RawMessage
	// Veto, if set, can reject the call once its arguments are tidied.
	Veto func(arguments json.RawMessage) error
}

// Call checks a call, makes it, and records it. What became of the call is in its status: an error means that the turn
// itself cannot go on.
func (t *Task) Call(ctx context.Context, r Request) (events.Call, error) {
	call, recorded := t.RecordedCall(r.Key)
	if recorded && call.Tool != r.Tool.Name {
		return call, events.Errorf(events.CodeSkillFailed, "the skill no longer does what it had begun: it called %s, and now calls %s", call.Tool, r.Tool.Name)
	}
	if !recorded {
		var err error
		if call, err = t.admit(ctx, r); err != nil {
			return call, err
		}
	}
	// A recorded call is still open only if it is safe to repeat: Settle has closed the others.
	if call.Status == events.CallStarted {
		if err := t.dispatch(ctx, r, &call); err != nil {
			return call, err
		}
	} else if !recorded {
		t.Record(call)
	}
	if call.Status == events.CallOK {
		t.observe(r.Skill, &call)
	}
	return call, nil
}

func (t *Task) observe(s *skill.Skill, call *events.Call) {
	if len(s.State) == 0 && t.Agent.Awaited[call.Tool] == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	// An answer from the cache may be out of date, so it proves nothing.
	if scope := t.scope(s); !call.Cached {
		scope.Args, scope.Result = template.Object(call.Arguments), template.Data(call.Result)
		t.state.Observe(s, call.Tool, scope)
	}
}

// dispatch makes a call. One with a side effect is made only by the worker that stored its intent.
func (t *Task) dispatch(ctx context.Context, r Request, call *events.Call) error {
	if err := t.intend(ctx, call, r.Tool.Timeout); err != nil {
		return err
	}
	sending := ctx
	if call.Effect == events.EffectWrite {
		// Neither a shutdown nor the turn's limit may cut a write short. Past its deadline, though, another worker may
		// have called it unknown, so a worker that was paused must not send it.
		var cancel context.CancelFunc
		sending, cancel = context.WithDeadline(context.WithoutCancel(ctx), call.Deadline)
		defer cancel()
	}
	outcome := t.Tools.Call(sending, &tool.Request{Skill: r.Skill, Tool: r.Tool, User: t.Env.User, Key: t.idempotencyKey(call.Key), Arguments: call.Arguments, Traceparent: t.Env.Turn.Traceparent})
	if errors.Is(sending.Err(), context.Canceled) {
		return sending.Err()
	}
	call.Status, call.Result, call.Attempts, call.Cached = events.CallOK, outcome.Result, outcome.Attempts, outcome.Cached
	call.Duration, call.Deadline = time.Since(call.Start), time.Time{}
	if f := outcome.Failure; f != nil {
		call.Status, call.ErrorClass, call.Error = events.CallFailed, f.Class, f.Message
		if call.Effect == events.EffectWrite && !f.Unsent && !f.Declined {
			call.Status = events.CallUnknown
		}
	}
	if call.Effect == events.EffectRead {
		t.Record(*call)
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	err := t.checkpoint(ctx, *call)
	if err != nil && call.Effect == events.EffectWrite && call.Status != events.CallUnknown {
		return errors.Join(err, t.Log.Late(ctx, t.Env, *call))
	}
	return err
}

// intend starts a call's time, and stores the intent of one with a side effect. If a slow broker has used up much of
// that time, it starts it again, which the compare-and-set allows only while no other worker has taken over.
func (t *Task) intend(ctx context.Context, call *events.Call, timeout time.Duration) error {
	for tries := 3; ; tries-- {
		call.Start = time.Now().UTC()
		if call.Deadline = call.Start.Add(timeout); call.Effect == events.EffectRead {
			return nil
		}
		if err := t.checkpoint(ctx, *call); err != nil || tries == 1 || time.Since(call.Start) < max(timeout/4, time.Second) {
			return err
		}
	}
}

func (t *Task) checkpoint(ctx context.Context, call events.Call) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.record(call)
	return t.Log.Checkpoint(ctx, t.Env)
}

func (t *Task) idempotencyKey(key string) string {
	at := t.Env.Position
	// The time tells apart two inputs of one sequence, as there are after a restore.
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %d %d %s", at.Mailbox, at.Epoch, at.Input, t.Env.Received.UnixNano(), key))
	return hex.EncodeToString(sum[:16])
}

// Patience returns how long a checkpoint's writer may still be waiting for a call's result. No other worker takes the
// turn over until then.
func Patience(env *events.Envelope) (longest time.Duration) {
	for i := range env.Calls {
		if call := &env.Calls[i]; call.Status == events.CallStarted {
			longest = max(longest, time.Until(call.Deadline))
		}
	}
	return longest
}

// Lost is the class of error of a call whose worker stopped.
const Lost = "lost"

// Settle closes the open calls of a turn that was taken over: every write, or every call if all is set.
func Settle(env *events.Envelope, all bool) {
	for i := range env.Calls {
		if call := &env.Calls[i]; call.Status == events.CallStarted && (all || call.Effect == events.EffectWrite) {
			call.Status, call.ErrorClass, call.Error = events.CallUnknown, Lost, "the worker that made the call stopped before it stored the result"
		}
	}
}

// UnknownWrites returns the writes of a turn that may or may not have happened.
func UnknownWrites(env *events.Envelope) (unknown []events.Call) {
	for _, call := range env.Calls {
		if call.Status == events.CallUnknown && call.Effect == events.EffectWrite {
			unknown = append(unknown, call)
		}
	}
	return unknown
}
