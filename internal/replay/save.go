package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"skillbus/internal/eval"
	"skillbus/internal/eval/evalcase"
	"skillbus/internal/session"
	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

// Bounds on what is saved: the cases of one command, and the turns of one case.
const (
	maxCases = 1000
	maxTurns = 32
)

// Cases makes eval cases of the chosen turns, by skill. Each is masked, and has been seen to pass, except that a golden
// one fails until its skill is mended. A turn that makes no such case goes to left, with the reason.
func (r *Replayer) Cases(ctx context.Context, filter Filter, left func(id, reason string)) (map[*skill.Skill]*evalcase.File, error) {
	files, saved, count := map[*skill.Skill]*evalcase.File{}, map[string]bool{}, 0
	for _, s := range r.Agent.Skills {
		cases, _ := evalcase.Load(s) // a broken file is for eval to report
		for _, c := range cases {
			saved[c.Name] = true
		}
	}
	for turns, err := range r.chosen(ctx, filter) {
		if err != nil {
			return nil, err
		}
		for _, turn := range turns {
			if count++; count > maxCases {
				return nil, fmt.Errorf("more than %d turns are chosen; pick fewer with --sample, --turn or the other filters", maxCases)
			}
			owner, file, reason, err := r.caseOf(ctx, turn, saved)
			switch {
			case err != nil:
				return nil, err
			case file == nil:
				left(turn.Turn.ID, reason)
			case files[owner] == nil:
				files[owner] = file
			default:
				all := files[owner]
				all.Positive, all.Negative = append(all.Positive, file.Positive...), append(all.Negative, file.Negative...)
			}
		}
	}
	return files, nil
}

// caseOf makes a case of a turn, or says why there is none.
func (r *Replayer) caseOf(ctx context.Context, turn Turn, saved map[string]bool) (_ *skill.Skill, _ *evalcase.File, reason string, _ error) {
	if reason = unfit(turn.Envelope); reason != "" {
		return nil, nil, reason, nil
	}
	name := fmt.Sprintf("%.40s (%s, %d)", newDisguise(turn.User, false).text(session.Said(&turn.Turn)), turn.Received.Format("2006-01-02"), turn.Sequence)
	if saved[name] {
		return nil, nil, "it is saved already", nil
	}
	owner := r.owner(turn.Envelope)
	if owner == nil {
		return nil, nil, "the folder has no skill named " + turn.Reply.Skill, nil
	}
	commits, err := r.conversation(ctx, turn)
	if err != nil {
		return nil, nil, "", err
	}
	faulty := turn.Reply.Error != nil && turn.Reply.Error.Code == events.CodeSkillFailed
	file, reason, err := r.shortest(ctx, owner, commits, name, func(*evalcase.File) {})
	switch {
	case faulty && file != nil:
		expectMended(file)
	case faulty && err == nil: // the folder may be mended already
		file, reason, err = r.shortest(ctx, owner, commits, name, expectMended)
	}
	return owner, file, r.Show(reason), err
}

// shortest finds the shortest end of a conversation whose case, once adjusted, passes.
func (r *Replayer) shortest(ctx context.Context, owner *skill.Skill, commits []*events.Envelope, name string, adjust func(*evalcase.File)) (_ *evalcase.File, reason string, err error) {
	last := commits[len(commits)-1]
	for length := 1; length < 2*len(commits); length *= 2 {
		end := commits[max(0, len(commits)-length):]
		var opening *events.Envelope
		if opening, err = r.archive.opening(ctx, end[0]); opening == nil {
			break
		}
		for _, lifelike := range []bool{false, true} {
			c := newDisguise(last.User, lifelike).conversation(owner, opening, end)
			c.Name = name
			file := &evalcase.File{Kind: evalcase.Sampled, Positive: []evalcase.Case{c}}
			if adjust(file); last.Reply.Skill == "" && len(r.Agent.Routed) > 1 {
				file.Positive, file.Negative = nil, file.Positive
			}
			if reason, err = try(ctx, owner, file); reason == "" || err != nil {
				return file, "", err
			}
		}
	}
	return nil, cmp.Or(reason, SkipExpired), err
}

// expectMended makes the case of a fault in a skill's own files demand its cure. As recorded, it would block the cure.
func expectMended(file *evalcase.File) {
	for i := range file.Positive {
		c := &file.Positive[i]
		last := &c.Turns[len(c.Turns)-1]
		if c.Kind, last.Status = evalcase.Golden, ""; last.Reply != nil {
			last.Reply = &evalcase.Reply{Excludes: []string{last.Reply.Equals}}
		}
	}
}

// owner returns the skill that answered. A turn that none took is a negative case of the nearest.
func (r *Replayer) owner(commit *events.Envelope) *skill.Skill {
	if commit.Reply.Skill != "" {
		return r.Agent.Skill(commit.Reply.Skill)
	}
	for _, name := range commit.Route.Alternatives {
		if r.Agent.Routes(name) {
			return r.Agent.Skill(name)
		}
	}
	return r.Agent.Routed[0]
}

// conversation returns a turn and those before it, in order, with their model calls.
func (r *Replayer) conversation(ctx context.Context, turn Turn) ([]*events.Envelope, error) {
	commits := []*events.Envelope{turn.Envelope}
	for earlier, err := range session.Earlier(ctx, r.archive.Mailboxes, turn.Envelope) {
		if err != nil {
			return nil, err
		} else if len(commits) == maxTurns || unfit(earlier) != "" {
			break
		}
		commits = append(commits, earlier)
	}
	slices.Reverse(commits)
	return commits, nil
}

// try runs a file of one case as it will be read from disk, and says why it does not pass.
func try(ctx context.Context, s *skill.Skill, file *evalcase.File) (reason string, _ error) {
	data, err := file.Marshal()
	if err != nil {
		return "it cannot be written as YAML: " + err.Error(), nil
	}
	cases, problems := evalcase.Parse(s, "", skill.File{Data: data})
	if len(problems) > 0 {
		return problems[0].Message, nil
	}
	report, err := (&eval.Runner{Models: noModel}).Run(ctx, s.Agent, []eval.Suite{{Skill: s.Name, Cases: cases}})
	if err != nil || report.Total.Passed == 1 {
		return "", err
	}
	return "its case does not pass: " + report.Skills[0].Cases[0].Reason(), nil
}
