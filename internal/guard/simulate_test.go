package guard

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"skillbus/internal/release"
	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

var full = flag.Bool("full", false, "make every scenario's runs, for the figures in docs/releases.md")

// scenario is a population, and what the canary does to it.
type scenario struct {
	name  string
	share int
	// turns is how many canary turns a run lasts, beside the flooder's.
	turns int
	// strict sets every tolerance to nothing.
	strict bool
	// harm changes the odds of a canary's turn.
	harm func(*odds)
	// A run counts if the canary is rolled back. The share of such runs must be in this range.
	least, most float64
	// quick is how many runs an ordinary test makes, and runs how many a full one does, if not 100.
	quick, runs int
}

// odds is what a turn is drawn from.
type odds struct {
	language, tool               string
	length, skill                int
	failure, thumb, handoff      float64
	milliseconds, tokens, misled float64
}

// visitor has traits of their own, which all their turns share.
type visitor struct {
	name, language        string
	side, left, favourite int
	luck, temper, pace    float64
}

var (
	simulatedSkills = []string{"orders", "logistics", "refund", "advice", "after-sales", "small-talk"}
	simulatedTools  = []string{"get_order", "track_parcel", "get_order", "search", "open_ticket", ""}
	simulatedText   = strings.Repeat("x", 2*longText)
)

// simulate runs a rollout, in which 20 users talk at a time and one more sends a third of all turns, which all fail and
// get a thumb down. It returns the canary's turns at the rollback, or 0 if there was none.
func (s *scenario) simulate(seed uint64) int {
	random := rand.New(rand.NewPCG(seed, uint64(s.share)))
	rollout := &release.Rollout{Share: s.share, Salt: strconv.FormatUint(seed, 16), Round: 1, Rules: skill.DefaultRollout()}
	if s.strict {
		rollout.Rules.Tolerances = skill.Tolerances{}
	}
	// Each trait is log-normal with a mean of 1: the unluckiest tenth of the users fail six times as often as the luckiest.
	trait := func(spread float64) float64 { return math.Exp(spread*random.NormFloat64() - spread*spread/2) }
	arrivals := 0
	arrive := func() *visitor {
		arrivals++
		v := &visitor{name: strconv.Itoa(arrivals), language: "en", left: 1 + int(3.5*random.ExpFloat64()), favourite: random.IntN(6), luck: trait(0.7), temper: trait(1), pace: trait(0.4)}
		if draw := random.Float64(); draw < 0.2 {
			v.language = "zh"
		} else if draw < 0.25 {
			v.language = "de"
		}
		if rollout.Includes(v.name) {
			v.side = canary
		}
		return v
	}
	flooder, talking := arrive(), make([]*visitor, 20)
	flooder.side, flooder.luck, flooder.temper = int(seed%2), 1e9, 1e9
	j := &judge{tally: newTally(), rollout: rollout}
	for input, seen := uint64(1), 0; seen < s.turns; input++ {
		v := flooder
		if i := random.IntN(30); i < len(talking) {
			if talking[i] == nil || talking[i].left == 0 {
				talking[i] = arrive()
			}
			v = talking[i]
			v.left--
			seen += v.side
		}
		env, thumb := s.draw(random, v, input)
		verdict := j.take(env, v.side)
		if env.Feedback = (&events.Feedback{Rating: events.RatingDown}); thumb && verdict == nil {
			verdict = j.take(env, v.side)
		}
		if verdict != nil {
			return max(seen, 1)
		} else if j.over() {
			rollout.Round++
			j = &judge{tally: newTally(), rollout: rollout}
		}
	}
	return 0
}

func (s *scenario) draw(random *rand.Rand, v *visitor, input uint64) (_ *events.Envelope, thumb bool) {
	o := odds{language: v.language, length: 1 + int(50*random.ExpFloat64()), skill: v.favourite, failure: 0.05, thumb: 0.02, handoff: 0.02, milliseconds: 800, tokens: 1500}
	if random.IntN(2) == 0 {
		o.skill = random.IntN(6)
	}
	if o.tool = simulatedTools[o.skill]; s.harm != nil && v.side == canary {
		s.harm(&o)
	}
	if random.Float64() < o.misled {
		o.skill = 0
	}
	env := &events.Envelope{
		Kind: events.KindCommit, User: v.name, Language: o.language, Position: events.Position{Input: input},
		Turn:    events.Turn{Text: simulatedText[:min(o.length, len(simulatedText))]},
		Reply:   &events.Reply{Status: events.StatusOK, Skill: simulatedSkills[o.skill], Usage: events.Usage{PromptTokens: int(o.tokens * v.pace * random.ExpFloat64())}},
		Timings: []events.Timing{{Duration: time.Duration(o.milliseconds * v.pace * math.Exp(0.6*random.NormFloat64()) * 1e6)}},
	}
	call := events.Call{Tool: o.tool, Effect: events.EffectRead, Status: events.CallOK}
	if random.Float64() < o.failure*v.luck {
		env.Reply.Status = events.StatusError
	} else if random.Float64() < o.handoff*v.temper {
		env.Reply.Status = events.StatusHandoff
	}
	if random.Float64() < 0.04*v.luck {
		call.Status = events.CallFailed
	}
	if o.tool != "" {
		env.Calls = []events.Call{call}
	}
	return env, random.Float64() < o.thumb*v.temper
}

