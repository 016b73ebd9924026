package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"skillbus/internal/model/modeltest"
	"skillbus/internal/worker"
	"skillbus/pkg/events"
)

func twoDesks() files {
	return files{
		"agent.yaml": "state: {order_id: {pattern: 'order (\\d+)'}}",
		"claims": `
triggers: [file a claim, my claim]
constraints: [Never mention the reserve.]
state: {order_id: , adjuster: , risk: {from: {assess: result.risk}}}
tools:
  - {name: assess, description: Assess a claim., effect: read, http: {url: "${TOOLS}/assess"},
     parameters: {type: object, additionalProperties: true, properties: {adjuster: {type: string}}}}`,
		"travel": `
triggers: [book a trip, my trip]
tools:
  - {name: book, description: Book a trip., http: {url: "${TOOLS}/book"}, parameters: {type: object}}`,
	}
}

// discreet obeys, but tells the customer nothing of the results.
func discreet(r *modeltest.Request) modeltest.Answer {
	if answer := obedient(r); answer.Calls != nil || r.Purpose() != "execute" {
		return answer
	}
	return modeltest.Say("Done.")
}

// ordering makes the calls that are listed under the customer's text, so that no text holds their arguments.
func ordering(orders map[string]string) modeltest.Model {
	return func(r *modeltest.Request) modeltest.Answer {
		if name, arguments, ok := strings.Cut(orders[r.Said()], " "); ok && r.Purpose() == "execute" && r.Step() == 0 {
			return modeltest.Use(name, arguments)
		}
		return discreet(r)
	}
}

func TestASkillSeesSharedEntitiesButNoOtherSkillsWorking(t *testing.T) {
	w := newWorld(t, setup{agent: twoDesks(), model: ordering(map[string]string{
		"file a claim, order 7001": `assess {"adjuster":"Mary Quinn","city":"New York","day":"2031-05-04","memo":"looks odd 991"}`,
		"book a trip":              `book {"order_id":"9999","risk":"none"}`,
	})})
	w.tool("assess", http.StatusOK, `{"risk":"R-5521","reserve":88123}`)
	w.tool("book", http.StatusOK, `{}`)
	w.say("file a claim, order 7001")
	w.say("book a trip")
	seen := string(w.asked("execute")[2].Body)
	for _, shared := range []string{`order_id: \"7001\"`, "New York", "2031-05-04"} {
		require.Contains(t, seen, shared)
	}
	for _, private := range []string{"assess", "reserve", "R-5521", "88123", "Mary Quinn", "looks odd"} {
		require.NotContains(t, seen, private)
	}
	require.Contains(t, w.lastCommit().Prompt.Omitted, events.Omission{Layer: "history", What: "1 tool results", Reason: "another skill's working"})
	w.say("book a trip\nrecall {\"query\":\"turn 1\"} & recall {\"query\":\"assess risk reserve\"}")
	require.Contains(t, w.lastAsked().Results()[0], "order 7001")
	require.NotContains(t, string(w.lastAsked().Body), "R-5521")

	// The travel skill declares no field, so its arguments wrote none.
	w.say("my claim")
	require.Contains(t, w.lastAsked().Text(), `order_id: "7001"`)
	require.Contains(t, w.lastAsked().Text(), `risk: "R-5521"`)
	require.Len(t, w.lastCommit().Session.Fields, 3)
	w.settle()
	require.Empty(t, w.asked("extract"), "patterns, arguments and results need no model")
}

