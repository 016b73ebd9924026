package e2e

import (
	"encoding/json"
	"encoding/xml"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"skillbus/examples/shop"
	"skillbus/internal/eval"
	"skillbus/internal/eval/evalcase"
	"skillbus/internal/model/modeltest"
	"skillbus/internal/skill"
)

const trackCases = "skills/track/evals/cases.yaml"

// tested is an agent with a direct skill, a confirmed write, and a skill that a model runs.
var tested = files{
	"agent.yaml": `state: {order: {pattern: '\b(1\d{3})\b'}}`,
	"track": `
triggers: [where is my parcel, track my parcel, has the parcel shipped]
state: {order: }
tools: [{name: parcel, parameters: {type: object, properties: {order: {type: string}}, required: [order]}, http: {method: GET, url: "${TOOLS}/parcel"}}]
direct: {ask: {order: "Which order?"}, reply: "It is in {{ result.city }}."}
on_failure: [{error: not_found, reply: No such order.}, {error: timeout, handoff: true}]`,
	"refund": `
triggers: [refund my order, I want a refund, refund please]
state: {order: }
tools: [{name: pay, confirm: true, parameters: {type: object, properties: {order: {type: string}}, required: [order]}, http: {url: "${TOOLS}/pay"}}]
direct: {reply: Refunded.}`,
	"advise": `
triggers: [recommend a kettle, recommend a lamp, recommend something]
state: {budget: The most to spend.}
tools: [{name: search, parameters: {type: object, properties: {query: {type: string}, budget: {type: number}}}, http: {method: GET, url: "${TOOLS}/search"}}]`,
}

// edited returns an agent with one text of one file replaced. With no old text, the file is written whole.
func (f files) edited(name, old, text string) files {
	changed := maps.Clone(f)
	if changed[name] = text; old != "" {
		changed[name] = strings.Replace(f[name], old, text, 1)
	}
	return changed
}

func evaluate(t *testing.T, environ []string, dir string, args ...string) (*eval.Report, int) {
	t.Helper()
	got := command(t, environ, "", append([]string{"eval", dir, "--json"}, args...)...)
	report := &eval.Report{}
	require.NoError(t, json.Unmarshal([]byte(got.stdout), report), got.stderr)
	return report, got.status
}

func TestEvalScoresEachMetric(t *testing.T) {
	t.Parallel()
	report, status := evaluate(t, nil, writeFolder(t, tested.edited(trackCases, "", `
kind: sampled
tools: {parcel: [{when: {order: 1001}, result: {city: Xi'an}, takes: 900ms}, not_found]}
positive:
  - track my parcel please
  - I want a refund
  - {say: track my parcel 1001, calls: {tool: parcel, with: {order: 1001}}, reply: xi'an, unrelated: Paris}
  - {say: track my parcel 1002, calls: {tool: parcel, with: {order: 1003}}, reply: Paris, unrelated: such order, status: error}
`)))
	require.Equal(t, 1, status)
	scores := report.Total.Scores
	require.GreaterOrEqual(t, scores[eval.P95], 900.0)
	delete(scores, eval.P95)
	require.Equal(t, eval.Scores{eval.Trigger: 75, eval.Arguments: 50, eval.Execution: 50, eval.Relevance: 50, eval.Pollution: 50}, scores)
	require.Len(t, report.Faults, 6, "each metric misses its target")
	require.Equal(t, []eval.Confusion{{Wanted: "track", Got: "refund", Count: 1}}, report.Confused)
	require.Len(t, report.Unexercised, 1)
	require.Equal(t, "on_failure (any tool, timeout)", report.Unexercised[0].What)
}

func TestEvalReachesNoToolUnlessAskedAndNeverAWrite(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{bare: true})
	w.tool("parcel", 200, `{"city":"Lima"}`)
	dir := writeFolder(t, tested.edited(trackCases, "", "positive: [{say: track my parcel 1001, reply: Lima}]").
		edited("skills/refund/evals/a.yaml", "", "positive: [{turns: [refund my order 1001, {confirm: true}]}]").
		edited("skills/advise/evals/a.yaml", "", "positive: [{say: recommend a kettle, reply: kettle}]"))
	report, status := evaluate(t, w.environ, dir)
	require.Equal(t, []int{1, 0, 3}, []int{status, report.Total.Passed, report.Total.NotRun})
	require.Empty(t, w.called("parcel"))

	report, status = evaluate(t, w.environ, dir, "--real-reads")
	require.Equal(t, []int{0, 1, 2}, []int{status, report.Total.Passed, report.Total.NotRun})
	require.Len(t, w.called("parcel"), 1)
	require.Empty(t, w.called("pay"))
	_, status = evaluate(t, w.environ, dir, "--real-reads", "--strict")
	require.Equal(t, 1, status)
}

func TestEvalRecordsTheModelAndTheJudge(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{bare: true, model: func(r *modeltest.Request) modeltest.Answer {
		if strings.Contains(r.Said(), "Question: ") {
			return modeltest.Say(`{"reason":"It depends.","yes":` + map[bool]string{true: "true", false: "false"}[strings.Contains(r.Said(), "polite")] + "}")
		}
		return script(modeltest.Use("search", `{"query":"kettle"}`), modeltest.Say("Take the steel one."))(r)
	}})
	dir := writeFolder(t, tested.edited("skills/advise/evals/a.yaml", "", `
tools: {search: {result: [steel]}}
positive:
  - {say: recommend a kettle, calls: search, judge: "Is it polite?"}
  - {say: recommend a lamp, judge: "Is it about lamps?"}`))
	live, _ := evaluate(t, w.environ, dir, "--record")
	recorded, _ := evaluate(t, nil, dir)
	for _, report := range []*eval.Report{live, recorded} {
		require.Equal(t, []int{1, 1, 2}, []int{report.Total.Passed, report.Total.Failed, report.Total.Judged})
	}
	require.Positive(t, recorded.Total.Tokens)
	require.Equal(t, live.Total.Tokens, recorded.Total.Tokens)
	require.Contains(t, command(t, nil, "", "eval", dir).stdout, "A model was the judge of 2")

	require.NoError(t, os.WriteFile(filepath.Join(dir, "skills/advise/SKILL.md"), []byte("---\ndescription: Advises.\n---\nBe rude."), 0o600))
	stale, _ := evaluate(t, nil, dir)
	require.Equal(t, 2, stale.Total.NotRun, "an answer to another prompt proves nothing")
}

