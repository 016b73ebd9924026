package bus

// trailSubjects is how many subjects a trail holds, before it starts afresh.
const trailSubjects = 1 << 15

// trail finds the message before each on its subject, for as long as one subscriber gets all of a stream's messages.
// That spares a read, which would wait behind the stream's syncs.
type trail struct {
	// Every message from since to last has been seen.
	since, last uint64
	latest      map[string]uint64
}

// follow notes a first delivery, and returns the sequence before it on its subject, or 0 if that is not known.
func (t *trail) follow(subject string, sequence uint64) uint64 {
	if t.latest == nil || len(t.latest) >= trailSubjects || sequence <= t.last {
		t.latest = map[string]uint64{}
	}
	if sequence != t.last+1 {
		t.since = sequence
	}
	before := t.latest[subject]
	if t.latest[subject], t.last = sequence, sequence; before < t.since {
		return 0
	}
	return before
}
