package review

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"skillbus/internal/mask"
	"skillbus/internal/route"
	"skillbus/internal/skill"
)

// Kind is what a proposal adds. None changes a name or a description, or takes anything away.
type Kind string

// The kinds of proposal.
const (
	Trigger    Kind = "trigger"
	NotTrigger Kind = "not_trigger"
	Lesson     Kind = "lesson"
)

// Proposal is one addition to one skill.
type Proposal struct {
	// ID comes from the kind, the skill and the text, so it is the same in the next review.
	ID    string `json:"id"`
	Kind  Kind   `json:"kind"`
	Skill string `json:"skill"`
	Text  string `json:"text"`
	Why   string `json:"why"`
	Seen
	// File is the path within the agent's folder, and Diff the change to it, in unified form.
	File string `json:"file"`
	Diff string `json:"diff"`
}

const (
	// How many proposals of a kind one skill gets, and how many can rest on one user alone.
	perSkill, perUser = 5, 3
	// The characters that a trigger may have. A longer text is a story, and is likelier to hold personal details.
	shortestTrigger, longestTrigger = 3, 120
	longestAnswer                   = 400
)

// lead is a row that may become a proposal.
type lead struct {
	Skill string `ch:"of"`
	Text  string `ch:"said"`
	// Other is the skill that took the turn, the operator's answer, or the tool.
	Other string `ch:"other"`
	User  string `ch:"who"`
	Seen
}

// source finds leads, and words those that still hold for the agent as it is. A lead that does not has no text.
type source struct {
	kind  Kind
	sql   string
	words func(s *skill.Skill, l *lead) (text, why string)
}

const (
	leadOf    = `argMax(text, time) AS said, argMax(user, time) AS who, ` + seen
	wentWell  = `status IN ('ok', 'needs_confirmation') AND rating != 'down'`
	bestLeads = ` ORDER BY users DESC, n DESC, of, said LIMIT 200 BY of LIMIT 5000`
)

var sources = []source{
	{Trigger, `SELECT skill AS of, '' AS other, ` + leadOf + ` FROM bot_turns
		WHERE ` + inPeriod + ` AND route_method = 'model' AND skill = routed_skill AND ` + wentWell + ` GROUP BY skill, ` + gist + bestLeads,
		func(s *skill.Skill, l *lead) (text, why string) {
			// A text that the router is sure of needs no trigger, or else is another skill's now.
			if text = asTrigger(l, s); route.Classifier(s.Agent).Rank(text, nil, 1).Sure {
				return "", ""
			}
			return text, "a model had to route it, and the skill then answered"
		}},
	{NotTrigger, `SELECT routed_skill AS of, toString(argMax(skill, time)) AS other, ` + leadOf + ` FROM bot_turns
		WHERE ` + inPeriod + ` AND ` + passedOn + ` AND ` + wentWell + ` GROUP BY routed_skill, ` + gist + bestLeads,
		func(s *skill.Skill, l *lead) (text, why string) {
			if text = asTrigger(l, s); route.Classifier(s.Agent).Rank(text, nil, 1).Candidates[0].Name != s.Name {
				return "", ""
			}
			return text, "it was routed here, and passed on to " + l.Other
		}},
	{Lesson, `SELECT skill AS of, argMax(answer, time) AS other, ` + leadOf + ` FROM (
			SELECT skill, text, case_id, time, user, id, epoch, input FROM bot_turns WHERE ` + inPeriod + ` AND status = 'handoff'
		) AS asked INNER JOIN (
			SELECT case_id, argMax(reply, length(reply)) AS answer FROM desk_actions WHERE ` + inPeriod + ` AND reply != '' AND error_class = '' GROUP BY case_id
		) AS answered USING case_id GROUP BY skill, ` + gist + bestLeads,
		func(s *skill.Skill, l *lead) (text, why string) {
			question, answer := asTrigger(l, s), plain(l.Other, l.User)
			if question == "" || answer == "" || utf8.RuneCountInString(answer) > longestAnswer {
				return "", ""
			}
			return fmt.Sprintf("Asked %q, a colleague answered: %s", question, answer), "the skill handed this question to a person"
		}},
	{Lesson, `SELECT skill AS of, toString(tool) AS other, ` + leadOf + ` FROM (
			SELECT skill, tool, error AS text, time, user, id, epoch, input FROM calls WHERE ` + inPeriod + ` AND status = 'failed' AND error_class = 'refused'
		) GROUP BY skill, tool, ` + gist + ` HAVING users >= 3` + bestLeads,
		func(s *skill.Skill, l *lead) (text, why string) {
			if s.Tool(l.Other) == nil {
				return "", ""
			}
			refusal := excerpt(withoutNumbers(httpStatus.ReplaceAllString(plain(l.Text, l.User), "")))
			return fmt.Sprintf("The tool %s has often refused with %q. Check for this before you call it.", l.Other, refusal), "the model keeps making a call that is refused"
		}},
}

func (r *reviewer) propose(ctx context.Context) error {
	for _, source := range sources {
		var leads []lead
		if err := r.query(ctx, &leads, source.sql); err != nil {
			return err
		}
		bySkill, byUser, total := map[string]int{}, map[string]int{}, 0
		for i := range leads {
			l, s := &leads[i], r.agent.Skill(leads[i].Skill)
			if s == nil || total == listed || bySkill[l.Skill] == perSkill || l.Users == 1 && byUser[l.User] == perUser {
				continue
			}
			p := Proposal{Kind: source.kind, Skill: s.Name, Seen: l.Seen}
			p.Text, p.Why = source.words(s, l)
			p.ID = fmt.Sprintf("%.4x", sha256.Sum256(fmt.Appendf(nil, "%s %q %q", p.Kind, p.Skill, strings.ToLower(p.Text))))
			if p.Text != "" && !slices.ContainsFunc(r.Proposals, func(other Proposal) bool { return other.ID == p.ID }) && p.Refresh(r.agent) == nil {
				r.Proposals, total = append(r.Proposals, p), total+1
				bySkill[l.Skill]++
				byUser[l.User]++
			}
		}
	}
	return nil
}

var (
	longNumber = regexp.MustCompile(`[#A-Za-z-]*\p{Nd}{3}[\p{Nd}A-Za-z-]*`)
	httpStatus = regexp.MustCompile(`^HTTP \d+`)
)

// withoutNumbers drops order numbers and the like, which are one customer's, and say nothing of what they want.
func withoutNumbers(text string) string {
	return strings.Join(strings.Fields(longNumber.ReplaceAllString(text, "")), " ")
}

// plain makes one masked line, with nothing hidden in it, and no braces for the loader to fill parameters into.
func plain(text, user string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		} else if !unicode.IsPrint(r) || r == '{' || r == '}' || r == utf8.RuneError {
			return -1
		}
		return r
	}, text)
	if text = mask.Text(text); len(user) >= 3 {
		name := regexp.MustCompile(`(?i)(^|[^A-Za-z0-9])` + regexp.QuoteMeta(strings.ToValidUTF8(user, "?")) + `($|[^A-Za-z0-9])`)
		text = name.ReplaceAllString(text, "${1}[user]${2}")
	}
	return strings.Join(strings.Fields(text), " ")
}

// asTrigger returns "" for a text that would make a poor one.
func asTrigger(l *lead, s *skill.Skill) string {
	text := withoutNumbers(plain(l.Text, l.User))
	if length := utf8.RuneCountInString(text); length < shortestTrigger || length > longestTrigger || !strings.ContainsFunc(text, unicode.IsLetter) || !s.Agent.Routes(s.Name) {
		return ""
	}
	return text
}
