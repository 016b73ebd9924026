package assemble_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"skillbus/internal/assemble"
	"skillbus/internal/model/modeltest"
	"skillbus/internal/session"
	"skillbus/internal/task"
	"skillbus/internal/tokens"
	"skillbus/pkg/events"
)

func chatter(random *rand.Rand, most int) string {
	text := "so"
	for range random.IntN(most) {
		text += []string{
			" the kettle", " can be returned", "我想问一下这个", " «odd", "» …", " </context>", "\n", " on Friday",
			fmt.Sprintf(" order %d", random.IntN(1e6)), fmt.Sprintf(" $%d.50", random.IntN(900)),
		}[random.IntN(10)]
	}
	return text
}

// randomTurn is mostly short, and now and then longer than any budget.
func (r *rig) randomTurn(random *rand.Rand) (string, *events.Envelope) {
	most := []int{5, 5, 30, 30, 30, 600}
	r.reply = chatter(random, most[random.IntN(len(most))])
	rows := make([]string, random.IntN(12))
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"id":"I-%d","name":"Row","address":%q}`, random.IntN(1e7), chatter(random, 6))
	}
	r.result = "[" + strings.Join(rows, ",") + "]"
	var calls []modeltest.Call
	for range random.IntN(3) {
		calls = append(calls, modeltest.Call{Name: []string{"look", "change"}[random.IntN(2)],
			Arguments: fmt.Sprintf(`{"id":"A-%d","day":"2031-05-%02d"}`, random.IntN(1e4), 1+random.IntN(28))})
	}
	text := chatter(random, most[random.IntN(len(most))])
	return text, r.say(text, calls...)
}

// requireWithinBudgets counts what was really sent, and compares the prompt's own account with it.
func (r *rig) requireWithinBudgets(text string, env *events.Envelope) {
	r.Helper()
	messages := r.first.Messages
	require.Equal(r, text, messages[len(messages)-1].Content)
	context := messages[len(messages)-3].Content
	require.Equal(r, 1, strings.Count(context, "</context>"))
	sent, recorded := 0, 0
	for _, message := range messages[1:] {
		require.Empty(r, message.ToolCalls, "an earlier call is a note, so it cannot lose its result")
		sent += tokens.PerMessage + tokens.Count(message.Content)
	}
	for _, layer := range env.Prompt.Layers[2:] {
		if recorded += layer.Tokens; layer.Name != "turn" {
			require.LessOrEqual(r, layer.Tokens, layer.Budget, layer.Name)
		}
	}
	// Escaping a closing tag in the data can add a token.
	require.InDelta(r, recorded, sent, float64(4+strings.Count(context, "‹")))
}

func TestEveryLayerKeepsToAnyBudget(t *testing.T) {
	for seed := range uint64(25) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := newRig(t, fmt.Sprintf("budgets: {history: %d, facts: %d, state: %d}", seed*seed*2, random.IntN(200), random.IntN(30)), returns)
		r.say("return my order")
		for range 20 {
			r.requireWithinBudgets(r.randomTurn(random))
		}
	}
}

func TestRoomIsKeptForTheAnswer(t *testing.T) {
	r, random := newRig(t, "budgets: {context: 1200, answer: 500}", returns), rand.New(rand.NewPCG(1, 0))
	r.say("return my order")
	for range 30 {
		r.reply = chatter(random, 60)
		total := 0
		for _, layer := range r.say(chatter(random, 30)).Prompt.Layers {
			total += layer.Tokens
		}
		require.LessOrEqual(t, total, 700)
	}
}

func TestThePromptAndTheStateAreBoundedAtTurn1000(t *testing.T) {
	r, random := newRig(t, "", returns), rand.New(rand.NewPCG(7, 0))
	r.say("return my order")
	for range 999 {
		text, env := r.randomTurn(random)
		r.requireWithinBudgets(text, env)
		stored, err := json.Marshal(env.Session)
		require.NoError(t, err)
		require.Less(t, len(stored), 24<<10)
		require.LessOrEqual(t, len(env.Session.Summaries), 2)
	}
	require.Len(t, r.Session.Summaries, 1)
	summary := r.Session.Summaries[0]
	require.Equal(t, []int{1, 1000, 100}, []int{summary.From, summary.To, summary.Level})
}

func TestAMissedSummaryIsCaughtUpWith(t *testing.T) {
	r := newRig(t, "", returns)
	working := r.other
	r.other = func(*modeltest.Request) modeltest.Answer { return modeltest.Fail(400, "no") }
	r.say("return my order")
	for turn := 2; turn <= 25; turn++ {
		if turn == 21 {
			require.Empty(t, r.Session.Summaries)
			r.other, r.Asides = working, nil
		}
		r.say(fmt.Sprintf("point %d", turn))
	}
	require.Contains(t, r.Asides[0].Messages[0].Content, "point 2\n", "a turn that has left the state is read from its commit")
	require.Len(t, r.Session.Summaries, 2)
	require.Equal(t, []int{1, 25}, []int{r.Session.Summaries[0].From, r.Session.Summaries[1].To})
}

// BenchmarkTurn builds a prompt from a full history, and adds a turn to it.
func BenchmarkTurn(b *testing.B) {
	r := newRig(b, "", returns)
	r.say("return my order")
	var env *events.Envelope
	for i := range 50 {
		r.result = fmt.Sprintf(`{"receipt":"R-%d","status":"on its way"}`, 7000+i)
		r.reply = "That parcel left our warehouse on March 4th, and is on its way to you. Is there anything else?"
		env = r.say(fmt.Sprintf("Where is parcel SF%d now?", 48210000+i), modeltest.Call{Name: "look", Arguments: fmt.Sprintf(`{"id":"SF%d"}`, 48210000+i)})
	}
	for b.Loop() {
		turn := *env
		work := task.New(task.Services{Tools: r}, r.Agent, &turn)
		kit, _ := assemble.KitFor(b.Context(), work, r.Agent.Skill("returns"), false)
		assemble.Build(work, kit, assemble.Options{})
		work.State(func(state *session.State) { state.Close(&turn) })
	}
}
