package release

import (
	"cmp"
	"context"
	"fmt"

	"skillbus/internal/skill"
)

// Publish makes an agent the stable release. During a rollout, the canary finishes it, and any other new release is
// refused unless it may end the rollout.
func (e Editor) Publish(ctx context.Context, agent *skill.Agent, endRollout bool) (*Change, error) {
	version, err := e.store.put(ctx, agent)
	if err != nil {
		return nil, err
	}
	return e.edit(ctx, agent.Name, true, func(e *edit) error {
		switch r := e.Rollout; {
		case r == nil:
		case r.Canary == version:
			return e.step(ctx, 100)
		case endRollout:
			e.record(ctx, RolloutEnded, r.Canary.Release, e.Stable.Release, 100)
			e.Rollout = nil
		case e.Stable != version:
			return refuse("%s; finish it with \"skillbus rollout %s --to 100\", roll it back, or publish with --end-rollout", e.underWay(), e.agent)
		}
		e.publish(ctx, agent.Folder, version)
		return nil
	})
}

func (e *edit) underWay() string {
	return fmt.Sprintf("a rollout of release %s is under way, at %d%%", e.Rollout.Canary.Release, e.Rollout.Share)
}

func (e *edit) publish(ctx context.Context, folder *skill.Folder, version Version) {
	if e.Stable != version {
		e.record(ctx, Published, e.Stable.Release, version.Release, 100)
		e.supersede(version, folder)
	}
}

// Offer publishes a folder that a server has started with, or has seen saved. Nobody has asked for it in so many words,
// so it is refused if it would undo a later release, a rollout or a rollback.
func (e Editor) Offer(ctx context.Context, agent *skill.Agent) (*Change, error) {
	version, err := e.store.put(ctx, agent)
	if err != nil {
		return nil, err
	}
	return e.edit(ctx, agent.Name, true, func(e *edit) error {
		known := e.Offered == version.Release
		e.Offered, e.touched = version.Release, !known
		if e.Stable == version {
			return nil
		}
		switch revived := e.Revives(agent.Folder); {
		case e.Rollout != nil:
			return refuse("%s; \"skillbus status %s\" shows it", e.underWay(), e.agent)
		case revived != "":
			return refuse("it has the change that was rolled back with release %s; mend that, or use \"skillbus publish\"", revived)
		case known:
			return refuse("release %s has replaced it; \"skillbus publish\" brings it back", e.Stable.Release)
		}
		e.publish(ctx, agent.Folder, version)
		return nil
	})
}

// WithKnowledge returns what the stable release would be with an agent's knowledge.
func (s *Store) WithKnowledge(ctx context.Context, state *State, of *skill.Folder) (*skill.Agent, error) {
	stable, err := s.folder(ctx, state.Stable.Release)
	if err != nil {
		return nil, err
	}
	return withKnowledge(stable, stable, of)
}

// PublishKnowledge gives the skills that run an agent's knowledge, and nothing else of it. A canary gets the change too.
func (e Editor) PublishKnowledge(ctx context.Context, agent *skill.Agent) (*Change, error) {
	return e.edit(ctx, agent.Name, false, func(e *edit) error {
		merged, err := e.store.WithKnowledge(ctx, e.State, agent.Folder)
		if err != nil || merged.Folder.Digest() == e.Stable.Release {
			return err
		}
		version, err := e.spread(ctx, merged)
		if err != nil {
			return err
		}
		e.record(ctx, KnowledgePublished, e.Stable.Release, version.Release, 100)
		e.supersede(version, merged.Folder)
		return nil
	})
}

// spread stores the stable release with other knowledge, and makes the same change in the canary, if there is one.
func (e *edit) spread(ctx context.Context, merged *skill.Agent) (Version, error) {
	version, err := e.store.put(ctx, merged)
	if err != nil || e.Rollout == nil {
		return version, err
	}
	stable, stableErr := e.store.folder(ctx, e.Stable.Release)
	canary, err := e.store.folder(ctx, e.Rollout.Canary.Release)
	if err = cmp.Or(err, stableErr); err != nil {
		return version, err
	}
	next, err := withKnowledge(canary, stable, merged.Folder)
	if err == nil {
		e.Rollout.Canary, err = e.store.put(ctx, next)
	}
	if err != nil {
		return version, err
	}
	if e.Rollout.Canary == version {
		e.record(ctx, RolloutFinished, e.Stable.Release, version.Release, 100) // it had nothing else to bring
		e.Rollout = nil
		return version, nil
	}
	return version, e.newRound(ctx)
}