func TestASwitchKeepsTheResultsOfSharedTools(t *testing.T) {
	w := newWorld(t, setup{agent: files{
		"agent.yaml": `tools: [{name: find, description: Find., effect: read, http: {url: "${TOOLS}/find"}}]`,
		"first":      "triggers: [begin]\ntools: [find, {name: own, description: Own., effect: read, http: {url: \"${TOOLS}/own\"}}]",
		"second":     "triggers: [other]\ntools: [find]",
	}, model: func(r *modeltest.Request) modeltest.Answer {
		if strings.Contains(r.Messages[0].Content, "second") {
			return modeltest.Say("Done.")
		}
		return script(modeltest.Use("find", "{}"), modeltest.Use("own", "{}"), modeltest.Use("switch_skill", `{"skill":"second"}`))(r)
	}})
	w.tool("find", http.StatusOK, `{"id":"U-4410"}`)
	w.tool("own", http.StatusOK, `{"id":"X-9001"}`)
	require.Equal(t, "second", w.say("begin").Skill)
	require.Contains(t, w.lastAsked().Text(), "U-4410")
	require.NotContains(t, w.lastAsked().Text(), "X-9001")
}

func TestThePrefixIsStableAndRolesAlternate(t *testing.T) {
	w := newWorld(t, setup{agent: twoDesks(), model: obedient})
	for i, text := range []string{"file a claim", "it is order 7001", "no, order 7002"} {
		w.say(text)
		r, first := w.lastAsked(), w.asked("execute")[0]
		require.Equal(t, gjson.GetBytes(first.Body, "tools").Raw, gjson.GetBytes(r.Body, "tools").Raw)
		require.Equal(t, first.Messages[0], r.Messages[0])
		for j, message := range r.Messages[1:] {
			require.Equal(t, []string{"user", "assistant"}[j%2], message.Role)
		}
		require.Equal(t, text, r.Messages[len(r.Messages)-1].Content)
		if i > 0 {
			before := w.asked("execute")[i-1].Messages
			require.Equal(t, before[:len(before)-3], r.Messages[:len(before)-3], "only the context and what follows it may change")
		}
	}
}

func TestRulesAndTheUsersMessageAreNeverCut(t *testing.T) {
	rules, text := strings.Repeat("Be exact. ", 900)+"The last rule.", strings.Repeat("很长的消息。", 1500)
	w := newWorld(t, setup{agent: files{"chat": "goal: " + rules}, model: discreet})
	w.say(text)
	require.Contains(t, w.lastAsked().Messages[0].Content, rules)
	require.Equal(t, text, w.lastAsked().Said())
	layer := w.lastCommit().Prompt.Layers[0]
	require.Equal(t, "instructions", layer.Name)
	require.Greater(t, layer.Tokens, layer.Budget)

	w.say("and then?")
	require.Contains(t, w.lastCommit().Prompt.Omitted, events.Omission{Layer: "history", What: "the ends of 1 long turns", Reason: "over budget; loadable"})
}

func TestExtractionComesAfterTheReplyAndNeverOverwritesANewerValue(t *testing.T) {
	asked, release := make(chan *modeltest.Request, 8), make(chan struct{})
	w := newWorld(t, setup{agent: files{"chat": `
state: {size: The shoe size., colour: The colour., order_id: {pattern: 'order (\d+)'}}
tools: [{name: pick, description: Pick., effect: read, http: {url: "${TOOLS}/pick"}, parameters: {type: object}}]`,
	}, model: func(r *modeltest.Request) modeltest.Answer {
		if r.Purpose() != "extract" {
			return discreet(r)
		}
		if asked <- r; !strings.HasSuffix(r.Said(), "red, size 41") {
			return modeltest.Say(`{"size":null,"colour":null}`)
		}
		<-release
		return modeltest.Say(`{"size":"41","colour":"red"}`)
	}})
	w.tool("pick", http.StatusOK, `{}`)
	requireOK(t, w.say("red, size 41"), "Done.")
	require.NotContains(t, await(t, asked).Said(), "order_id")
	requireOK(t, w.say(`pick {"size":"43"}`), "Done.")
	close(release)
	w.settle()
	w.say("well?")
	require.Contains(t, w.lastAsked().Text(), `colour: "red"`)
	require.Contains(t, w.lastAsked().Text(), `size: "43"`)
}

