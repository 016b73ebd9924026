package classify

const (
	folds        = 5
	enoughTrials = 600 // each fold costs a training run, and two numbers need no more than this
)

// A trial is a trigger, scored by a model that was trained without it.
type trial struct {
	class             int
	lexical, semantic []float32 // semantic is nil without embeddings
}

// holdOut cross-validates the triggers.
func holdOut(c *corpus) []trial {
	var trials []trial
	assigned := assignFolds(c)
	for fold := 0; fold < folds && len(trials) < enoughTrials; fold++ {
		var kept, held []example
		for i, e := range c.examples {
			if assigned[i] == fold {
				held = append(held, e)
			} else {
				kept = append(kept, e)
			}
		}
		if len(held) == 0 {
			continue
		}
		model := newTrainer(kept, c.classes, len(c.ids)).fit()
		vectors := newEmbeddings(kept, c.classes)
		for i := 0; i < len(held); i += max(1, len(held)/enoughTrials) {
			e := held[i]
			scores := make([]float32, c.classes)
			model.rarity.weigh(e.features, 0).multiply(model.weights, scores)
			trials = append(trials, trial{e.class, scores, vectors.score(e.embedding, scores)})
		}
	}
	return trials
}

// assignFolds deals out the triggers in turn, and gives -1 to what is never held out.
func assignFolds(c *corpus) []int {
	triggers, copies := make([]int, c.classes), map[string]int{}
	for _, e := range c.examples {
		if e.role == trigger {
			triggers[e.class]++
			copies[e.key]++
		}
	}
	assigned, next := make([]int, len(c.examples)), 0
	for i, e := range c.examples {
		assigned[i] = -1
		// A class must keep something to be recognised by, and a copy left behind gives the answer away.
		if e.role == trigger && triggers[e.class] > 1 && copies[e.key] == 1 {
			assigned[i] = next % folds
			next++
		}
	}
	return assigned
}
