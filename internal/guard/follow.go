package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"skillbus/internal/bus"
	"skillbus/internal/mailbox"
	"skillbus/internal/release"
	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

const (
	// tick is how often the guard thinks about the next step.
	tick = 500 * time.Millisecond
	// mostLag is how far the guard may be behind the stream, and still take a step.
	mostLag = 2 * time.Second
)

// follower reads one round of a rollout.
type follower struct {
	*guard
	judge
	agent   string
	serving release.Serving
	// read is the last record that was taken in, and unread counts those that could not be.
	read     bus.Record
	unread   int
	reported *release.Report
}

// follow returns nil once the round has ended. After an error it can start again, and comes to the same verdicts.
func (g *guard) follow(ctx context.Context, agent string, serving release.Serving) error {
	r := serving.Rollout
	reshaped, err := g.reshaped(ctx, serving)
	if err != nil {
		return err
	}
	f := &follower{guard: g, judge: judge{tally: newTally(), rollout: r, reshaped: reshaped}, agent: agent, serving: serving}
	f.read.Sequence = r.After
	records, err := g.bus.Follow(ctx, bus.Turns, f.subject(), bus.Start{After: r.After})
	if err != nil {
		return err
	}
	defer records.Stop()
	for due, ended := time.Now(), false; err == nil && !ended; {
		if start := time.Now(); start.After(due) {
			ended, err = f.tend(ctx)
			due = time.Now().Add(min(max(tick, 20*time.Since(start)), release.ReportEvery)) // a report on many users takes a while
			continue
		}
		var record *bus.Record
		if record, err = records.Next(tick / 2); record != nil {
			ended, err = f.receive(ctx, record)
		}
	}
	return err
}

// subject holds the agent's commits and feedback.
func (f *follower) subject() string { return "turn.*." + f.agent + ".*" }

// reshaped reports whether the versions have different skills. A canary that does not load fails every turn anyway.
func (g *guard) reshaped(ctx context.Context, serving release.Serving) (bool, error) {
	before, beforeErr := g.releases.Load(ctx, serving.Stable.Release)
	after, err := g.releases.Load(ctx, serving.Rollout.Canary.Release)
	if err = errors.Join(beforeErr, err); errors.Is(err, release.ErrInvalid) || errors.Is(err, bus.ErrUnreadable) || errors.Is(err, jetstream.ErrObjectNotFound) {
		return true, nil
	}
	return err == nil && !slices.EqualFunc(before.Routed, after.Routed, func(a, b *skill.Skill) bool { return a.Name == b.Name }), err
}

func (f *follower) receive(ctx context.Context, record *bus.Record) (ended bool, _ error) {
	if f.read = *record; mailbox.KindOf(record) == events.KindCheckpoint {
		return false, nil
	}
	env, err := f.mailboxes.Read(ctx, &f.read)
	if errors.Is(err, bus.ErrUnreadable) || errors.Is(err, jetstream.ErrObjectNotFound) {
		f.unread++
		return false, nil
	}
	// A turn that began before the round, or finishes another release's confirmation, speaks for neither side.
	if err != nil || env.Release != f.serving.For(env.User) {
		return false, err
	}
	side := stable
	if env.Release != f.serving.Stable.Release {
		side = canary
	}
	if evidence := f.take(env, side); evidence != nil {
		return true, f.act(ctx, f.agent, func(ctx context.Context) (*release.Change, error) {
			return f.releases.Condemn(ctx, f.agent, f.rollout, *evidence)
		})
	} else if f.over() {
		return true, f.releases.EndRound(ctx, f.agent, f.rollout, f.read.Sequence)
	}
	return false, nil
}

// tend takes the next step if it is due and nothing speaks against it, and otherwise reports.
func (f *follower) tend(ctx context.Context) (ended bool, _ error) {
	last, err := f.bus.Last(ctx, bus.Turns, f.subject())
	if err != nil {
		return false, err
	}
	report := f.report()
	switch {
	case last != nil && last.Sequence > f.read.Sequence && last.Time.Sub(f.read.Time) > mostLag:
		report.Waiting = "the guard has not read the latest turns yet"
	case f.unread*100 > report.Stable.Turns+report.Canary.Turns:
		report.Waiting = fmt.Sprintf("the guard could not read %d turns", f.unread)
	}
	if _, scheduled := f.rollout.Next(); scheduled && report.Waiting == "" && time.Since(f.rollout.Since) >= f.rollout.Rules.Every {
		reason := fmt.Sprintf("no harm was seen in %d turns of %d canary users", report.Canary.Turns, report.Canary.Users)
		return true, f.act(ctx, f.agent, func(ctx context.Context) (*release.Change, error) {
			return f.releases.Promote(ctx, f.agent, f.rollout, reason)
		})
	}
	// Each report is a write to disk, so one with only new counts waits a little.
	if old := f.reported; old != nil {
		age, same := time.Since(old.Updated), old.Waiting == report.Waiting && slices.Equal(old.Comparisons, report.Comparisons)
		if age < 2*tick || same && age < release.ReportEvery {
			return false, nil
		}
	}
	report.Updated, f.reported = time.Now().UTC(), report
	// A report that is lost must not cost the evidence; status says when none has come.
	_ = f.releases.SaveReport(ctx, f.agent, report)
	return false, nil
}
