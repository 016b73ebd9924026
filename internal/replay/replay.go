// Package replay reruns recorded turns against an agent's folder, and says what has changed. It calls no tool, and
// writes nothing to the broker.
//
// Each turn starts from its recorded state, so that one difference does not spoil the rest of its conversation. The
// state that it leaves is compared too, which is how an edit that only tells on later turns is found.
package replay

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"

	"skillbus/internal/bus"
	"skillbus/internal/mailbox"
	"skillbus/internal/model"
	"skillbus/internal/release"
	"skillbus/internal/skill"
	"skillbus/internal/task"
	"skillbus/pkg/events"
)

// liveConcurrency is how many turns may wait for the real model at once.
const liveConcurrency = 8

// The reasons for which a turn is not compared.
const (
	SkipNoRun    = "no skill was tried: bad input, a resent id, or no such agent"
	SkipPerson   = "a person had the conversation"
	SkipCutShort = "cut short by a crash or a deadline"
	SkipExpired  = "the turns before it have expired"
)

// Options says how to replay.
type Options struct {
	Bus   *bus.Bus
	Agent *skill.Agent
	// Live, if set, is asked in place of the recorded model answers.
	Live *model.Client
	// AgainstRecording also counts the differences that the live release has from an older release's turns.
	AgainstRecording bool
	// Show prepares a customer's text for the report.
	Show func(string) string
	// Progress, if set, is told how many records have been read, of how many.
	Progress func(read, total int)
}

// Replayer does one thing at a time.
type Replayer struct {
	Options
	archive  archive
	releases *release.Store
	digest   string
}

// New makes a Replayer.
func New(options Options) *Replayer {
	return &Replayer{
		Options: options, archive: archive{Mailboxes: mailbox.New(options.Bus, 0), kept: map[uint64]*events.Envelope{}},
		releases: release.NewStore(options.Bus), digest: options.Agent.Folder.Digest(),
	}
}

// Run replays the chosen turns, and gives each that differs to found, in the stream's order.
func (r *Replayer) Run(ctx context.Context, filter Filter, found func(*Finding) error) (*Summary, error) {
	var live string
	var err error
	if !r.AgainstRecording {
		if live, err = r.releases.Current(ctx, filter.Agent); err != nil {
			return nil, err
		}
	}
	summary, workers := newSummary(), runtime.GOMAXPROCS(0)
	if r.Live != nil {
		workers = liveConcurrency
	}
	for turns, err := range r.chosen(ctx, filter) {
		findings := make([]Finding, len(turns))
		if err == nil {
			err = inParallel(len(turns), workers, func(i int) error { return r.examine(ctx, turns[i], live, &findings[i]) })
		}
		for i := 0; i < len(findings) && err == nil; i++ {
			if summary.add(&findings[i]); findings[i].Differences != nil {
				err = found(&findings[i])
			}
		}
		if err != nil {
			return nil, err
		}
	}
	summary.sort()
	return summary, nil
}

// unfit says why a commit is not the work of the agent's folder, or returns "".
func unfit(env *events.Envelope) string {
	switch {
	case env.Route.Method == events.RouteHeld || env.Desk != nil:
		return SkipPerson
	case env.Reply != nil && env.Reply.Error != nil && !env.Resent && slices.Contains([]events.Code{events.CodeExpired, events.CodeCrashed, events.CodeTimeout}, env.Reply.Error.Code),
		slices.ContainsFunc(env.Calls, func(call events.Call) bool { return call.ErrorClass == task.Lost }):
		return SkipCutShort
	case env.Session == nil || env.Reply == nil || env.Route.Method == "":
		return SkipNoRun
	}
	return ""
}

func (r *Replayer) examine(ctx context.Context, turn Turn, live string, finding *Finding) error {
	if finding.skipped = unfit(turn.Envelope); finding.skipped != "" {
		return nil
	}
	opening, err := r.archive.opening(ctx, turn.Envelope)
	if err != nil || opening == nil {
		finding.skipped = SkipExpired
		return err
	}
	recorded := outcome{Envelope: turn.Envelope}
	recorded.agent, err = r.load(ctx, turn.Release)
	if err = errors.Join(err, r.archive.FillPrefixes(ctx, turn.Envelope)); err != nil {
		return err
	}
	replayed, err := r.rerun(ctx, r.Agent, opening, recorded)
	if err != nil {
		return err
	}
	finding.tokensBefore, finding.tokensAfter = tokensOf(recorded.Envelope), tokensOf(recorded.Envelope)
	c := r.compare(recorded, replayed)
	if c.found != nil && r.Live == nil {
		// Only what the folder does differently from a release, on the same answers, is the folder's doing.
		id := cmp.Or(live, turn.Release)
		control, err := r.load(ctx, id)
		if err != nil {
			return err
		}
		if control != nil {
			before, err := r.rerun(ctx, control, opening, recorded)
			if err != nil {
				return err
			}
			c = r.compare(before, replayed)
			finding.drifted, finding.superseded = c.found == nil && id == turn.Release, c.found == nil && id != turn.Release
		}
	}
	if c.found != nil {
		finding.tokensAfter += c.moreTokens
		finding.describe(turn, c.found, r.Show)
	}
	return nil
}

// load returns a release's agent, or nil if this version of skillbus cannot run it.
func (r *Replayer) load(ctx context.Context, id string) (*skill.Agent, error) {
	if id == r.digest {
		return r.Agent, nil
	}
	agent, err := r.releases.Load(ctx, id)
	if errors.Is(err, release.ErrInvalid) {
		return nil, nil
	}
	return agent, err
}
