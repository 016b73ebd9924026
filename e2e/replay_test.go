package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"skillbus/internal/bus"
	"skillbus/internal/model/modeltest"
	"skillbus/internal/replay"
	"skillbus/pkg/events"
)

type replayed struct {
	Turns   []replay.Finding `json:"turns"`
	Summary replay.Summary   `json:"summary"`
	status  int
}

func rerun(t *testing.T, environ []string, f files, args ...string) replayed {
	t.Helper()
	got := command(t, environ, "", append([]string{"replay", writeFolder(t, f), "--json"}, args...)...)
	out := replayed{status: got.status}
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &out), "%s%s", got.stdout, got.stderr)
	return out
}

// requireSame also refuses the turns that only a second run, under their own release, would excuse.
func (r replayed) requireSame(t *testing.T, compared int) {
	t.Helper()
	require.Empty(t, r.Turns)
	require.Equal(t, []int{0, compared, 0}, []int{r.status, r.Summary.Compared, r.Summary.Drifted}, "%+v", r.Summary)
}

func (r replayed) groups() (names []string) {
	for _, group := range r.Summary.Groups {
		names = append(names, fmt.Sprint(group.Kind, " ", group.What))
	}
	return names
}

// busy is the tested agent with a breaker, a fallback model and a field that spans sessions.
var busy = tested.edited("agent.yaml", "state: {", "limits: {retries: 0, breaker_failures: 2, breaker_pause: 1h}\nmodels: {fallback: spare}\nstate: {").
	edited("advise", "state: {", `can_hand_off: true`+"\n"+`state: {mail: {pattern: '\S+@\S+', keep: user}, `)

// moody is a model that fails in every way that a turn can recover from, and one that it cannot.
func moody(r *modeltest.Request) modeltest.Answer {
	switch said := r.Said(); {
	case r.Purpose() == "route" && strings.Contains(said, "Message: hmm"):
		return modeltest.Say(`{"skill":"unclear","intent":"unknown","keep":"","question":"What do you need?"}`)
	case r.Purpose() == "route" && len(r.Messages) == 2:
		return modeltest.Say("not JSON")
	case r.Purpose() == "route":
		return modeltest.Say(`{"skill":"advise","intent":"advice","keep":"","question":""}`)
	case r.Purpose() == "extract":
		return modeltest.Say(`{"budget":300}`)
	case strings.HasSuffix(said, "broken"), strings.HasSuffix(said, "flaky") && r.Model == "main":
		return modeltest.Fail(500, "down")
	case strings.HasSuffix(said, "overflow") && strings.Contains(r.Text(), "echo: "):
		return modeltest.Fail(400, "context length exceeded")
	}
	return obedient(r)
}

// record sends traffic of every kind, and returns how many of its turns ran the agent.
func record(t *testing.T, s setup) (w *world, ran int) {
	w = newWorld(t, s)
	var down atomic.Bool
	w.tools.HandleFunc("/parcel", func(out http.ResponseWriter, r *http.Request) {
		if down.Load() {
			out.WriteHeader(http.StatusBadGateway)
		} else if r.FormValue("order") == "1404" {
			out.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(out, "{\n  \"city\": \"杭州 <b>\", \"phone\": \"13912345678\"\n}")
	})
	w.tools.HandleFunc("/pay", func(out http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Skillbus-User") == "bob" {
			out.WriteHeader(http.StatusInternalServerError)
		}
	})
	w.tool("search", 200, `[{"name": "kettle", "price": 1.50}]`)
	ask := func(user string, turn events.Turn) events.Reply {
		ran++
		return w.ask(user, turn)
	}
	say := func(user string, texts ...string) (last events.Reply) {
		for _, text := range texts {
			last = ask(user, events.Turn{Text: text})
		}
		return last
	}
	say("ann", "track my parcel", "1001", "track my parcel 1404")
	asked := say("ann", "refund my order 1001")
	ask("ann", events.Turn{Session: "web", Text: "track my parcel 1002", Metadata: map[string]any{"timezone": "Pacific/Kiritimati"}})
	for range 2 {
		ask("ann", events.Turn{Confirm: &events.Confirm{ID: asked.Confirmation.ID, Approve: true}})
	}
	say("ann", "refund my order 1002", "no")
	require.Equal(t, events.StatusHandoff, say("bob", "refund my order 1003", "yes").Status)
	say("李雷", "hmm", "blah blah")
	for i := range 7 {
		say("carol@example.org", fmt.Sprintf("recommend a kettle for carol@example.org number %d", 2000+i))
		if i%2 == 0 { // the other notes come when they come
			w.settle()
		}
	}
	w.settle()
	say("carol@example.org", "recommend a lamp\nsearch {\"query\":\"lamp\",\"budget\":50} & search {\"bad\":1}\nrecall {\"query\":\"turn 1\"}", "recommend a lamp flaky", "recommend a lamp overflow", "recommend a lamp broken")
	ask("carol@example.org", events.Turn{Session: "web", Text: "recommend a lamp to dave@example.org"})
	say("erin", "recommend a lamp\nhand_off {\"reason\":\"asked\"}")
	down.Store(true)
	require.Contains(t, say("ann", "track my parcel 1005", "track my parcel 1005", "track my parcel 1001").Text, "杭州", "the breaker's answer")

	ask("dan", events.Turn{ID: "same", Text: "track my parcel"})
	w.ask("dan", events.Turn{ID: "same", Text: "track my parcel"})
	_, err := w.Bus.JS.Publish(w.Context(), events.InSubject("bot", "dan"), []byte("{not json"))
	require.NoError(t, err)
	say("dan", "track my parcel")
	w.settle()
	return w, ran
}

