package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"skillbus/internal/model/modeltest"
	"skillbus/pkg/events"
)

// recordedAgent is the whole retail policy and its tools, as one skill.
func recordedAgent(t *testing.T) files {
	policy, err := os.ReadFile(sharedData(t, "retail/wiki.md"))
	require.NoError(t, err)
	tools, err := os.ReadFile(sharedData(t, "conversations/tau-retail.tools.json"))
	require.NoError(t, err)
	// The recordings repeat calls, and carry on after failures.
	settings := "limits: {calls: 30, repeat_window: 0}\ntools:\n"
	for _, tool := range gjson.GetBytes(tools, "0.tools").Array() {
		effect := map[bool]string{true: "write", false: "read"}[tool.Get("side_effect").Bool()]
		settings += fmt.Sprintf("  - {name: %s, description: %s, parameters: %s, effect: %s, http: {url: '${TOOLS}/recorded'}}\n",
			tool.Get("name"), tool.Get("description").Raw, tool.Get("parameters|@ugly").Raw, effect)
	}
	return files{"skills/retail/SKILL.md": "---\ndescription: Retail support.\n---\n" + string(policy), "skills/retail/skill.yaml": settings}
}

func TestRecordedRetailConversations(t *testing.T) {
	t.Parallel()
	const closing = "Is there anything else?"
	data, err := os.ReadFile(sharedData(t, "conversations/tau-retail.jsonl"))
	require.NoError(t, err)
	// Several conversations say the same things, so each message carries a mark by which the model finds its turn.
	var turns, results sync.Map
	recorded := func(from *sync.Map, key string) gjson.Result {
		value, _ := from.Load(key)
		found, _ := value.(gjson.Result)
		return found
	}
	w := newWorld(t, setup{agent: recordedAgent(t), traces: true, model: func(r *modeltest.Request) modeltest.Answer {
		if r.Purpose() != "execute" {
			return modeltest.Say("The customer asks about an order.")
		}
		user := r.Said()[strings.LastIndex(r.Said(), "\n")+1:]
		turn := recorded(&turns, user)
		if call := turn.Get(fmt.Sprint("calls.", r.Step())); call.Exists() {
			results.Store(user, call.Get("result"))
			return modeltest.Use(call.Get("tool").Str, call.Get("args").Raw)
		}
		return modeltest.Say(cmp.Or(strings.TrimSpace(turn.Get("reply").Str), closing))
	}})
	w.tools.HandleFunc("/recorded", func(response http.ResponseWriter, r *http.Request) {
		fmt.Fprint(response, recorded(&results, r.Header.Get("Skillbus-User")).Raw)
	})
	var group errgroup.Group
	group.SetLimit(16)
	calls, lines := 0, strings.Split(strings.TrimSpace(string(data)), "\n")
	for i, line := range lines {
		user := fmt.Sprint("customer-", i)
		calls += len(gjson.Get(line, "turns.#.calls|@flatten").Array())
		group.Go(func() error {
			for _, turn := range gjson.Get(line, "turns").Array() {
				turns.Store(user, turn)
				reply, err := w.client.Ask(w.deadline(), "bot", user, events.Turn{Text: turn.Get("user").Str + "\n" + user})
				if err != nil {
					return err
				}
				assert.Equal(t, cmp.Or(strings.TrimSpace(turn.Get("reply").Str), closing), reply.Text, "%s: %v", user, reply.Error)
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
	require.Len(t, lines, 154)
	require.Equal(t, "772\t772\t154", w.sql("SELECT count(), countIf(status = 'ok'), uniqExact(user) FROM turns"))
	require.Equal(t, fmt.Sprint(calls), w.sql("SELECT count() FROM calls"))
	require.Equal(t, "0", w.sql("SELECT count() FROM model_calls WHERE error != ''"))
}

// TestRealModelServer is opt-in: docs/contributing.md says how to start llama.cpp's server for it.
func TestRealModelServer(t *testing.T) {
	t.Parallel()
	url := os.Getenv("SKILLBUS_TEST_MODEL_URL")
	if url == "" {
		t.Skip("set SKILLBUS_TEST_MODEL_URL to the /v1 of a model server that you run")
	}
	w := newWorld(t, setup{env: []string{"OPENAI_BASE_URL=" + url}, agent: files{
		"agent.yaml": "models: {options: {max_tokens: 40}}",
		"orders":     `tools: [{name: get_order, description: Get an order., parameters: {type: object, properties: {id: {type: string}}}, http: {method: GET, url: "${TOOLS}/order"}}]`,
		"advice":     "",
	}})
	w.tool("order", http.StatusOK, `{"status":"shipped"}`)
	// The model may talk noise, so what is checked is that the server takes every kind of request, and is understood.
	for i, text := range []string{"zzz", "orders", "订单1001到哪了？", "and then?", "thanks"} {
		_, err := w.client.Stream(w.deadline(), "bot", "ann", events.Turn{Text: text}, map[bool]func(events.Delta){true: func(events.Delta) {}}[i%2 == 1])
		require.NoError(t, err)
	}
	answered := map[events.Purpose]int{}
	for _, commit := range w.commits("ann") {
		for _, call := range commit.ModelCalls {
			require.NotContains(t, call.Error, "HTTP 4")
			if call.Usage.PromptTokens > 0 {
				answered[call.Purpose]++
			}
		}
	}
	t.Log(answered)
	require.Positive(t, answered[events.PurposeRoute])
	require.GreaterOrEqual(t, answered[events.PurposeExecute], 4)
}
