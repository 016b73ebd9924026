package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"skillbus/internal/model/modeltest"
	"skillbus/internal/skill"
	"skillbus/internal/template"
	"skillbus/internal/tokens"
)

// filler stands in for the small model's prose. It holds no value, so it helps no figure but costs its tokens.
var filler = strings.Fields(strings.Repeat("The customer described the request, and the agent checked several options, "+
	"explained the conditions and asked for confirmation; some details remain undecided. ", 4))

func words(count int) string { return strings.Join(filler[:count], " ") }

// answer is the playback model. It counts every request as the provider got it, and every answer.
func (p *player) answer(r *modeltest.Request) (answer modeltest.Answer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	purpose := r.Purpose()
	switch purpose {
	case "execute":
		answer = p.execute(r)
		if len(answer.Calls) > 0 && slices.Contains([]string{skill.ToolSwitch, skill.ToolRecall}, answer.Calls[0].Name) {
			purpose = answer.Calls[0].Name
		}
	case "route":
		answer = p.route(r)
	case "extract":
		answer = p.extract(r)
	default:
		// As long as the request allows.
		if answer = modeltest.Say(words(50)); strings.Contains(r.Messages[0].Content, "80 words") {
			answer = modeltest.Say(words(80))
		}
	}
	p.calls[purpose]++
	p.spent[purpose] += size(r.Messages...) + size(messageOf(answer)) +
		tokens.Count(gjson.GetBytes(r.Body, "tools").Raw) + tokens.Count(gjson.GetBytes(r.Body, "response_format").Raw)
	return answer
}

// route picks a right skill if one is listed, and else the first.
func (p *player) route(r *modeltest.Request) modeltest.Answer {
	listed := gjson.GetBytes(r.ResponseFormat.JSONSchema.Schema, "properties.skill.enum").Array()
	i := slices.IndexFunc(listed, func(name gjson.Result) bool { return slices.Contains(p.speakers, name.Str) })
	return modeltest.Say(fmt.Sprintf(`{"skill":%s,"intent":%q,"keep":"","question":""}`, listed[max(i, 0)].Raw, words(8)))
}

// extract gives the recorded values that are new in this turn, if the request shows them.
func (p *player) extract(r *modeltest.Request) modeltest.Answer {
	found, text := map[string]*string{}, strings.ToLower(r.Said())
	for _, name := range gjson.GetBytes(r.ResponseFormat.JSONSchema.Schema, "required").Array() {
		found[name.Str] = nil
		if v := p.turn.State[name.Str]; v != "" && v != p.before.State[name.Str] && shows(text, strings.ToLower(v)) {
			found[name.Str] = &v
		}
	}
	return modeltest.Say(template.Show(found))
}

// execute makes the recorded calls, one a response, and then gives the recorded reply. It switches first where it must,
// and recalls what it cannot see.
func (p *player) execute(r *modeltest.Request) modeltest.Answer {
	for ; p.next < len(p.turn.Calls); p.next, p.attempt = p.next+1, (attempt{}) {
		call := p.turn.Calls[p.next]
		offered := slices.Contains(r.ToolNames(), call.Tool)
		if !offered {
			owners := p.skills(func(s *skill.Skill) bool { return s.Tool(call.Tool) != nil })
			speaking := slices.DeleteFunc(slices.Clone(owners), func(name string) bool { return !slices.Contains(p.speakers, name) })
			if answer, ok := p.switchTo(r, append(speaking, owners...)); ok {
				return answer
			}
		}
		if answer, ok := p.recall(r, offered); ok {
			return answer
		}
		p.toolCalls++
		if offered {
			p.offered++
			p.next, p.attempt, p.result = p.next+1, attempt{}, []byte(compact(call.Result))
			return modeltest.Use(call.Tool, compact(call.Args))
		}
		p.misses("not on offer: %s, after %q", call.Tool, p.turn.User)
	}
	if !slices.ContainsFunc(p.speakers, func(name string) bool { return p.isCurrent(r, name) }) {
		if answer, ok := p.switchTo(r, p.speakers); ok {
			return answer
		}
	}
	return modeltest.Say(p.turn.Reply)
}

