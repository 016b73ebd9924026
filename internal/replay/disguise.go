package replay

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"strings"
	"time"

	"skillbus/internal/eval"
	"skillbus/internal/eval/evalcase"
	"skillbus/internal/mask"
	"skillbus/internal/model"
	"skillbus/internal/session"
	"skillbus/internal/skill"
	"skillbus/internal/template"
	"skillbus/internal/tool"
	"skillbus/pkg/events"
)

// samples are made-up values of each masked kind, for a skill whose patterns or schemas refuse the mask's own marks.
var samples = strings.NewReplacer("[email]", "customer@example.com", "[phone]", "13800138000", "[card]", "4111111111111111", "[national-id]", "11010519491231002X")

// disguise writes recorded turns as a case, masked, and under another user's name.
type disguise struct {
	// user finds the recorded user's name. It is nil for one too short to tell from a word.
	user  *regexp.Regexp
	alias string
	// lifelike uses the samples, and keeps the client's metadata.
	lifelike bool
}

func newDisguise(user string, lifelike bool) disguise {
	d := disguise{alias: eval.DefaultUser, lifelike: lifelike}
	if json.Valid([]byte(user)) {
		d.alias = "900001" // it may stand in JSON as a number
	}
	if len(user) < 3 {
		d.alias = user
	} else {
		pattern := regexp.MustCompile(`^\b|\b$`).ReplaceAllLiteralString(regexp.QuoteMeta(strings.ToValidUTF8(user, "?")), `\b`)
		d.user = regexp.MustCompile(pattern)
	}
	return d
}

func (d disguise) hide(text string, masked func(string) string) string {
	if d.user != nil {
		text = d.user.ReplaceAllLiteralString(text, d.alias)
	}
	if text = masked(text); d.lifelike {
		return samples.Replace(text)
	}
	return text
}

func (d disguise) text(text string) string { return d.hide(text, mask.Text) }

func (d disguise) value(data []byte) evalcase.Value {
	hidden := []byte(d.hide(string(data), mask.JSON))
	if !json.Valid(hidden) && len(hidden) > 0 { // a model's arguments need not be JSON
		hidden, _ = template.JSON(string(hidden)) // a string always encodes
	}
	return hidden
}

// conversation makes a case of commits, of which the last is checked in full.
func (d disguise) conversation(owner *skill.Skill, opening *events.Envelope, commits []*events.Envelope) evalcase.Case {
	c := evalcase.Case{Now: evalcase.Moment{Time: opening.Received}, Current: opening.Session.Skill, State: map[string]evalcase.Value{}}
	if d.alias != eval.DefaultUser {
		c.User = d.alias
	}
	fields := map[string]events.Field{}
	maps.Copy(fields, opening.Profile)
	maps.Copy(fields, opening.Session.Fields)
	for key, field := range fields {
		// Another skill's own fields are personal data that the case seldom needs.
		own := !strings.Contains(key, "/") || strings.HasPrefix(key, owner.Name+"/")
		if session.Known(field) && evalcase.Field(owner, key) != nil && (own || d.lifelike) {
			c.State[key] = d.value(field.Value)
		}
	}
	for i, commit := range commits {
		turn := d.turn(commit)
		if i > 0 {
			turn.After = commit.Received.Sub(commits[i-1].Received).Truncate(time.Minute)
		}
		c.Turns = append(c.Turns, turn)
	}
	d.expect(&c.Turns[len(commits)-1], commits[len(commits)-1])
	return c
}

func (d disguise) turn(commit *events.Envelope) evalcase.Turn {
	turn := evalcase.Turn{
		Say: d.text(commit.Turn.Text), Skill: cmp.Or(commit.Reply.Skill, evalcase.NoSkill), Status: commit.Reply.Status,
		Metadata: map[string]evalcase.Value{}, Tools: evalcase.Stubs{},
	}
	if commit.Turn.Confirm != nil {
		turn.Confirm = &commit.Turn.Confirm.Approve
	}
	for key, value := range commit.Turn.Metadata {
		if data, err := template.JSON(value); err == nil && (d.lifelike || key == "locale" || key == "timezone") {
			turn.Metadata[key] = d.value(data)
		}
	}
	for i := range commit.Calls {
		if call := &commit.Calls[i]; reached(call) {
			if earlier := turn.Tools[call.Tool]; earlier != nil {
				earlier[len(earlier)-1].Once = true
			}
			turn.Tools[call.Tool] = append(turn.Tools[call.Tool], evalcase.Stub{
				When: d.value(call.Arguments), Result: d.value(call.Result), Cached: call.Cached, Error: call.ErrorClass, Message: d.text(call.Error),
				Unsent: call.Status == events.CallFailed && call.Effect == events.EffectWrite && !tool.IsAnswer(call.ErrorClass),
			})
		}
	}
	for _, call := range commit.ModelCalls {
		answer := evalcase.Answer{Text: d.text(model.Text(call.Response)), Error: d.text(call.Error)}
		if call.Purpose != events.PurposeExecute {
			answer.For = call.Purpose
		}
		for _, request := range call.Response.ToolCalls {
			answer.Calls = append(answer.Calls, evalcase.Call{Tool: request.Name, With: d.value([]byte(request.Arguments))})
		}
		turn.Model = append(turn.Model, answer)
	}
	return turn
}

// expect adds the checks. A model's own words are not among them, as the case's answers would always meet that check.
func (d disguise) expect(turn *evalcase.Turn, commit *events.Envelope) {
	for _, call := range commit.Calls {
		if call.Effect != "" && call.Status != events.CallRejected {
			turn.Calls = append(turn.Calls, evalcase.Call{Tool: call.Tool, With: d.value(call.Arguments)})
		}
	}
	for _, call := range commit.ModelCalls {
		if text := model.Text(call.Response); text != "" && strings.Contains(commit.Reply.Text, text) {
			return
		}
	}
	turn.Reply = &evalcase.Reply{Equals: d.text(commit.Reply.Text)}
}
