package classify

const (
	rivalCount     = 100  // how many of the nearest texts of other classes a class trains against
	rivalCeiling   = 0.18 // the score that a rival may have for nothing; a class's own texts aim at 1
	ownSoftness    = 0.25 // the higher, the less a missed target costs
	rivalSoftness  = 1.6
	centroidShare  = 0.3 // weights are drawn towards this much of the centroid, not towards zero
	describedGain  = 1.5
	describedTexts = 6
	passes         = 6
	minWeight      = 0.004
	// Features in more texts than this are slow to look up, and say little about who the rivals are.
	commonFeature = 400
)

// A linear model scores a text for each class: about 1 for the class's own texts, 0 for unrelated ones.
type linear struct {
	rarity  rarity
	weights []sparse // for each feature, by class
}

// A trainer fits one support vector machine a class. Only near rivals can become support vectors,
// so leaving out the rest keeps the cost of a class nearly constant.
type trainer struct {
	examples []example
	rarity   rarity
	rows     []sparse // the examples, weighed
	columns  []sparse
	members  [][]int // for each class, its examples

	dense, likeness []float32 // scratch, by feature and by example; zero between uses
}

func newTrainer(examples []example, classes, width int) *trainer {
	t := &trainer{
		examples: examples,
		rarity:   newRarity(examples, classes, width),
		rows:     make([]sparse, len(examples)),
		members:  make([][]int, classes),
		dense:    make([]float32, width),
		likeness: make([]float32, len(examples)),
	}
	for i, e := range examples {
		t.rows[i] = t.rarity.weigh(e.features, 0)
		t.members[e.class] = append(t.members[e.class], i)
	}
	t.columns = transpose(t.rows, width)
	return t
}

func (t *trainer) fit() linear {
	weights := make([]sparse, len(t.members))
	triggered := map[int]bool{}
	for _, e := range t.examples {
		if e.role == trigger {
			triggered[e.class] = true
		}
	}
	// A message shares a description's topic but none of its phrasing, so a class with no triggers would always score
	// low, and lose to any that has them.
	gain := describedGain + float32(len(triggered))/float32(len(weights))
	for class := range weights {
		weights[class] = t.fitClass(class)
		if triggered[class] {
			continue
		}
		// Many sentences match something in any text, and need less help.
		damping := sqrt(min(1, describedTexts/float32(max(1, len(t.members[class])))))
		for i := range weights[class] {
			weights[class][i].value *= gain * damping
		}
	}
	return linear{t.rarity, transpose(weights, len(t.dense))}
}

// A constraint asks that an example score at least (sign 1) or at most (sign -1) its target.
type constraint struct {
	example                      int
	sign, target, softness, dual float32
}

// fitClass minimises the squared hinge loss by coordinate descent on the dual.
func (t *trainer) fitClass(class int) sparse {
	centroid := t.centroid(class)
	var constraints []constraint
	for _, i := range t.members[class] {
		c := constraint{example: i, sign: 1, target: 1, softness: ownSoftness}
		if t.examples[i].role == notTrigger {
			c.sign, c.target = -1, 0
		}
		constraints = append(constraints, c)
	}
	for _, i := range t.rivals(class, centroid) {
		constraints = append(constraints, constraint{example: i, sign: -1, target: rivalCeiling, softness: rivalSoftness})
	}

	centroid.addTo(t.dense, centroidShare)
	for range passes {
		for i := range constraints {
			c := &constraints[i]
			row := t.rows[c.example]
			shortfall := c.sign * (c.target - row.dot(t.dense))
			if step := max(-c.dual, (shortfall-c.softness*c.dual)/(1+c.softness)); step != 0 {
				c.dual += step
				row.addTo(t.dense, c.sign*step)
			}
		}
	}
	var weights sparse
	for _, c := range constraints {
		weights = t.drain(weights, c.example, minWeight)
	}
	return weights
}

// centroid is the unit vector of a class's texts, damped so that one repeated word does not rule it.
func (t *trainer) centroid(class int) sparse {
	for _, i := range t.members[class] {
		if t.examples[i].role != notTrigger {
			t.rows[i].addTo(t.dense, 1)
		}
	}
	var sum sparse
	for _, i := range t.members[class] {
		sum = t.drain(sum, i, 0)
	}
	for i := range sum {
		sum[i].value = sqrt(sum[i].value)
	}
	sum.normalize(0)
	return sum
}

func (t *trainer) rivals(class int, centroid sparse) []int {
	defer clear(t.likeness)
	for _, f := range centroid {
		if column := t.columns[f.id]; len(column) <= commonFeature {
			column.addTo(t.likeness, f.value)
		}
	}
	for i, e := range t.examples {
		// What another class refuses is no evidence against this one.
		if e.class == class || e.role == notTrigger {
			t.likeness[i] = 0
		}
	}
	return top(t.likeness, rivalCount, 0)
}

// drain moves the scratch values of an example's features to out, dropping those no larger than floor.
func (t *trainer) drain(out sparse, example int, floor float32) sparse {
	for _, f := range t.rows[example] {
		if v := t.dense[f.id]; v > floor || v < -floor {
			out = append(out, entry{f.id, v})
		}
		t.dense[f.id] = 0
	}
	return out
}
