package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"strings"
	"sync"

	"skillbus/internal/breaker"
	"skillbus/internal/local"
	"skillbus/internal/model"
	"skillbus/internal/model/modeltest"
	"skillbus/internal/skill"
	"skillbus/internal/template"
	"skillbus/internal/tool"
	"skillbus/pkg/events"
)

// A tally is what playing a set came to.
type tally struct {
	turns, switches, recalls int
	// calls and spent count our model calls and their tokens, by purpose.
	calls, spent map[string]int
	baseline     int
	// Of the argument values that the full history shows: those that our prompt shows, and those that recall then found.
	values, visible, loaded int
	// Of the recorded calls, those whose tool was on offer after at most one switch.
	toolCalls, offered int
}

func (t *tally) total() (total int) {
	for _, spent := range t.spent {
		total += spent
	}
	return total
}

// A player stands in for the model and the tools, and answers from the recording.
type player struct {
	agent  *skill.Agent
	models *model.Client
	// misses gets a line for each value or tool that was not there.
	misses func(format string, args ...any)

	mu sync.Mutex
	tally
	scene
}

// A scene is the player's place in one turn.
type scene struct {
	turn, before *recordedTurn
	number       int
	// speakers are the skills that may give the reply. With none, any may.
	speakers []string
	// needed holds, for each call, the argument values that the full history shows.
	needed [][]value
	// next is the call to make, and attempt what has been tried for it.
	next    int
	attempt attempt
	result  json.RawMessage
}

type attempt struct {
	switched, inspected bool
	recalls             int
	missing             []value
}

func newPlayer(agent *skill.Agent, misses func(string, ...any)) (p *player, stop func()) {
	p = &player{agent: agent, misses: misses, tally: tally{calls: map[string]int{}, spent: map[string]int{}}}
	server := httptest.NewServer(modeltest.Model(p.answer))
	p.models = model.New(model.Config{BaseURL: server.URL}, &breaker.Local{})
	return p, server.Close
}

// play takes a dialogue through the real stages, and through the baseline.
func (p *player) play(ctx context.Context, d *dialogue, everything baseline) error {
	chat := &local.Chat{Agent: p.agent, Models: p.models, Tools: p, User: "customer"}
	before := &recordedTurn{}
	for i := range d.Turns {
		turn := d.Turns[i]
		if turn.Reply == "" && len(turn.Calls) == 0 {
			continue // the recording ends with the user's goodbye
		}
		turn.Reply = cmp.Or(turn.Reply, "Done.")
		spent, needed := everything.play(&turn)
		p.mu.Lock()
		p.turns, p.baseline = p.turns+1, p.baseline+spent
		p.scene = scene{turn: &turn, before: before, number: len(chat.Commits) + 1, speakers: p.speakersOf(d.Turns[i:]), needed: needed}
		p.mu.Unlock()
		env, err := chat.Turn(ctx, events.Turn{Text: turn.User})
		if err == nil && env.Reply.Text != strings.TrimSpace(turn.Reply) {
			err = fmt.Errorf("the reply is not the recorded one: %s", template.Show(env.Reply))
		}
		if err != nil {
			return fmt.Errorf("%s, turn %d: %w", d.ID, i+1, err)
		}
		before = &turn
	}
	return nil
}

// speakersOf returns the skills that may answer the first of some turns. Where the recording names only the domain, a
// reply that leads up to a change needs the rules of a skill that can make it.
func (p *player) speakersOf(turns []recordedTurn) (names []string) {
	if name := skillName(turns[0].Skill); p.agent.Routes(name) || name == "" {
		return p.skills(func(s *skill.Skill) bool { return s.Name == name })
	}
	for _, turn := range []recordedTurn{turns[min(1, len(turns)-1)], turns[0]} {
		for _, call := range turn.Calls {
			names = p.skills(func(s *skill.Skill) bool {
				return s.Tool(call.Tool) != nil && s.Tool(call.Tool).Effect != events.EffectRead
			})
			if names != nil {
				return names
			}
		}
	}
	return p.skills(func(s *skill.Skill) bool { return s.Tool("get_order_details") != nil })
}

func (p *player) skills(wanted func(*skill.Skill) bool) (names []string) {
	for _, s := range p.agent.Routed {
		if wanted(s) {
			names = append(names, s.Name)
		}
	}
	return names
}

// Call implements task.Tools.
func (p *player) Call(context.Context, *tool.Request) tool.Outcome {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.result == nil {
		return tool.Outcome{Failure: &tool.Failure{Class: tool.NotFound, Message: "the recording has no such call"}}
	}
	return tool.Outcome{Result: p.result, Attempts: 1}
}

// Describe implements task.Tools.
func (*player) Describe(_ context.Context, _ *skill.Agent, t *skill.Tool) (*skill.Tool, error) {
	return t, nil
}
