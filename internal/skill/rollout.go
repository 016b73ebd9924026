package skill

import (
	"errors"
	"time"

	"skillbus/internal/yamlfile"
)

// Rollout is how a new version reaches its users, and what makes the guard take it back.
type Rollout struct {
	// The shares of users, in percent: 5, 30, 70 and 100. At 100 the new version becomes the stable one.
	Steps []int `yaml:"steps" json:"steps" min:"1"`
	// How long a step lasts at least, before the guard takes the next. Without it, steps are taken by hand.
	Every time.Duration `yaml:"every" json:"every_ns,omitempty"`
	// The turns that each version needs before the guard takes a step: 300. It counts up to 10 from each user.
	MinTurns int `yaml:"min_turns" json:"min_turns" min:"1"`
	// The users that each version needs before the guard takes a step: 30.
	MinUsers   int        `yaml:"min_users" json:"min_users" min:"3"`
	Tolerances Tolerances `yaml:"tolerances" json:"tolerances"`
	// Metrics that the guard leaves alone.
	Ignore []string `yaml:"ignore" json:"ignore,omitempty" enum:"failures,failed_calls,feedback,handoffs,latency,tokens,selection"`

	At yamlfile.Place `yaml:"-" json:"-"`
}

// Tolerances say how much worse than the stable version a new one may be.
type Tolerances struct {
	// Turns that end in an error, in percentage points: 1.
	Failures float64 `yaml:"failures" json:"failures"`
	// Turns with a tool call that failed, even if a policy answered for it, in points: 5.
	FailedCalls float64 `yaml:"failed_calls" json:"failed_calls"`
	// Turns that get a thumb down, in points: 1.
	Feedback float64 `yaml:"feedback" json:"feedback"`
	// Turns that pass to a person, in points: 2.
	Handoffs float64 `yaml:"handoffs" json:"handoffs"`
	// The typical time of a turn, in percent: 30.
	Latency float64 `yaml:"latency" json:"latency"`
	// The mean tokens of a turn, in percent: 20.
	Tokens float64 `yaml:"tokens" json:"tokens"`
	// A skill's share of the turns, up or down, in points: 5.
	Selection float64 `yaml:"selection" json:"selection"`
	// The same, for a version that adds or removes a skill: 30.
	NewSkill float64 `yaml:"new_skill" json:"new_skill"`
}

// DefaultRollout returns the rules of an agent that gives none.
func DefaultRollout() Rollout {
	return Rollout{
		Steps: []int{5, 30, 70, 100}, MinTurns: 300, MinUsers: 30,
		Tolerances: Tolerances{Failures: 1, FailedCalls: 5, Feedback: 1, Handoffs: 2, Latency: 30, Tokens: 20, Selection: 5, NewSkill: 30},
	}
}

// CheckSteps says why shares cannot be a rollout's steps.
func CheckSteps(steps []int) error {
	valid, last := len(steps) > 0, 0
	for _, share := range steps {
		valid, last = valid && last < share && share <= 100, share
	}
	if !valid {
		return errors.New("steps must be rising percentages from 1 to 100, such as 5, 30, 70, 100")
	}
	return nil
}

// The guard starts its evidence afresh at about 6,000 turns of the smaller side, so it could never count many more.
const mostTurns, mostUsers = 3000, 500

func (r *Rollout) check(problems *yamlfile.Problems) {
	if err := CheckSteps(r.Steps); err != nil {
		problems.Errorf(r.At.Key("steps"), "%v", err)
	}
	if r.MinTurns > mostTurns || r.MinUsers > mostUsers {
		problems.Errorf(r.At, "min_turns can be at most %d, and min_users %d; use every to make a step last longer", mostTurns, mostUsers)
	}
}
