// Package classify ranks classes for a text, in any language, from a few examples of each and with no model.
package classify

// Class is something that a text can be routed to. It learns from all of its texts, the name included.
type Class struct {
	Name, Description     string
	Triggers, NotTriggers []string
	// Hints are more texts about the class, such as what its tools do. They count only where there are no triggers.
	Hints []string
	// Vectors optionally holds embeddings of the description, then of each trigger.
	// The description keeps its place, with a nil vector, when it is empty.
	Vectors [][]float32
}

// Model ranks classes. It is safe for concurrent use.
type Model struct {
	names      []string
	ids        map[uint64]int32
	topics     topics
	linear     linear
	embeddings embeddings
	rules      rules
	centroids  []sparse
	described  []bool // by class: it has no triggers

	lexical, blended calibration // without a vector, and with one
}

// Train builds a model. The same classes always give the same model.
func Train(classes []Class) *Model {
	c := newCorpus(classes)
	t := newTrainer(c.examples, c.classes, len(c.ids))
	m := &Model{
		ids:        c.ids,
		topics:     c.topics,
		linear:     t.fit(),
		embeddings: newEmbeddings(c.examples, c.classes),
		rules:      newRules(t),
	}
	for i, class := range classes {
		m.names = append(m.names, class.Name)
		m.described = append(m.described, len(class.Triggers) == 0)
		m.centroids = append(m.centroids, t.centroid(i))
	}
	trials := holdOut(c)
	m.lexical, _ = calibrate(trials, c.classes, 0)
	m.blended = calibrateBlend(trials, c.classes)
	return m
}
