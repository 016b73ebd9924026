package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// round is some faults that struck together. It ends when everyone who was waiting has been answered.
type round struct {
	faults     []fault
	start, end time.Time
}

func (r round) abrupt() bool {
	return slices.ContainsFunc(r.faults, func(f fault) bool { return f.abrupt })
}

// dealer deals rounds from a deck, and shuffles it again when it runs out.
type dealer struct {
	random     *rand.Rand
	deck, left []fault
}

func (d *dealer) deal(most int) (hand []fault) {
	if len(d.left) == 0 {
		d.left = slices.Clone(d.deck)
		d.random.Shuffle(len(d.left), func(i, j int) { d.left[i], d.left[j] = d.left[j], d.left[i] })
	}
	size := 1 + d.random.IntN(most)
	d.left = slices.DeleteFunc(d.left, func(f fault) bool {
		clash := func(other fault) bool { return f.alone || other.alone || f.needs != "" && f.needs == other.needs }
		if len(hand) == size || slices.ContainsFunc(hand, clash) {
			return false
		}
		hand = append(hand, f)
		return true
	})
	return hand
}

// stuckTime is how long a turn may go unanswered, with nothing wrong any more, before it is given up as lost.
func (p plan) stuckTime() time.Duration { return 12*p.ackWait + time.Minute }

// run keeps up the load and the faults until the plan is met, or some user is stuck.
func (r *rig) run(parent context.Context, deck []fault) (rounds []round, err error) {
	ctx, abandon := context.WithCancel(parent)
	talking, hush := context.WithCancel(ctx)
	var users, lingering sync.WaitGroup
	defer lingering.Wait()
	defer users.Wait()
	defer abandon()
	defer hush()
	for number := range r.users {
		users.Go(func() { r.load.talk(ctx, talking, number) })
	}
	d, healed := dealer{random: rand.New(rand.NewPCG(r.seed, 1<<32)), deck: deck}, true
	for struck, start := 0, time.Now(); healed && parent.Err() == nil && (struck < r.faults || r.load.count() < r.turns); {
		if r.limit > 0 && time.Since(start) > r.limit {
			break
		}
		if sleep(ctx, r.ackWait/5); r.faults == 0 {
			continue
		}
		current := round{faults: d.deal(r.together), start: time.Now()}
		if err := r.strike(ctx, current.faults, d.random, &lingering); err != nil {
			return nil, fmt.Errorf("in the round of %s: %w", names(current.faults), err)
		}
		mended := time.Now()
		healed = until(ctx, r.stuckTime(), func() bool { return len(r.load.waitingSince(mended)) == 0 })
		current.end = time.Now()
		rounds, struck = append(rounds, current), struck+len(current.faults)
		fmt.Fprintf(r.out, "%s %7d turns %4d faults  %4.1fs +%4.1fs  %s\n", current.start.Format(time.TimeOnly), r.load.count(), struck,
			mended.Sub(current.start).Seconds(), current.end.Sub(mended).Seconds(), names(current.faults))
	}
	if hush(); healed {
		// What is still unanswered after this is for the checker to find.
		defer time.AfterFunc(r.stuckTime()+r.longCall(), abandon).Stop()
		users.Wait()
		lingering.Wait()
	}
	return rounds, parent.Err()
}

func (r *rig) strike(ctx context.Context, faults []fault, seeds *rand.Rand, lingering *sync.WaitGroup) error {
	// The longest is a turn that crashes one worker after another.
	limited, cancel := context.WithTimeout(ctx, 2*r.stuckTime()+processPatience)
	defer cancel()
	var striking errgroup.Group
	for _, f := range faults {
		random := rand.New(rand.NewPCG(seeds.Uint64(), 0))
		if f.lingers {
			lingering.Go(func() { _ = f.strike(ctx, r, random) }) // these cannot fail
		} else {
			striking.Go(func() error { return f.strike(limited, r, random) })
		}
	}
	return striking.Wait()
}
