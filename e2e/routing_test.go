package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"skillbus/internal/model/modeltest"
	"skillbus/pkg/events"
)

func deskAgent() files {
	return files{
		"billing":  `triggers: [send me my invoice, I was charged twice, update my credit card, 给我开发票, 扣了两次钱]`,
		"shipping": `triggers: [where is my parcel, track my package, when will it arrive, 我的快递到哪了, 查一下物流]`,
		"login":    "triggers: [I forgot my password, reset my password, cannot log in, 忘记密码了, 登录不上]\nnot_triggers: [what is the wifi password]",
		"hours":    `triggers: [when are you open, opening hours, 几点开门]`,
		"jobs":     `triggers: [are you hiring, apply for a job, 你们招人吗]`,
		"press":    `triggers: [I am a journalist, press enquiry, 媒体采访]`,
		"gifts":    `triggers: [buy a voucher, redeem a voucher, 买礼品卡]`,
	}
}

// choosing is a model that routes with these answers in order, and then repeats the last.
func choosing(answers ...string) modeltest.Model {
	var mu sync.Mutex
	return func(r *modeltest.Request) modeltest.Answer {
		mu.Lock()
		defer mu.Unlock()
		if r.Purpose() != "route" {
			return obedient(r)
		}
		answer := answers[0]
		if len(answers) > 1 {
			answers = answers[1:]
		}
		return modeltest.Say(answer)
	}
}

func chosen(skill, question string) string {
	return fmt.Sprintf(`{"skill":%q,"intent":"get help","keep":"it was a gift","question":%q}`, skill, question)
}

func TestASureRouterAsksNobody(t *testing.T) {
	w := newWorld(t, setup{agent: deskAgent(), model: obedient})
	for text, want := range map[string]string{
		"please reset my password": "login", "where is my parcel now": "shipping", "请给我开发票": "billing", "我忘记密码了": "login",
	} {
		require.Equal(t, want, w.ask(text, events.Turn{Text: text}).Skill, text)
		route := w.commits(text)[0].Route
		require.Equal(t, events.RouteSure, route.Method, text)
		require.Greater(t, route.Confidence, 0.9)
	}
	require.Empty(t, w.asked("route"))
}

func TestANotTriggerTurnsASkillAway(t *testing.T) {
	w := newWorld(t, setup{agent: deskAgent(), model: choosing(chosen("out_of_scope", ""))})
	require.Empty(t, w.say("what's the wifi password?").Skill)
	require.NotContains(t, w.asked("route")[0].Text(), "- login")
}

func TestAConversationKeepsItsSkillSwitchesAndReturns(t *testing.T) {
	w := newWorld(t, setup{agent: deskAgent(), model: func(r *modeltest.Request) modeltest.Answer {
		if _, to, asks := strings.Cut(r.Said(), "->"); asks && r.Purpose() == "execute" {
			if name := map[string]string{"1": "billing", "2": "shipping"}[to]; !strings.Contains(r.Messages[0].Content, "You are the "+name) {
				return modeltest.Use("switch_skill", fmt.Sprintf(`{"skill":%q}`, name))
			}
		}
		return obedient(r)
	}})
	w.say("where is my parcel")
	require.Equal(t, "shipping", w.say("the blue one").Skill)
	require.Equal(t, events.RouteKept, w.lastCommit().Route.Method)
	require.Regexp(t, `Other skills: .*billing`, w.lastAsked().Text())

	require.Equal(t, "billing", w.say("one more thing ->1").Skill)
	require.Equal(t, "billing", w.say("for March").Skill)
	require.Contains(t, w.lastCommit().Route.Alternatives[:4], "shipping")
	require.Equal(t, "shipping", w.say("back to it ->2").Skill)
	require.Contains(t, w.lastAsked().Text(), "the blue one")
	require.Empty(t, w.asked("route"))
}

func TestAnUnsureRouterAsksTheSmallModelUntilItAnswersInFull(t *testing.T) {
	w := newWorld(t, setup{agent: deskAgent(), env: []string{"SKILLBUS_SMALL_MODEL=small"}, model: choosing(`{"skill":"billing"}`, chosen("billing", ""))})
	require.Equal(t, "billing", w.say("the invoice for the parcel").Skill)
	asked := w.asked("route")
	require.Len(t, asked, 2)
	require.Equal(t, "small", asked[0].Model)
	require.Empty(t, asked[0].Tools)
	require.Equal(t, 5, strings.Count(asked[0].Said(), "Handles "), "only the likeliest manifests")
	require.Contains(t, asked[1].Said(), "intent")
	require.Contains(t, w.lastAsked().Text(), "Intent: get help\nKeep in mind: it was a gift")
	route := w.lastCommit().Route
	require.Equal(t, events.RouteModel, route.Method)
	require.True(t, route.Confidence > 0 && route.Confidence < 0.9, route.Confidence)
}