func failing(where func(*odds) bool, rate float64) func(*odds) {
	return func(o *odds) {
		if where == nil || where(o) {
			o.failure = rate
		}
	}
}

var scenarios = []scenario{
	{name: "identical", share: 5, turns: 1000, most: 0.05, quick: 10, runs: 300},
	{name: "identical", share: 70, turns: 30_000, most: 0.05},
	{name: "identical, no tolerances", share: 5, turns: 1000, strict: true, most: 0.05, runs: 300},
	{name: "identical, no tolerances", share: 30, turns: 1000, strict: true, most: 0.05, quick: 60, runs: 1000},
	{name: "identical, no tolerances", share: 70, turns: 30_000, strict: true, most: 0.05},
	{name: "failures 5% to 20%", share: 5, turns: 300, harm: failing(nil, 0.2), least: 0.95, most: 1, quick: 200, runs: 2000},
	{name: "failures 5% to 20%", share: 30, turns: 300, harm: failing(nil, 0.2), least: 0.7, most: 1, runs: 1000},
	{name: "failures 5% to 20%", share: 30, turns: 600, harm: failing(nil, 0.2), least: 0.95, most: 1, runs: 1000},
	{name: "failures 5% to 10%", share: 30, turns: 6000, harm: failing(nil, 0.1), least: 0.8, most: 1},
	{name: "failures 5% to 6%", share: 30, turns: 6000, harm: failing(nil, 0.06), most: 0.05},
	{name: "German 5% to 50%, the rest to 3%", share: 30, turns: 3000, least: 0.9, most: 1, quick: 10, harm: func(o *odds) {
		o.failure = map[bool]float64{true: 0.5, false: 0.03}[o.language == "de"]
	}},
	{name: "long texts 5% to 50%", share: 30, turns: 6000, harm: failing(func(o *odds) bool { return o.length >= longText }, 0.5), least: 0.9, most: 1, quick: 10},
	{name: "one tool 5% to 25%", share: 30, turns: 3000, harm: failing(func(o *odds) bool { return o.tool == "search" }, 0.25), least: 0.9, most: 1, quick: 10},
	{name: "thumbs down 2% to 10%", share: 30, turns: 3000, harm: func(o *odds) { o.thumb = 0.1 }, least: 0.9, most: 1, quick: 10},
	{name: "hand-offs 2% to 10%", share: 30, turns: 3000, harm: func(o *odds) { o.handoff = 0.1 }, least: 0.9, most: 1, quick: 10},
	{name: "twice the time", share: 30, turns: 3000, harm: func(o *odds) { o.milliseconds *= 2 }, least: 0.9, most: 1, quick: 10},
	{name: "twice the tokens", share: 30, turns: 3000, harm: func(o *odds) { o.tokens *= 2 }, least: 0.9, most: 1, quick: 10},
	{name: "one skill takes a fifth of the others' turns", share: 30, turns: 3000, harm: func(o *odds) { o.misled = 0.2 }, least: 0.9, most: 1, quick: 10},
}

func TestSimulatedRollouts(t *testing.T) {
	t.Parallel()
	for _, s := range scenarios {
		count := s.quick
		if *full {
			count = cmp.Or(s.runs, 100)
		} else if count == 0 {
			continue
		}
		t.Run(fmt.Sprintf("%s at %d%% for %d", s.name, s.share, s.turns), func(t *testing.T) {
			t.Parallel()
			var caught []int
			for seed := range uint64(count) {
				if at := s.simulate(seed); at > 0 {
					caught = append(caught, at)
				}
			}
			slices.Sort(caught)
			share := float64(len(caught)) / float64(count)
			t.Logf("%s | %d%% | %d | %.1f%% of %d | median %v", s.name, s.share, s.turns, 100*share, count, caught[len(caught)/2:min(len(caught), len(caught)/2+1)])
			require.GreaterOrEqual(t, share, s.least)
			require.LessOrEqual(t, share, s.most)
		})
	}
}
