package guard

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"testing"

	"github.com/stretchr/testify/require"

	"skillbus/internal/release"
	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

func newJudge(share int) *judge {
	return &judge{tally: newTally(), rollout: &release.Rollout{Share: share, Round: 1, Rules: skill.DefaultRollout()}}
}

func commit(user any, input int, skill string, status events.Status) *events.Envelope {
	return &events.Envelope{
		Kind: events.KindCommit, User: fmt.Sprint(user), Language: "en", Position: events.Position{Input: uint64(input)},
		Reply: &events.Reply{Status: status, Skill: skill},
	}
}

// The hardest case: nobody else ever fails, nothing is tolerated, and the canary's share is as small as can be.
func TestAngryUsersNeedCompany(t *testing.T) {
	t.Parallel()
	for angry, rolledBack := range map[int]bool{1: false, 2: false, 5: true} {
		j := newJudge(1)
		j.rollout.Rules.Tolerances = skill.Tolerances{}
		var verdict *release.Comparison
		for i := 0; i < 5000 && verdict == nil; i++ {
			verdict = cmp.Or(j.take(commit(i, i, "a", events.StatusOK), stable), j.take(commit(fmt.Sprint("angry", i%angry), i, "b", events.StatusError), canary))
		}
		require.Equal(t, rolledBack, verdict != nil, "%d users: %v", angry, verdict)
		require.NotEmpty(t, j.report().Waiting)
	}
}

func TestANewSkillMayTakeItsShare(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		everyNth           int
		reshaped, ignored  bool
		rolledBack, waited bool
	}{{5, true, false, false, false}, {2, true, false, true, true}, {5, false, false, true, true}, {2, false, true, false, false}} {
		j := newJudge(50)
		if j.reshaped = c.reshaped; c.ignored {
			j.rollout.Rules.Ignore = []string{selection}
		}
		var verdict *release.Comparison
		for i := 0; i < 1000 && verdict == nil; i++ {
			taker := map[bool]string{true: "new", false: "old"}[i%c.everyNth == 0]
			verdict = cmp.Or(j.take(commit(i, i, "old", events.StatusOK), stable), j.take(commit(-1-i, i, taker, events.StatusOK), canary))
		}
		require.Equal(t, c.rolledBack, verdict != nil, "%+v: %v", c, verdict)
		require.Equal(t, c.waited, j.report().Waiting != "", c)
	}
}

func TestAThumbCountsOnceAndCanBeTakenBack(t *testing.T) {
	t.Parallel()
	j := newJudge(50)
	j.take(commit("bob", 1, "a", events.StatusOK), stable)
	j.take(commit("ann", 2, "a", events.StatusOK), canary)
	j.take(commit("ann", 3, "a", events.StatusOK), canary)
	for _, c := range []struct {
		input  int
		rating events.Rating
		down   float64
	}{{2, events.RatingDown, 50}, {2, events.RatingDown, 50}, {99, events.RatingDown, 50}, {2, events.RatingUp, 0}} {
		thumb := commit("ann", c.input, "a", "")
		thumb.Kind, thumb.Feedback = events.KindAside, &events.Feedback{Rating: c.rating}
		j.take(thumb, canary)
		require.InDelta(t, c.down, j.report().Comparisons[feedback].Canary, 1e-9)
	}
}

// With one turn each and two outcomes, the exact chance is a hypergeometric tail.
func TestTheChanceIsCloseToTheExactOne(t *testing.T) {
	t.Parallel()
	choose := func(n, k int) float64 {
		value, _ := new(big.Float).SetInt(new(big.Int).Binomial(int64(n), int64(k))).Float64()
		return value
	}
	for _, c := range [][4]int{{1000, 50, 50, 12}, {1000, 10, 5, 3}, {200, 100, 20, 18}, {400, 120, 30, 21}, {600, 30, 300, 28}} {
		users, drawn, failed, both := c[0], c[1], c[2], c[3]
		cells, exact := make([]*cell, users), 0.0
		for i := range cells {
			if cells[i] = (&cell{turns: 1}); i < drawn {
				cells[i].side = canary
			}
			if i < both || i >= users-(failed-both) {
				cells[i].sums[failures] = 1
			}
		}
		for k := both; k <= min(drawn, failed); k++ {
			exact += choose(failed, k) * choose(users-failed, drawn-k) / choose(users, drawn)
		}
		got := surprise(cells, func(c *cell) float64 { return c.sums[failures] })
		t.Log(c, got, -math.Log(exact))
		require.Less(t, got, -math.Log(exact)+0.5, c)
		require.Greater(t, got, -math.Log(exact)-2.5, c)
	}
}
