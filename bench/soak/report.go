package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"skillbus/pkg/events"
)

func (r *rig) report(e *evidence, violations []violation) {
	say := func(format string, args ...any) { fmt.Fprintf(r.out, format+"\n", args...) }
	struck, outcomes, total := map[string]int{}, map[string]int{}, 0
	for _, round := range e.rounds {
		for _, f := range round.faults {
			struck[f.name]++
			total++
		}
	}
	for _, commits := range e.commits {
		for _, done := range commits {
			outcomes[done.label()]++
		}
	}
	say("\nseed %d: %d turns of %d users under %d faults, with an ack deadline of %s", r.seed, len(e.sent), len(e.inputs), total, r.ackWait)
	say("faults: %s", tally(struck))
	say("outcomes: %s", tally(outcomes))
	say("turns with side effects in the tools' ledger: %d", len(e.ledger))
	say("sends that were not acknowledged, and repeated: %d; replies that only REPLIES had: %d", r.load.refused.Load(), r.load.unheard.Load())
	say("ClickHouse: %+v", e.traced)
	waits := e.waits()
	if times := latencies(waits); len(times) > 0 {
		say("from a turn's ack to its reply: median %.2fs, 99th percentile %.1fs, longest %.1fs", times[len(times)/2].Seconds(), times[len(times)*99/100].Seconds(), times[len(times)-1].Seconds())
	}
	if times := recoveries(e.rounds, waits); len(times) > 0 {
		say("after a worker's death, its last user was served again in: median %.1fs, longest %.1fs, over %d rounds of kills alone",
			times[len(times)/2].Seconds(), times[len(times)-1].Seconds(), len(times))
	}
	if total == 0 && len(e.sent) > 0 {
		cpu, bytes := r.costs(e)
		say("microseconds of CPU a turn: %s\nbytes a turn: %s", tally(cpu), tally(bytes))
	}
	for _, broken := range rules {
		found := slices.DeleteFunc(slices.Clone(violations), func(v violation) bool { return v.rule != broken })
		say("%-18s %d", broken, len(found))
		for _, v := range found[:min(len(found), 8)] {
			say("    %s", v.detail)
		}
	}
}

func (done commit) label() string {
	_, unknown := done.unknownWrite()
	switch {
	case done.resent:
		return "resent"
	case done.held:
		return "held for a person"
	case unknown:
		return "unknown write"
	case done.reply.Status == events.StatusError:
		return string(done.reply.Error.Code)
	}
	return string(done.reply.Status)
}

func tally(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(name, " ", counts[name]))
	}
	return strings.Join(parts, ", ")
}

// wait is an ordinary turn's time in the system.
type wait struct {
	sent, answered time.Time
	// before is when its user last had a reply.
	before time.Time
}

func (e *evidence) waits() (waits []wait) {
	for _, turn := range e.sent {
		replies := e.replies[turn.mailbox]
		if i := slices.IndexFunc(replies, func(stored reply) bool { return stored.ID == turn.id }); i >= 0 && kinds[turn.kind].share > 0 {
			w := wait{sent: turn.at, answered: replies[i].at}
			if i > 0 {
				w.before = replies[i-1].at
			}
			waits = append(waits, w)
		}
	}
	return waits
}

func latencies(waits []wait) (times []time.Duration) {
	for _, w := range waits {
		times = append(times, w.answered.Sub(w.sent))
	}
	slices.Sort(times)
	return times
}

// recoveries has a time for each round that did nothing to the workers but kill them: the longest that any waiting user
// went without a reply, until the next round brought faults of its own.
func recoveries(rounds []round, waits []wait) (times []time.Duration) {
	for i, r := range rounds {
		if !r.abrupt() || slices.ContainsFunc(r.faults, func(f fault) bool { return !f.lingers && !strings.HasPrefix(f.name, "kill-") }) {
			continue
		}
		var longest time.Duration
		for _, w := range waits {
			if i+1 < len(rounds) && w.answered.After(rounds[i+1].start) {
				w.answered = rounds[i+1].start
			}
			if w.sent.Before(r.end) {
				longest = max(longest, min(w.answered.Sub(r.start), w.answered.Sub(w.sent), w.answered.Sub(w.before)))
			}
		}
		times = append(times, longest)
	}
	slices.Sort(times)
	return times
}

// costs is for a run with no faults, in which each process has had one life.
func (r *rig) costs(e *evidence) (cpu, bytes map[string]int) {
	cpu, bytes = map[string]int{}, map[string]int{}
	lives := slices.Clone(r.fleet.lives)
	for _, node := range r.cluster.Nodes {
		lives = append(lives, life{"nats-server", node.Process})
	}
	for _, l := range lives {
		cpu[l.kind] += int(l.CPU().Microseconds()) / len(e.sent)
	}
	for name, size := range e.bytes {
		if each := int(size) / len(e.sent); each > 0 {
			bytes[name] = each
		}
	}
	return cpu, bytes
}
