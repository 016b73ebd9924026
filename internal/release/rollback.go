package release

import (
	"context"
	"slices"
	"strings"
	"time"

	"skillbus/internal/skill"
)

// Undo says what to roll back. The zero value is the canary, or with none, the stable release.
type Undo struct {
	// From, if set, must be the release that goes, so that a second click does not roll back one more.
	From string `json:"from,omitempty"`
	// To chooses among the earlier releases. The start of its name is enough, as it is for From.
	To string `json:"to,omitempty"`
	// Knowledge rolls back the knowledge, and leaves the skills, and any rollout, as they are.
	Knowledge bool `json:"knowledge,omitempty"`
}

// Rollback takes a change back. It returns only when someone asks for it.
func (e Editor) Rollback(ctx context.Context, agent string, undo Undo) (*Change, error) {
	undo.From, undo.To = strings.ToLower(undo.From), strings.ToLower(undo.To)
	return e.edit(ctx, agent, false, func(e *edit) error {
		going, last := e.Stable.Release, e.History[0]
		if e.Rollout != nil && !undo.Knowledge {
			going = e.Rollout.Canary.Release
		}
		switch {
		case !strings.HasPrefix(going, undo.From):
			return refuse("nothing was rolled back: the release to go would be %s, and not %s", going, undo.From)
		case undo == Undo{} && last.Evidence != nil && time.Since(last.Time) < time.Hour:
			// Whoever saw the same harm as the guard does not mean to lose the good release too.
			return refuse("the guard has already rolled back release %s; to go back from %s as well, add --from %s", last.From, going, going)
		case undo.Knowledge:
			return e.rollBackKnowledge(ctx, undo.To)
		case e.Rollout != nil:
			if e.withdrawCanary(ctx); strings.HasPrefix(e.Stable.Release, undo.To) {
				return nil
			}
		}
		return e.rollBackStable(ctx, undo.To)
	})
}

func (e *edit) withdraw(ctx context.Context, action Action, release string, restored Version) {
	e.record(ctx, action, release, restored.Release, 100)
	withdrawal := withdrawalOf(release, e.files(ctx, release), e.files(ctx, restored.Release))
	e.Withdrawn = push(slices.DeleteFunc(e.Withdrawn, func(w Withdrawal) bool { return w.Digest == withdrawal.Digest && w.Release == release }), withdrawal, keptReleases)
	e.Stable = restored
}

func (e *edit) withdrawCanary(ctx context.Context) {
	e.withdraw(ctx, RolledBack, e.Rollout.Canary.Release, e.Stable)
	e.Rollout = nil
}

func (e *edit) rollBackStable(ctx context.Context, to string) error {
	target, err := e.earlier("release", to, func(v Version) (*skill.Agent, error) { return e.store.Load(ctx, v.Release) })
	if err == nil {
		e.withdraw(ctx, RolledBack, e.Stable.Release, VersionOf(target.Folder))
		// Another rollback goes further back, and not forward to a release that this one has passed over.
		e.Earlier = e.Earlier[1+slices.Index(e.Earlier, e.Stable):]
	}
	return err
}

func (e *edit) rollBackKnowledge(ctx context.Context, to string) error {
	target, err := e.earlier("knowledge", to, func(v Version) (*skill.Agent, error) {
		if v.Knowledge == e.Stable.Knowledge {
			return nil, nil
		}
		folder, err := e.store.folder(ctx, v.Release)
		if err != nil {
			return nil, err
		}
		return e.store.WithKnowledge(ctx, e.State, folder)
	})
	if err != nil {
		return err
	}
	version, err := e.spread(ctx, target)
	if err == nil {
		e.withdraw(ctx, KnowledgeRolledBack, e.Stable.Release, version)
	}
	return err
}

// earlier returns what restore makes of the earlier release that is named, or else of the latest that differs from the
// stable one and brings back nothing that was withdrawn.
func (e *edit) earlier(what, name string, restore func(Version) (*skill.Agent, error)) (*skill.Agent, error) {
	for _, version := range e.Earlier {
		if !strings.HasPrefix(version.Release, name) && (what != "knowledge" || !strings.HasPrefix(version.Knowledge, name)) {
			continue
		}
		agent, err := restore(version)
		switch {
		case err != nil:
			return nil, err
		case agent == nil || agent.Folder.Digest() == e.Stable.Release:
			continue
		case name != "" || e.Revives(agent.Folder) == "":
			e.pardon(agent.Folder)
			return agent, nil
		}
	}
	return nil, refuse("%s has no earlier %s to roll back to; \"skillbus status %s\" shows its history", e.agent, strings.TrimSpace(what+" "+name), e.agent)
}