func withoutModel(environ []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(pair string) bool { return strings.HasPrefix(pair, "OPENAI_") })
}

func TestReplay(t *testing.T) {
	t.Parallel()
	w, ran := record(t, setup{agent: busy, model: moody})
	touched := func() []int {
		w.mu.Lock()
		defer w.mu.Unlock()
		return []int{len(w.ledger), len(w.requests), len(w.records(bus.Turns, "turn.>")), len(w.records(bus.Replies, "reply.>"))}
	}
	before := touched()

	t.Run("an unchanged folder shows no difference", func(t *testing.T) {
		rerun(t, w.environ, busy).requireSame(t, ran)
		got := rerun(t, withoutModel(w.environ), busy.edited("track", "triggers:", "version: 2.0.0\ntriggers:"))
		got.requireSame(t, ran)
		require.Equal(t, map[string]int{replay.SkipNoRun: 2}, got.Summary.Skipped)
	})
	t.Run("each kind of edit is found", func(t *testing.T) {
		for want, edited := range map[string]files{
			"skill track → refund":                            busy.edited("track", " track my parcel,", "").edited("refund", "refund please", "track my parcel"),
			"reply track: other text":                         busy.edited("track", "It is in", "Near"),
			"calls refund: calls pay without confirmation":    busy.edited("refund", "confirm: true, ", ""),
			"calls track: other arguments for parcel":         busy.edited("track", "direct: {", "direct: {with: {order: '7'}, "),
			"prompt advise: other instructions (execute)":     busy.edited("advise", "state:", "role: A pirate.\nstate:"),
			"tokens advise: more":                             busy.edited("advise", "state:", "role: A pirate.\nstate:"),
			"prompt advise: other messages (execute)":         busy.edited("agent.yaml", "limits:", "budgets: {history: 40}\nlimits:"),
			"prompt advise: other models or options":          busy.edited("agent.yaml", "spare", "spare, main: cheap"),
			"state track: the field track/word":               busy.edited("track", "state: {", "state: {word: {pattern: parcel}, "),
			"state refund: how long the confirmation is open": busy.edited("agent.yaml", "retries: 0", "retries: 0, confirmation: 1s"),
			"calls track: no longer calls parcel":             busy.edited("agent.yaml", `1\d{3}`, `1\d{4}`),
		} {
			got := rerun(t, w.environ, edited)
			require.Equal(t, 1, got.status, want)
			require.Contains(t, got.groups(), want)
			require.Len(t, got.Turns, got.Summary.Different)
		}
	})
	t.Run("the listing is masked, and the same each time", func(t *testing.T) {
		dir := writeFolder(t, busy.edited("advise", "state:", "role: A pirate.\nstate:"))
		listing := command(t, w.environ, "", "replay", dir).stdout
		require.Contains(t, listing, "A pirate.")
		require.NotContains(t, listing, "carol@")
		require.Equal(t, listing, command(t, w.environ, "", "replay", dir).stdout)
	})
	t.Run("filters", func(t *testing.T) {
		rerun(t, w.environ, busy, "--user", "李雷").requireSame(t, 2)
		rerun(t, w.environ, busy, "--session", "web", "--since", "1d").requireSame(t, 2)
		rerun(t, w.environ, busy, "--skill", "refund").requireSame(t, 6)
		rerun(t, w.environ, busy, "--turn", "same").requireSame(t, 1)
		rerun(t, w.environ, busy, "--sample", "7").requireSame(t, 7)
		require.InDelta(t, ran/2, rerun(t, w.environ, busy, "--sample", "50%").Summary.Compared, float64(ran/2-1))
		for _, filter := range []string{"--until=1h", "--since=2999-01-01", "--agent=other"} {
			require.Contains(t, command(t, w.environ, "", "replay", writeFolder(t, busy), filter).stderr, "no such turns")
		}
		require.Equal(t, 2, command(t, w.environ, "", "replay", "bot", "--sample=0").status)
	})
	t.Run("saved turns are masked, and pass", func(t *testing.T) {
		dir := writeFolder(t, busy)
		saved := command(t, w.environ, "", "replay", dir, "--save")
		require.Zero(t, saved.status, saved.stderr)
		report, _ := evaluate(t, nil, dir)
		require.Equal(t, []int{ran, 0, 0}, []int{report.Total.Passed, report.Total.Failed, report.Total.NotRun}, saved.stderr)
		paths, err := filepath.Glob(filepath.Join(dir, "skills/*/evals/*.yaml"))
		require.NoError(t, err)
		require.Len(t, paths, 3)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NotRegexp(t, `carol|dave|13912345678`, string(text))
		}
		require.Contains(t, command(t, w.environ, "", "replay", dir, "--save").stderr, "saved already")
	})
	require.Equal(t, before, touched(), "a replay calls and writes nothing")

	t.Run("live asks the model, and still no tool", func(t *testing.T) {
		rerun(t, w.environ, busy, "--live", "--user", "erin").requireSame(t, 1)
		command(t, w.environ, "", "replay", writeFolder(t, busy), "--live", "--user", "ann")
		require.Equal(t, before[0], touched()[0])
		require.Greater(t, touched()[1], before[1])
	})
	t.Run("older releases", func(t *testing.T) {
		next := busy.edited("track", "Which order?", "Number, please?")
		w.publish(next)
		w.ask("fay", events.Turn{Text: "track my parcel"})
		got := rerun(t, w.environ, next)
		got.requireSame(t, ran+1)
		require.Equal(t, 3, got.Summary.Superseded)
		require.Equal(t, 3, rerun(t, w.environ, next, "--against", "recording").Summary.Different)
		require.Equal(t, 1, rerun(t, w.environ, busy).Summary.Different)
	})
}

