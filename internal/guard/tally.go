package guard

import (
	"math"
	"slices"

	"skillbus/internal/release"
	"skillbus/pkg/events"
)

const (
	// fullTurns is how many of a user's turns count in full towards having enough data.
	fullTurns = 10
	// ratedTurns is how far back a user's thumb still finds its turn.
	ratedTurns = 16
	// A user is in no more segments than this, however many locales they make up.
	userSegments = 48
	// likeness is how alike one user's turns are taken to be. No user weighs more than 1/likeness turns.
	likeness = 0.2
)

// The two sides.
const stable, canary = 0, 1

// tally is one round's turns, by segment and user. Users are what is drawn at random, so they are what is compared.
type tally struct {
	users    map[string]*user
	byName   map[string]*segment
	segments []*segment // the first is all turns
	samples  [2]release.Sample
	// counted is the turns of each side, up to fullTurns from each user.
	counted [2]int
	// progress grows by 1 for each turn or thumb, but ever less for a user who floods. It decides when to look.
	progress float64
}

type segment struct {
	name string
	// given says that the customer chose the segment, so that the skills' shares of it can be compared.
	given bool
	cells []*cell
}

// cell is one user's turns in one segment.
type cell struct {
	segment *segment
	side    int
	turns   float64
	sums    [metrics]float64
	skills  []skillTurns
}

type skillTurns struct {
	name  string
	turns float64
}

type user struct {
	side, turns, events int
	cells               []*cell
	recent              []rated
}

// rated is a turn that may yet get a thumb.
type rated struct {
	input uint64
	// cells has a bit for each of the user's cells that the turn is in.
	cells uint64
	down  float64
}

func newTally() *tally { return &tally{users: map[string]*user{}, byName: map[string]*segment{}} }

func (t *tally) add(name string, side int, turn *turn) {
	u := t.users[name]
	if u == nil {
		u = &user{side: side}
		t.users[name] = u
		t.samples[side].Users++
	}
	if u.turns++; u.turns <= fullTurns {
		t.counted[side]++
	}
	t.samples[side].Turns++
	t.advance(u)
	cells := t.addTo(u, "", true, turn)
	for _, segment := range turn.given {
		cells |= t.addTo(u, segment, true, turn)
	}
	for _, segment := range turn.taken {
		cells |= t.addTo(u, segment, false, turn)
	}
	u.recent = append(u.recent[max(0, len(u.recent)+1-ratedTurns):], rated{input: turn.input, cells: cells})
}

func (t *tally) advance(u *user) {
	u.events++
	t.progress += min(1, math.Sqrt(fullTurns/float64(u.events)))
}

// addTo returns the bit of the user's cell for the segment.
func (t *tally) addTo(u *user, name string, given bool, turn *turn) uint64 {
	i := slices.IndexFunc(u.cells, func(c *cell) bool { return c.segment.name == name })
	if i < 0 {
		if i = len(u.cells); i == userSegments {
			return 0
		}
		s := t.byName[name]
		if s == nil {
			s = &segment{name: name, given: given}
			t.byName[name], t.segments = s, append(t.segments, s)
		}
		u.cells = append(u.cells, &cell{segment: s, side: u.side})
		s.cells = append(s.cells, u.cells[i])
	}
	c := u.cells[i]
	c.turns++
	for m, value := range turn.values {
		c.sums[m] += value
	}
	if j := c.find(turn.skill); j >= 0 {
		c.skills[j].turns++
	} else if given {
		c.skills = append(c.skills, skillTurns{turn.skill, 1})
	}
	return 1 << i
}

// rate sets a turn's thumb. A later one replaces an earlier.
func (t *tally) rate(name string, input uint64, rating events.Rating) {
	u, down := t.users[name], 0.0
	if u == nil {
		return
	} else if rating == events.RatingDown {
		down = 1
	}
	if i := slices.IndexFunc(u.recent, func(r rated) bool { return r.input == input }); i >= 0 {
		for j, c := range u.cells {
			c.sums[feedback] += float64(u.recent[i].cells>>j&1) * (down - u.recent[i].down)
		}
		u.recent[i].down = down
		t.advance(u)
	}
}

func (c *cell) find(skill string) int {
	return slices.IndexFunc(c.skills, func(s skillTurns) bool { return s.name == skill })
}

func (c *cell) share(skill string) float64 {
	if i := c.find(skill); i >= 0 {
		return c.skills[i].turns / c.turns
	}
	return 0
}

// weight is how many independent turns the cell is worth.
func (c *cell) weight() float64 { return c.turns / (1 + (c.turns-1)*likeness) }

// means is the weighted means of one side of a segment.
type means struct {
	users  int
	weight float64
	values [metrics]float64
	skills map[string]float64
}

func (s *segment) means() [2]means {
	sides := [2]means{{skills: map[string]float64{}}, {skills: map[string]float64{}}}
	for _, c := range s.cells {
		sides[c.side].users++
		sides[c.side].weight += c.weight()
	}
	for _, c := range s.cells {
		side := &sides[c.side]
		each := c.weight() / c.turns / side.weight
		for m, sum := range c.sums {
			side.values[m] += each * sum
		}
		for _, skill := range c.skills {
			side.skills[skill.name] += each * skill.turns
		}
	}
	return sides
}
