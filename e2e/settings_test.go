package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"skillbus/internal/model/modeltest"
)

func TestTheEnvironmentNamesTheFallbackModel(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{
		agent: files{"agent.yaml": "limits: {retries: 0}", "chat": ""}, env: []string{"SKILLBUS_FALLBACK_MODEL=spare"},
		model: func(r *modeltest.Request) modeltest.Answer {
			if r.Model != "spare" {
				return modeltest.Fail(http.StatusServiceUnavailable, "down")
			}
			return modeltest.Say("from the spare")
		},
	})
	requireOK(t, w.say("hi"), "from the spare")
}

func TestTracesAreMaskedUnlessTheEnvironmentSaysNot(t *testing.T) {
	t.Parallel()
	for setting, kept := range map[string]string{"": "0", "true": "1"} {
		w := newWorld(t, setup{agent: echoAgent, model: obedient, traces: true, env: []string{"SKILLBUS_UNMASKED_TRACES=" + setting}})
		w.say("write to ann@example.com")
		require.Equal(t, "1\t"+kept, w.sql("SELECT count(), countIf(text LIKE '%ann@example.com%') FROM turns"))
	}
}

func TestTheEnvironmentSignsARelease(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{bare: true, env: []string{"SKILLBUS_ACTOR=the-pipeline"}})
	w.run("publish", writeFolder(t, echoAgent))
	require.Contains(t, w.run("status", "bot"), "the-pipeline")
}

func TestAScriptIsGivenItsCallsIdempotencyKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{model: obedient, env: []string{"SKILLBUS_ALLOW_COMMANDS=true"}, agent: files{
		"sh":                       "tools: [{name: key, command: [sh, scripts/key.sh]}]",
		"skills/sh/scripts/key.sh": `printf 'key=%s' "$SKILLBUS_IDEMPOTENCY_KEY"`,
	}})
	first := w.say("key {}").Text
	require.Regexp(t, `key=\w`, first)
	require.NotEqual(t, first, w.say("key {}").Text)
}
