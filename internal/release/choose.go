package release

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"skillbus/internal/route"
	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

// Current returns an agent's stable release, or "" if there is no such agent.
func (s *Store) Current(ctx context.Context, agent string) (string, error) {
	serving, err := s.serving(ctx, agent)
	return serving.Stable.Release, err
}

func (s *Store) serving(ctx context.Context, agent string) (Serving, error) {
	if events.CheckAgent(agent) != nil {
		return Serving{}, nil
	}
	serving, err := s.servings.Recent(ctx, agent)
	if serving.Stable.Release == "" {
		s.servings.Forget(agent) // it may be published any moment, and made-up names must not fill the cache
	}
	return serving, err
}

// For returns the release that runs a turn, or "" if there is no such agent.
func (s *Store) For(ctx context.Context, env *events.Envelope) (string, error) {
	serving, err := s.serving(ctx, env.Agent)
	release := serving.For(env.User)
	if err != nil || release == "" || env.Session == nil || env.Session.Pending == nil {
		return release, err
	}
	// The customer's answer must not fail because the skill that asked has gone, or has other steps now.
	if pending, _ := route.Confirmation(env); pending != nil && pending.Release != "" && pending.Release != release {
		asked, askedErr := s.Load(ctx, pending.Release)
		current, currentErr := s.Load(ctx, release)
		switch err := errors.Join(askedErr, currentErr); {
		case err == nil && outline(asked.Skill(pending.Skill)) != outline(current.Skill(pending.Skill)):
			return pending.Release, nil
		case err != nil && !errors.Is(err, ErrInvalid):
			return "", err
		}
	}
	return release, nil
}

// For returns a user's release.
func (s *Serving) For(user string) string {
	if s.Rollout != nil && s.Rollout.Includes(user) {
		return s.Rollout.Canary.Release
	}
	return s.Stable.Release
}

// Includes reports whether a user gets the canary.
func (r *Rollout) Includes(user string) bool {
	var buffer [128]byte
	sum := sha256.Sum256(append(append(buffer[:0], r.Salt...), user...))
	return int(binary.BigEndian.Uint64(sum[:])%100) < r.Share
}

// outline describes a skill by what a half-finished run of it depends on: which calls it has, and in which places.
func outline(s *skill.Skill) string {
	if s == nil {
		return ""
	}
	text := fmt.Sprint(s.Name, s.AnswersItself())
	for _, tool := range s.Tools {
		text += " " + tool.Name
	}
	for step := range s.Flow.AllSteps() {
		text += fmt.Sprintf(" (%s %s %s %d %d %d %t)", step.Name, step.Tool, step.Skill, len(step.Then), len(step.Else), len(step.Parallel), step.Fallback != nil)
	}
	for _, used := range s.Uses {
		text += " [" + outline(used) + "]"
	}
	return text
}
