package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"skillbus/internal/mailbox"
	"skillbus/internal/model/modeltest"
	"skillbus/internal/review"
	"skillbus/internal/skill"
	"skillbus/internal/worker"
	"skillbus/pkg/events"
)

func TestAReviewProposesAndAPersonAccepts(t *testing.T) {
	t.Parallel()
	const (
		vague     = `I need the "paperwork": for 55512 ({{params.x}}) # sent to ann@example.com`
		misrouted = "please track my package now"
		clash     = "quux blorp"
	)
	agent := deskAgent()
	agent["billing"] += `
can_hand_off: true
tools:
  - {name: find, http: {method: GET, url: "${TOOLS}/find"}}
  - {name: print, http: {method: GET, url: "${TOOLS}/print"}}
  - {name: waive, http: {url: "${TOOLS}/waive"}}`
	agent["skills/jobs/evals/cases.yaml"] = "positive: [are you hiring]\nnegative: [{say: " + clash + ", skill: none}]"
	agent["invoices"] = "triggers: [send me my invoices, I was charged twice over, update my credit card now]"
	w := newWorld(t, setup{agent: agent, traces: true, model: func(r *modeltest.Request) modeltest.Answer {
		switch said, routing := r.Said(), r.Purpose() == "route"; {
		case routing && strings.Contains(said, "Message: tell me a joke"):
			return modeltest.Say(chosen("out_of_scope", ""))
		case routing && strings.Contains(said, clash):
			return modeltest.Say(chosen("jobs", ""))
		case routing && strings.Contains(said, misrouted):
			return modeltest.Say(chosen("shipping", ""))
		case routing:
			return modeltest.Say(chosen("billing", ""))
		case said == misrouted && strings.Contains(r.Text(), "You are the shipping skill"):
			return modeltest.Use("switch_skill", `{"skill":"gifts"}`)
		case strings.Contains(said, "VAT"):
			return modeltest.Use("hand_off", `{"reason":"tax"}`)
		}
		return obedient(r)
	}})
	w.tool("find", http.StatusOK, "{}")
	w.tool("print", http.StatusOK, "{}")
	w.tool("waive", http.StatusConflict, "fee 77123 is already paid")
	dir := writeFolder(t, agent)
	w.refuses("no traces", "review", dir)
	for i, user := range []string{"kim", "lee", "max"} {
		for session, texts := range [][]string{
			{vague}, {misrouted}, {"tell me a joke" + strings.Repeat("!", i)},
			{"给我开发票", "find {}\nprint {}", "waive {}", "I forgot my password"},
		} {
			for _, text := range texts {
				w.ask(user, events.Turn{Session: fmt.Sprint(session), Text: text})
			}
		}
	}
	w.ask("noa", events.Turn{Text: clash})
	w.say("给我开发票")
	require.Equal(t, events.StatusHandoff, w.say("Can I have a VAT number on it?").Status)
	_, err := mailbox.New(w.Bus, time.Hour).Act(w.deadline(), mailbox.Address{Agent: "bot", User: "ann", Session: events.DefaultSession},
		events.DeskAction{Text: "Yes, ann: add it\nunder Company, or call 13800138000.", HandBack: true})
	require.NoError(t, err)

	look := func() (report review.Report) {
		require.NoError(t, worker.Flush(w.deadline(), w.Bus))
		require.NoError(t, json.Unmarshal([]byte(w.run("review", dir, "--json")), &report))
		return report
	}
	report := look()
	text := w.run("review", dir)
	for _, want := range []string{
		`billing +waive: refused +3 +3 .*already paid`, `billing +handoff +1 +1 .*tax`, `3 +3 +\S+ +out_of_scope +tell me a joke`,
		`press +not since the traces begin`, `gifts, shipping +3 +-`, `billing, invoices +0 +\d+%`, `billing → login`, `find → print \(tools, in billing\)`,
	} {
		require.Regexp(t, want, text)
	}
	require.NotContains(t, text, "example.com")
	ids := map[string]string{}
	for _, p := range report.Proposals {
		ids[fmt.Sprint(p.Kind, " ", p.Skill, ": ", p.Text)] = p.ID
	}
	trigger := `I need the "paperwork": for (params.x) # sent to [email]`
	require.ElementsMatch(t, []string{
		"trigger billing: " + trigger, "trigger jobs: " + clash, "not_trigger shipping: " + misrouted,
		`lesson billing: Asked "Can I have a VAT number on it?", a colleague answered: Yes, [user]: add it under Company, or call [phone].`,
		`lesson billing: The tool waive has often refused with "fee is already paid". Check for this before you call it.`,
	}, slices.Collect(maps.Keys(ids)))

	onDisk := func() *skill.Agent {
		folder, err := skill.ReadDir(dir)
		require.NoError(t, err)
		loaded, err := skill.LoadValid(folder)
		require.NoError(t, err)
		return loaded
	}
	w.refuses("no proposal", "review", dir, "--accept", "abcd")
	require.Zero(t, command(t, w.environ, "n\nsure\n", "review", dir, "--interactive").status)
	require.Equal(t, w.releases().Stable.Release, onDisk().Folder.Digest(), "nothing changes without a yes")

	accepted := command(t, withoutModel(w.environ), "", "review", dir, "--accept", ids["trigger billing: "+trigger])
	require.Contains(t, accepted.stdout, "evals: 2 passed", accepted.stderr)
	require.Contains(t, onDisk().Skill("billing").Triggers, trigger)
	// With no model, the case says that no skill takes this text. The trigger would break that.
	got := command(t, withoutModel(w.environ), strings.Repeat("Y\r\n", 4), "review", dir, "-i")
	require.Contains(t, got.stderr, "the evals fail")
	require.Equal(t, []string{misrouted}, onDisk().Skill("shipping").NotTriggers)
	require.Len(t, onDisk().Skill("billing").Passages, 2)
	require.Len(t, look().Proposals, 1)

	w.run("publish", dir, "--force")
	require.Equal(t, "billing", w.ask("new", events.Turn{Text: vague}).Skill)
	require.Greater(t, w.commits("new")[0].Route.Confidence, w.commits("kim")[0].Route.Confidence+0.3, "the router has learnt")
}