func TestEvalAgainstABaseline(t *testing.T) {
	t.Parallel()
	cases := "kind: sampled\npositive: [where is my parcel, has the parcel shipped, {name: <script>&, say: track my parcel}]"
	good := tested.edited(trackCases, "", cases)
	before, saved := writeFolder(t, good), filepath.Join(t.TempDir(), "before.json")
	require.NoError(t, os.WriteFile(saved, []byte(command(t, nil, "", "eval", before, "--json").stdout), 0o600))
	worse := writeFolder(t, good.edited("track", " track my parcel,", "").edited("refund", "refund please", "track my parcel"))
	harder := writeFolder(t, good.edited(trackCases, "[", "[I want a refund, "))
	for _, baseline := range []string{before, saved} {
		report, status := evaluate(t, nil, worse, "--baseline", baseline)
		require.Equal(t, 1, status)
		require.Equal(t, []string{"track: trigger went from 100% to 66.7%"}, report.Faults)
		_, status = evaluate(t, nil, harder, "--baseline", baseline)
		require.Zero(t, status, "a new hard case is no fall")
	}

	var junit struct {
		Failures []struct{} `xml:"testsuite>testcase>failure"`
	}
	require.NoError(t, xml.Unmarshal([]byte(command(t, nil, "", "eval", worse, "--format", "junit").stdout), &junit))
	require.Len(t, junit.Failures, 2, "the case, and the run")
	page := command(t, nil, "", "eval", worse, "--baseline", before, "--format", "html").stdout
	require.Contains(t, page, "&lt;script&gt;&amp;")
	require.NotContains(t, page, "<script")
	require.Contains(t, command(t, nil, "", "eval", worse, "--baseline", filepath.Join(before, "agent.yaml")).stderr, "neither an agent's folder nor a report")
}

func TestEvalsGuardPublish(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{})
	w.tool("parcel", 200, `{"city":"Lima"}`)
	w.run("publish", writeFolder(t, tested))
	good := tested.edited("skills/advise/evals/a.yaml", "", "positive: [{say: recommend a kettle, reply: needs a model}, my order]").
		edited("track", "triggers: [", "triggers: [my order, ").edited("refund", "triggers: [", "triggers: [my order, ").
		edited(trackCases, "", "positive: [{say: track my parcel 1001, kind: sampled, tools: {parcel: {result: {city: Oslo}}}, reply: in Oslo}]")
	require.Contains(t, command(t, nil, "", "eval", writeFolder(t, good)).stdout, "a best guess")
	w.run("publish", writeFolder(t, good))
	golden := command(t, w.environ, "", "publish", writeFolder(t, good.edited("skills/track/evals/more.yaml", "", "positive: I want a refund")))
	require.Contains(t, golden.stderr, `the golden case "I want a refund" failed`)
	require.Equal(t, 1, golden.status)

	bad := writeFolder(t, good.edited("track", "It is in", "Lost near"))
	refused := command(t, w.environ, "", "publish", bad)
	require.Equal(t, 1, refused.status)
	require.Contains(t, refused.stderr, "relevance went from 100% to 0%")
	requireOK(t, w.say("track my parcel 1001"), "It is in Lima")
	w.run("publish", bad, "--force")
	requireOK(t, w.say("track my parcel 1001"), "Lost near Lima")
	require.Len(t, w.called("parcel"), 2)
}

func TestEvalOfTheShopPasses(t *testing.T) {
	t.Parallel()
	const dir = "../examples/shop"
	report, _ := evaluate(t, nil, dir, "--baseline", dir) // so that a slow machine cannot miss the target for time
	require.Empty(t, report.Faults)
	require.Zero(t, report.Total.Failed)
	require.Empty(t, report.Unexercised)
	require.Contains(t, command(t, nil, "", "eval", dir, "--format", "html").stdout, "<svg")
	folder, err := skill.ReadDir(dir)
	require.NoError(t, err)
	agent, err := skill.LoadValid(folder)
	require.NoError(t, err)
	for _, s := range report.Skills {
		groups := map[evalcase.Group]int{}
		for _, c := range s.Cases {
			groups[c.Group]++
			require.True(t, c.Outcome == eval.Passed || c.NeedsModel, c.Name)
			require.NotContains(t, agent.Skill(s.Name).Triggers, c.Name)
		}
		require.True(t, groups[evalcase.Positive] >= 10 && groups[evalcase.Negative] >= 5 && groups[evalcase.Edge] >= 5, "%s: %v", s.Name, groups)
	}
}

func TestEvalOfTheManualsExample(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../docs/testing.md")
	require.NoError(t, err)
	_, example, _ := strings.Cut(string(manual), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, shop.Files))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "skills/refund/evals/cases.yaml"), []byte(example), 0o600))
	report, _ := evaluate(t, nil, dir, "--skill", "refund")
	require.Equal(t, "5 passed, 0 failed, 0 not run", report.Total.Counts())
}
