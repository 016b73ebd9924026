package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"skillbus/internal/model/modeltest"
)

const postChat = "POST /v1/chat/completions"

var confirmedRefunds = files{"refunds": `
tools: [{name: refund, description: Refund., confirm: true, parameters: {type: object, properties: {order_id: {type: string}}}, http: {method: POST, url: "${TOOLS}/refund"}}]`}

// chatOf makes a request whose messages are the user's and the assistant's in turn.
func chatOf(fields string, texts ...string) string {
	messages := []modeltest.Message{{Role: "system", Content: "You are a pirate."}}
	for i, text := range texts {
		messages = append(messages, modeltest.Message{Role: []string{"user", "assistant"}[i%2], Content: text})
	}
	encoded, _ := json.Marshal(messages)
	return fmt.Sprintf(`{%s "model": "bot", "temperature": 0, "messages": %s}`, fields, encoded)
}

func contentOf(completion gjson.Result) string {
	return completion.Get("choices.0.message.content").Str
}

func TestConversationsThatReadAlikeNeverMix(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, model: obedient})
	admin := w.api(adminKey)
	for _, user := range []string{"", `"user": "ann",`} {
		sessions := map[string]bool{}
		for range 2 {
			sessions[admin.ok(postChat, chatOf(user, "hi")).Get("skillbus.session").Str] = true
		}
		for _, secret := range []string{"apples", "pears"} {
			session := admin.ok(postChat, chatOf(user, "hi", " echo:  hi\n", secret)).Get("skillbus.session").Str
			require.True(t, sessions[session], "each goes on in a session of its own")
			delete(sessions, session)
		}
		third := admin.ok(postChat, chatOf(user, "hi", "echo: hi", "pears", "echo: pears", "and?"))
		require.Equal(t, "echo: and?", contentOf(third))
		require.Equal(t, user == "", strings.HasPrefix(third.Get("skillbus.user").Str, "anonymous-"))
		require.Contains(t, w.lastAsked().Text(), "pears")
		require.NotRegexp(t, "apples|pirate", w.lastAsked().Text())

		// An edited message branches off, with the history before it and nothing after.
		edited := admin.ok(postChat, chatOf(user, "hi", "echo: hi", "plums"))
		require.NotEqual(t, third.Get("skillbus.session").Str, edited.Get("skillbus.session").Str)
		require.Contains(t, w.lastAsked().Text(), "echo: hi")
		require.NotRegexp(t, "apples|pears", w.lastAsked().Text())
	}
}

// Tools can be bound to metadata, so such sessions may know different things though they read alike.
func TestAnonymousConversationsWithOtherMetadataNeverSwap(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, model: obedient})
	userOf := func(account string, texts ...string) string {
		return w.api(adminKey).ok(postChat, chatOf(`"metadata": {"account": "`+account+`"},`, texts...)).Get("skillbus.user").Str
	}
	first, second := userOf("1", "hi"), userOf("2", "hi")
	require.Equal(t, first, userOf("1", "hi", "echo: hi", "my orders?"))
	require.Equal(t, second, userOf("2", "hi", "echo: hi", "my orders?"))
}

func TestAChatClientConfirmsARefundOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: confirmedRefunds, model: obedient})
	w.tool("refund", http.StatusOK, `"refunded"`)
	admin, ask := w.api(adminKey), `refund {"order_id": "1001"}`
	question := admin.ok(postChat, chatOf("", ask))
	require.Equal(t, "needs_confirmation", question.Get("skillbus.status").Str)
	yes := chatOf("", ask, contentOf(question), "yes")

	w.api(strings.TrimSpace(w.run("keys", "create", "bot"))).ok(postChat, yes)
	require.Empty(t, w.called("refund"), "another key's copy of the text confirms nothing")
	for range 2 {
		require.Contains(t, contentOf(admin.with("Idempotency-Key", "k").ok(postChat, yes)), "refunded")
	}
	admin.ok(postChat, yes)
	require.Len(t, w.called("refund"), 1)
}