func TestARoutingModelThatFailsLeavesTheBestGuess(t *testing.T) {
	w := newWorld(t, setup{agent: deskAgent(), model: choosing(chosen("no-such-skill", ""))})
	require.Contains(t, []string{"billing", "shipping"}, w.say("the invoice for the parcel").Skill)
	require.Equal(t, events.RouteGuess, w.lastCommit().Route.Method)
}

func TestOutOfScopeGetsTheFallback(t *testing.T) {
	agent := deskAgent()
	agent["agent.yaml"] = "fallback: {reply: Not my field.}"
	for _, model := range []modeltest.Model{nil, choosing(chosen("out_of_scope", ""))} {
		w := newWorld(t, setup{agent: agent, model: model})
		requireOK(t, w.say("今天天气怎么样"), "Not my field.")
		require.Equal(t, events.RouteOutOfScope, w.lastCommit().Route.Method)
		require.Empty(t, w.asked("execute"))
	}
}

func TestAnUnclearTurnGetsOneQuestion(t *testing.T) {
	w := newWorld(t, setup{agent: deskAgent(), model: choosing(chosen("unclear", "The bill or the parcel?"), chosen("billing", ""))})
	requireOK(t, w.say("the invoice for the parcel"), "The bill or the parcel?")
	require.Equal(t, "billing", w.say("the first").Skill)
	second := w.asked("route")[1]
	require.Contains(t, second.Said(), "the invoice for the parcel")
	require.NotContains(t, string(second.ResponseFormat.JSONSchema.Schema), "unclear")
}

func TestSkillsWithOnlyADescriptionAreRoutedTo(t *testing.T) {
	bare := files{
		"skills/pdf/SKILL.md":     "---\nname: pdf\ndescription: Extracts text and tables from PDF files. Use it to merge, split or sign documents.\n---\n",
		"skills/weather/SKILL.md": "---\nname: weather\ndescription: 查询城市的天气预报，包括气温和降雨。\n---\n",
		"skills/sheets/SKILL.md":  "---\nname: sheets\ndescription: Builds spreadsheets with formulas and charts.\n---\n",
	}
	mixed := deskAgent()
	for name, text := range bare {
		mixed[name] = text
	}
	for _, agent := range []files{bare, mixed} {
		w := newWorld(t, setup{agent: agent})
		for text, want := range map[string]string{
			"when can you merge my two documents": "pdf", "明天北京天气如何": "weather", "I want a chart in my spreadsheet": "sheets",
		} {
			require.Equal(t, want, w.ask(text, events.Turn{Text: text}).Skill, text)
		}
	}
}

func TestVectorsAreBlendedInAndComputedOnceForEachVersion(t *testing.T) {
	meanings := [][]string{{"invoice", "charged", "card", "发票", "钱", "billing", "receipt"}, {"parcel", "package", "arrive", "快递", "物流", "shipping", "courier"}}
	var mu sync.Mutex
	embedded := map[string]int{}
	site := http.NewServeMux()
	site.HandleFunc("/embeddings", func(response http.ResponseWriter, r *http.Request) {
		var request struct{ Input []string }
		_ = json.NewDecoder(r.Body).Decode(&request)
		var data []string
		mu.Lock()
		defer mu.Unlock()
		for i, text := range request.Input {
			embedded[text]++
			vector := []float32{0, 0, 0.1}
			for axis, words := range meanings {
				if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) }) {
					vector[axis] = 1
				}
			}
			encoded, _ := json.Marshal(vector)
			data = append(data, fmt.Sprintf(`{"index":%d,"embedding":%s}`, i, encoded))
		}
		fmt.Fprintf(response, `{"data":[%s]}`, strings.Join(data, ","))
	})
	site.Handle("/", choosing("no answer"))
	server := httptest.NewServer(site)
	t.Cleanup(server.Close)
	agent := files{"billing": deskAgent()["billing"], "shipping": deskAgent()["shipping"]}
	// The name is new to each run, as vectors are kept for the whole process.
	w := newWorld(t, setup{agent: agent, env: []string{"OPENAI_BASE_URL=" + server.URL, "SKILLBUS_EMBEDDING_MODEL=" + t.TempDir()}})
	require.Equal(t, "shipping", w.ask("a", events.Turn{Text: "courier"}).Skill)
	require.Equal(t, "billing", w.ask("b", events.Turn{Text: "receipt"}).Skill)

	agent["billing"] = `triggers: [send me my invoice, I was charged too much]`
	w.publish(agent)
	require.Eventually(t, func() bool {
		w.ask("c", events.Turn{Text: "receipt"})
		mu.Lock()
		defer mu.Unlock()
		return embedded["I was charged too much"] > 0
	}, patience, patience/10000)
	mu.Lock()
	defer mu.Unlock()
	require.Equal(t, 1, embedded["track my package"])
	require.Equal(t, 1, embedded["I was charged too much"])
}