// isCurrent tells a request's skill by its tools and its rules.
func (p *player) isCurrent(r *modeltest.Request, name string) bool {
	s, offered := p.agent.Skill(name), r.ToolNames()
	return !slices.ContainsFunc(s.Tools, func(t *skill.Tool) bool { return !slices.Contains(offered, t.Name) }) &&
		strings.Contains(r.Messages[0].Content, strings.TrimSpace(s.Body))
}

// switchTo switches, once for each call or reply, to the first of some skills that the prompt names.
func (p *player) switchTo(r *modeltest.Request, wanted []string) (modeltest.Answer, bool) {
	_, named, _ := strings.Cut(r.Text(), "\nOther skills: ")
	named, _, _ = strings.Cut(named, "\n")
	i := slices.IndexFunc(wanted, func(name string) bool {
		return strings.Contains(", "+named+", ", ", "+name+", ") || strings.Contains(", "+named, ", "+name+" (")
	})
	if i < 0 || p.attempt.switched {
		return modeltest.Answer{}, false
	}
	p.attempt.switched = true
	p.switches++
	return modeltest.Use(skill.ToolSwitch, fmt.Sprintf(`{"skill":%q}`, wanted[i])), true
}

// recall counts the next call's values that the request shows, and looks for the others without knowing them: first by
// the arguments' names and the values that it can see, and then by reading each earlier turn.
func (p *player) recall(r *modeltest.Request, offered bool) (answer modeltest.Answer, asks bool) {
	var prompt, recalled strings.Builder
	recalls := map[string]bool{}
	for _, message := range r.Messages[1:] {
		if recalls[message.ToolCallID] {
			recalled.WriteString(textOf(message))
		} else if len(message.ToolCalls) == 0 || message.ToolCalls[0].Function.Name != skill.ToolRecall {
			prompt.WriteString(textOf(message))
		}
		for _, call := range message.ToolCalls {
			recalls[call.ID] = call.Function.Name == skill.ToolRecall
		}
	}
	a, needed := &p.attempt, p.needed[p.next]
	if !a.inspected {
		a.inspected, a.missing = true, slices.DeleteFunc(slices.Clone(needed), func(v value) bool { return shows(prompt.String(), v.text) })
		p.values, p.visible = p.values+len(needed), p.visible+len(needed)-len(a.missing)
		for _, v := range a.missing {
			p.misses("not shown: %s %s of %s, in turn %d, after %.80q", v.name, v.text, p.turn.Calls[p.next].Tool, p.number, p.turn.User)
		}
	}
	p.loaded += len(a.missing)
	a.missing = slices.DeleteFunc(a.missing, func(v value) bool { return shows(recalled.String(), v.text) })
	p.loaded -= len(a.missing)
	if a.recalls++; len(a.missing) == 0 || a.recalls > 2 || !offered {
		for _, v := range a.missing {
			p.misses("not loaded: %s %s of %s, after %.80q", v.name, v.text, p.turn.Calls[p.next].Tool, p.turn.User)
		}
		return answer, false
	}
	p.recalls++
	var queries []string
	if a.recalls == 1 {
		var hints []string
		for _, v := range needed {
			if slices.Contains(a.missing, v) {
				hints = append(hints, v.name)
			} else {
				hints = append(hints, v.text)
			}
		}
		queries = append(queries, strings.Join(hints, " "))
	}
	for turn := 1; a.recalls == 2 && turn <= p.number; turn++ {
		queries = append(queries, fmt.Sprintf("turn %d", turn))
	}
	for _, query := range queries {
		answer.Calls = append(answer.Calls, modeltest.Call{Name: skill.ToolRecall, Arguments: template.Show(map[string]string{"query": query})})
	}
	return answer, true
}