func TestAStreamedCompletionAddsUpToItsReply(t *testing.T) {
	t.Parallel()
	look := modeltest.Answer{Text: "Let me look.", Calls: []modeltest.Call{{Name: "look", Arguments: "{}"}}}
	w := newWorld(t, setup{
		agent: files{"chat": `tools: [{name: look, description: Look., http: {method: GET, url: "${TOOLS}/look"}}]`},
		model: script(look, modeltest.Say("包裹在路上，明天就到。")),
	})
	w.tool("look", http.StatusOK, "{}")
	chunks := w.api(adminKey).stream(postChat, chatOf(`"stream": true, "stream_options": {"include_usage": true},`, "hi")).rest()
	var text string
	for _, chunk := range chunks {
		text += gjson.Get(chunk.Data, "choices.0.delta.content").Str
	}
	require.Equal(t, "Let me look.\n\n包裹在路上，明天就到。", text)
	end := chunks[len(chunks)-3:]
	require.Equal(t, "stop", gjson.Get(end[0].Data, "choices.0.finish_reason").Str)
	require.Positive(t, gjson.Get(end[1].Data, "usage.total_tokens").Int())
	require.Equal(t, "[DONE]", end[2].Data)
	require.Equal(t, gjson.Get(end[0].Data, "skillbus.session").Str, w.api(adminKey).ok(postChat, chatOf("", "hi", text, "ok")).Get("skillbus.session").Str)
}

func TestOddChatRequests(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, model: obedient})
	admin := w.api(adminKey)
	admin.refused(postChat, `{"model": "gpt", "messages": [{"role": "user", "content": "hi"}]}`, 404, "gpt")
	admin.refused(postChat, `{"model": "bot", "messages": [{"role": "user", "content": [{"type": "image_url"}]}]}`, 400, "only text")
	admin.refused(postChat, chatOf("", "hi", "hello"), 400, "from the user")
	admin.refused(postChat, chatOf("", " "), 400, "empty")
	admin.refused(postChat, chatOf(`"n": 2,`, "hi"), 400, "n must be 1")
	admin.refused(postChat, chatOf("", strings.Repeat("a ", 40_000)), 413, "65536")
	require.Equal(t, "echo: a\nb", contentOf(admin.ok(postChat, `{"model": "bot", "messages": [{"role": "assistant", "content": null},
		{"role": "user", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]}]}`)))

	var long []string
	for i := range 601 {
		long = append(long, fmt.Sprintf("message-%d %s", i, strings.Repeat("word ", 100)))
	}
	admin.ok(postChat, chatOf("", long...))
	require.Contains(t, w.lastAsked().Text(), "message-599")

	token := admin.ok("POST "+annPath+"/tokens", "").Get("token").Str
	require.Equal(t, "ann", w.api(token).ok(postChat, chatOf(`"user": "bob",`, "hi")).Get("skillbus.user").Str)
}

// Each program lists the models, asks for a refund, confirms it in a stream, and names a model that is not there.
func TestTheOfficialOpenAIClients(t *testing.T) {
	if os.Getenv("SKILLBUS_TEST_CLIENTS") == "" {
		t.Skip("set SKILLBUS_TEST_CLIENTS=1 to fetch and build OpenAI's Go and Node clients")
	}
	for name, commands := range map[string][]string{"go": {"go run ."}, "node": {"npm install --silent --ignore-scripts", "node main.mjs"}} {
		t.Run(name, func(t *testing.T) {
			w, dir := newWorld(t, setup{agent: confirmedRefunds, model: obedient}), t.TempDir()
			w.tool("refund", http.StatusOK, `"refunded"`)
			require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "clients", name))))
			var output []byte
			for _, line := range commands {
				words := strings.Fields(line)
				client := exec.CommandContext(t.Context(), words[0], words[1:]...)
				client.Dir, client.Env = dir, append(machineEnviron(), "OPENAI_BASE_URL="+w.Site.URL+"/v1", "OPENAI_API_KEY="+adminKey)
				var err error
				output, err = client.CombinedOutput()
				require.NoError(t, err, "%s", output)
			}
			require.Regexp(t, `(?s)models: bot\n.*1001.*streamed: .*refunded.*error: 404 unknown_agent`, string(output))
			require.Len(t, w.called("refund"), 1)
		})
	}
}