func TestReplayOfAStoppedServerThatHadNoModel(t *testing.T) {
	t.Parallel()
	w, ran := record(t, setup{agent: busy, embedded: true})
	other := newWorld(t, setup{bare: true, model: moody})
	environ := slices.DeleteFunc(slices.Clone(other.environ), func(pair string) bool { return strings.HasPrefix(pair, "SKILLBUS_NATS_URL") })
	address := w.Bus.Conn.ConnectedAddr()
	require.NoError(t, w.Stop())
	defer w.boot(address) // for the world's own clean-up
	rerun(t, environ, busy, "--data", w.dataDir).requireSame(t, ran)
	require.Empty(t, other.requests)
}

func TestReplayKeepsARouteThatVectorsChose(t *testing.T) {
	t.Parallel()
	embedder := newWorld(t, setup{bare: true}).listen(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		var request struct{ Input []string }
		if json.NewDecoder(r.Body).Decode(&request) != nil || request.Input == nil {
			out.WriteHeader(http.StatusBadRequest)
			return
		}
		var data []string
		for i, text := range request.Input {
			vector := "[1,0]"
			if strings.Contains(text, "refund") || strings.Contains(text, "cash") {
				vector = "[0,1]"
			}
			data = append(data, fmt.Sprintf(`{"index":%d,"embedding":%s}`, i, vector))
		}
		fmt.Fprintf(out, `{"data":[%s]}`, strings.Join(data, ","))
	}))
	w := newWorld(t, setup{agent: tested, env: []string{"OPENAI_BASE_URL=" + embedder, "SKILLBUS_EMBEDDING_MODEL=e"}})
	require.Equal(t, "refund", w.say("cash 1001").Skill)
	rerun(t, w.environ, tested).requireSame(t, 1)
	require.Equal(t, []string{"calls refund: calls pay without confirmation"}, rerun(t, w.environ, tested.edited("refund", "confirm: true, ", "")).groups())
}

func TestRunRerunsARecordedCall(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: tested})
	w.tool("parcel", 200, `{"city":"Lima"}`)
	w.say("track my parcel 1001")
	call, err := json.Marshal(w.lastCommit().Calls[0])
	require.NoError(t, err)
	require.Equal(t, "Near Lima.\n", w.run("run", writeFolder(t, tested.edited("track", "It is in", "Near")), "track", "--args", string(call)))
	require.Equal(t, "order=1001", w.called("parcel")[1].Query)
}

func TestReplayOfAnExpiredConfirmation(t *testing.T) {
	t.Parallel()
	hasty := tested.edited("agent.yaml", "state:", "limits: {confirmation: 1ns}\nstate:")
	w := newWorld(t, setup{agent: hasty})
	w.say("refund my order 1001")
	requireError(t, w.say("yes"), events.CodeNoConfirmation, "expired")
	rerun(t, w.environ, hasty).requireSame(t, 2)
}

func TestReplayAsksNoMCPServer(t *testing.T) {
	t.Parallel()
	const add = `tools: [{name: add, confirm: true, mcp: {url: "${TOOLS}/mcp"}}]`
	agent := files{
		"sums":  "triggers: [add these numbers]\n" + add,
		"fixed": "triggers: [the usual total]\ndirect: {with: {a: 1, b: 2}, reply: Added.}\n" + add,
	}
	w := newWorld(t, setup{agent: agent, model: script(modeltest.Use("add", `{"a":1,"b":2}`), modeltest.Say("Added."))})
	server := newMCPServer()
	w.tools.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	for _, text := range []string{"add these numbers", "the usual total"} {
		w.say(text)
		requireOK(t, w.say("yes"), "Added.")
	}
	requests := len(w.called("mcp"))
	rerun(t, w.environ, agent).requireSame(t, 4)
	require.Len(t, w.called("mcp"), requests)
}
