package classify

import "slices"

// closeToNotTrigger is the cosine from which a text counts as a rewording of a not-trigger.
const closeToNotTrigger = 0.5

// rules are what the author of a class stated outright. They overrule the scores.
type rules struct {
	owners, refusers map[string][]int // by canonical text, the classes with it as trigger and as not-trigger

	// The triggers and not-triggers of the classes that have not-triggers.
	texts   []ruleText
	columns []sparse
}

type ruleText struct {
	class   int
	refused bool
}

func newRules(t *trainer) rules {
	r := rules{owners: map[string][]int{}, refusers: map[string][]int{}}
	var rows []sparse
	for class, members := range t.members {
		refuses := slices.ContainsFunc(members, func(i int) bool { return t.examples[i].role == notTrigger })
		for _, i := range members {
			e := t.examples[i]
			switch {
			case e.role == about:
				continue
			case e.role == notTrigger:
				r.refusers[e.key] = append(r.refusers[e.key], class)
			case !slices.Contains(r.owners[e.key], class):
				r.owners[e.key] = append(r.owners[e.key], class)
			}
			if refuses {
				r.texts = append(r.texts, ruleText{class, e.role == notTrigger})
				rows = append(rows, t.rows[i])
			}
		}
	}
	if len(rows) > 0 {
		r.columns = transpose(rows, len(t.dense))
	}
	return r
}

// apply returns the classes that have the text as a trigger, and those that refuse it: for which
// it is a not-trigger, or is close to one and closer than to any trigger.
func (r rules) apply(key string, query sparse) (owners, refusers []int) {
	refusers = slices.Clone(r.refusers[key])
	for _, class := range r.owners[key] {
		if !slices.Contains(refusers, class) {
			owners = append(owners, class)
		}
	}
	if len(r.texts) == 0 {
		return owners, refusers
	}
	cosines := make([]float32, len(r.texts))
	query.multiply(r.columns, cosines)
	for i := 0; i < len(r.texts); {
		class, nearest := r.texts[i].class, i
		for ; i < len(r.texts) && r.texts[i].class == class; i++ {
			if cosines[i] > cosines[nearest] {
				nearest = i
			}
		}
		if r.texts[nearest].refused && cosines[nearest] >= closeToNotTrigger && !slices.Contains(owners, class) {
			refusers = append(refusers, class)
		}
	}
	return owners, refusers
}