func TestExactValuesSurviveAPoorOrMissingSummary(t *testing.T) {
	for name, summary := range map[string]modeltest.Answer{
		"poor": modeltest.Say("They talked."), "failed": modeltest.Fail(http.StatusBadRequest, "quota is used up"), "empty": modeltest.Say(" "),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, setup{agent: twoDesks(), model: func(r *modeltest.Request) modeltest.Answer {
				if r.Purpose() == "summary" {
					return summary
				}
				return ordering(map[string]string{"go ahead": `book {"seat":"14C"}`})(r)
			}})
			w.tool("book", http.StatusOK, `{"booking":"BK-77120"}`)
			w.say("book a trip")
			w.say("I paid $1,249.50 on March 4th with voucher ZX-99812, 下周三出发，预算3000元")
			w.say("go ahead")
			for i := range 22 {
				w.say(strings.Repeat("Tell me more about the weather there. ", 3+i%2))
			}
			w.settle()
			w.say("so?")
			text := w.lastAsked().Text()
			require.NotContains(t, text, "I paid $1,249.50 on", "the turn itself has left the prompt")
			for _, value := range []string{"$1,249.50", "March 4th", "ZX-99812", "下周三", "3000元", "done: book{seat:14C}", "BK-77120"} {
				require.Contains(t, text, value)
			}
			require.NotContains(t, text, "quota")
			require.Equal(t, name == "poor", strings.Contains(text, "turns 1-20: They talked."), text)
		})
	}
}

func TestRecallFindsIdentifiersThatLeftThePrompt(t *testing.T) {
	w := newWorld(t, setup{agent: files{"agent.yaml": "budgets: {history: 120}", "chat": ""}, model: discreet})
	for i := range 30 {
		w.say(fmt.Sprintf("包裹SF%d的取件码是 K-%d", 48210000+i, 7100+i))
	}
	for query, want := range map[string]string{"SF48210003": "K-7103", "sf48210004": "K-7104", "48210005": "K-7105", "ＳＦ48210006 的取件码": "K-7106", "turn 8": "K-7107"} {
		w.say(fmt.Sprintf(`recall {"query":%q}`, query))
		r := w.lastAsked()
		require.Contains(t, r.Results()[0], want, query)
		require.Equal(t, 1, strings.Count(r.Text(), "K-710"), "only the result has it, and no near miss: %s", r.Text())
	}
	w.say(`recall {"query":"turn 99"}`)
	require.Contains(t, w.lastAsked().Results()[0], "turn 99 is not stored")
}

func TestATurnThatEndsMidCallDoesNotBreakTheNext(t *testing.T) {
	w := newWorld(t, setup{agent: twoDesks(), model: ordering(map[string]string{"book a trip": "book {}"})})
	w.tool("book", http.StatusBadGateway, "")
	require.Equal(t, events.StatusHandoff, w.say("book a trip").Status)
	require.Equal(t, events.CallUnknown, w.lastCommit().Calls[0].Status)
	w.api(adminKey).ok("POST "+annDesk, fmt.Sprintf(`{"settle": [{"key": %q, "done": false}], "hand_back": true}`, w.lastCommit().Calls[0].Key))
	// The model refuses a request in which a call has no result.
	requireOK(t, w.ask("ann", events.Turn{Text: "my trip"}), "Done.")
}

func TestTraceShowsTheLayersAndWhatWasLeftOut(t *testing.T) {
	w := newWorld(t, setup{agent: files{"agent.yaml": "budgets: {history: 30}", "chat": ""}, model: discreet, traces: true})
	for range 3 {
		w.say("Tell me more about that, please.")
	}
	w.ask("ann", events.Turn{ID: "traced", Text: "so?"})
	require.NoError(t, w.Bus.CatchUp(w.deadline(), worker.TraceQueue))
	trace := w.run("trace", "traced")
	for _, want := range []string{"instructions", "tools", "state", "facts", "history", "the text of turns 1-", "over budget; loadable"} {
		require.Contains(t, trace, want)
	}
}
