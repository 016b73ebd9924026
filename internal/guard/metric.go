package guard

import (
	"cmp"
	"math"
	"slices"
	"time"

	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

// metric is something that a turn can be worse in. Selection is apart, since it has a value for each skill.
type metric int

const (
	failures metric = iota
	failedCalls
	feedback
	handoffs
	latency
	tokens
	metrics
)

// names are the keys of the tolerances.
var names = [metrics]string{"failures", "failed_calls", "feedback", "handoffs", "latency", "tokens"}

const selection = "selection"

const (
	// Times are compared as ratios once this is added, so that going from 1 ms to 2 is no harm.
	latencyFloor = 100
	// tokenSlack is a rise that is no harm even from nothing, and tokenCap keeps one huge turn from hiding all others.
	tokenSlack, tokenCap = 50, 50_000
	// The bytes from which a text is no longer short, and from which it is long. A Chinese character has three.
	mediumText, longText = 40, 200
	// noSkill stands for the skill of a turn that none took.
	noSkill = "(no skill)"
)

// excuse takes off a canary's value what the tolerances allow it.
func (m metric) excuse(value float64, t *skill.Tolerances) float64 {
	switch m {
	case latency:
		return value - math.Log1p(t.Latency/100)
	case tokens:
		return (value - tokenSlack) / (1 + t.Tokens/100)
	default:
		return value - [...]float64{t.Failures, t.FailedCalls, t.Feedback, t.Handoffs}[m]/100
	}
}

// show turns a mean into what people read.
func (m metric) show(mean float64) (value float64, unit string) {
	switch m {
	case latency:
		return max(0, math.Exp(mean)-latencyFloor), "ms"
	case tokens:
		return mean, "tokens"
	default:
		return 100 * mean, "%"
	}
}

// turn is what the guard keeps of a commit.
type turn struct {
	input  uint64
	skill  string
	values [metrics]float64
	// given are the segments that the customer chose, and taken those that the version did.
	given, taken []string
}

// measure returns false for a turn that the release did not run.
func measure(env *events.Envelope) (turn, bool) {
	if env.Reply == nil || env.Resent || env.Desk != nil || env.Route.Method == events.RouteHeld {
		return turn{}, false
	}
	t := turn{input: env.Position.Input, skill: cmp.Or(env.Reply.Skill, noSkill), given: []string{"length=long", "language=" + env.Language}}
	if size := len(env.Turn.Text); size < mediumText {
		t.given[0] = "length=short"
	} else if size < longText {
		t.given[0] = "length=medium"
	}
	t.taken = []string{"skill=" + t.skill}
	for i := range env.Calls {
		call := &env.Calls[i]
		if call.Status == events.CallFailed || call.Status == events.CallUnknown {
			t.values[failedCalls] = 1
		}
		if source := "source=" + call.Tool; call.Effect != "" && !slices.Contains(t.taken, source) {
			t.taken = append(t.taken, source)
		}
	}
	switch env.Reply.Status {
	case events.StatusError:
		t.values[failures] = 1
	case events.StatusHandoff:
		t.values[handoffs] = 1
	}
	// The time in queues is left out, as both versions share it.
	var took time.Duration
	for _, timing := range env.Timings {
		took += timing.Duration
	}
	t.values[latency] = math.Log(latencyFloor + 1000*max(0, took.Seconds()))
	t.values[tokens] = float64(min(max(env.Reply.Usage.PromptTokens+env.Reply.Usage.CompletionTokens, 0), tokenCap))
	return t, true
}
