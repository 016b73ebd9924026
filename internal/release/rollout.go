package release

import (
	"cmp"
	"context"

	"skillbus/internal/skill"
)

// Start gives an agent to a share of the users, under rules that hold for the whole rollout.
func (e Editor) Start(ctx context.Context, agent *skill.Agent, rules skill.Rollout, share int) (*Change, error) {
	if err := cmp.Or(checkShare(share), skill.CheckSteps(rules.Steps)); err != nil {
		return nil, err
	}
	version, err := e.store.put(ctx, agent)
	if err != nil {
		return nil, err
	}
	return e.edit(ctx, agent.Name, false, func(e *edit) error {
		switch {
		case e.Rollout != nil:
			return refuse("%s; finish it with \"skillbus rollout %s --to 100\", or roll it back", e.underWay(), e.agent)
		case e.Stable == version:
			return refuse("every user of %s has release %s already, so there is nothing to roll out", e.agent, version.Release)
		case share == 100:
			e.publish(ctx, agent.Folder, version)
			return nil
		}
		e.record(ctx, RolloutStarted, e.Stable.Release, version.Release, share)
		// Each version draws its own users: those whom the last one harmed would make this one look bad.
		e.Rollout = &Rollout{ID: e.change.Number, Canary: version, Share: share, Since: e.change.Time, Salt: version.Release, Rules: rules}
		return e.newRound(ctx)
	})
}

func checkShare(share int) error {
	if share < 1 || share > 100 {
		return refuse("a share is from 1 to 100 percent; to give the canary to nobody, roll it back")
	}
	return nil
}

// Step sets the canary's share. A share of 0 stands for the next step, and 100 makes the canary the stable release.
func (e Editor) Step(ctx context.Context, agent string, share int) (*Change, error) {
	return e.edit(ctx, agent, false, func(e *edit) error {
		if e.Rollout == nil {
			return refuse("no rollout of %s is under way; \"skillbus status %s\" shows how the last one ended", agent, agent)
		}
		next, _ := e.Rollout.Next()
		return e.step(ctx, cmp.Or(share, next))
	})
}

func (e *edit) step(ctx context.Context, share int) error {
	r := e.Rollout
	if err := checkShare(share); err != nil || share == r.Share {
		return err
	}
	if share < 100 {
		e.record(ctx, RolloutStepped, e.Stable.Release, r.Canary.Release, share)
		r.Share, r.Since = share, e.change.Time
		return e.newRound(ctx)
	}
	e.record(ctx, RolloutFinished, e.Stable.Release, r.Canary.Release, 100)
	e.supersede(r.Canary, e.files(ctx, r.Canary.Release))
	e.Rollout = nil
	return nil
}
