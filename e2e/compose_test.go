package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"skillbus/examples/shop"
	"skillbus/examples/shop/backend"
	"skillbus/internal/model/modeltest"
	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

func TestADirectSkillAsksForWhatIsMissing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{model: obedient, agent: files{"track": `
state: {order: {pattern: '\d{4}'}}
tools: [{name: track, http: {method: GET, url: "${TOOLS}/track"}, parameters: {type: object, properties: {order: {type: string}}}}]
direct:
  ask: {order: {en: "Which order?", zh: 哪个订单？}}
  reply: "{{ input.order }}: {{ result.place }}"
`}})
	w.tool("track", http.StatusOK, `{"place":"{{ user }}"}`)
	requireOK(t, w.say("快递到哪了"), "哪个订单？")
	require.Equal(t, "1001: {{ user }}", w.say("１００１").Text, "a result is data, and is not evaluated")
	requireOK(t, w.say("and is it there now?"), "1001")
	requireOK(t, w.say("is it 1002 or 1003?"), "Which order?")
	require.Empty(t, w.asked("execute"))
}

var quoteAgent = files{
	"agent.yaml": `
tools:
  - {name: price, http: {method: GET, url: "${TOOLS}/price"}, parameters: &sku {type: object, properties: {sku: {type: string}}}}
  - {name: stock, http: {method: GET, url: "${TOOLS}/stock"}, parameters: *sku}
limits: {retries: 0}
`,
	"sell": "requires: [quote]",
	"quote": `
layer: composed
input: {type: object, properties: {sku: {type: string}}, required: [sku]}
compose:
  steps:
    - name: facts
      parallel: [{tool: price}, {tool: stock}]
      fallback: {reply: "No quote for {{ input.sku }}: {{ error.class }}."}
    - if: steps.stock > 0
      then: [{skill: tax, with: {net: "{{ steps.price }}"}}]
      else: [{value: sold out}]
`,
	"tax": `
layer: base
parameters: {rate: 0.25}
compose: {steps: [{value: {gross: "{{ input.net * (1 + params.rate) }}"}}]}
`,
}

func TestAModelSeesACompositionAsOneTool(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: quoteAgent, model: obedient})
	// Neither branch answers until both have begun.
	var both sync.Map
	meet := func(r *http.Request) {
		gate, _ := both.LoadOrStore(r.FormValue("sku"), make(chan struct{}))
		select {
		case gate.(chan struct{}) <- struct{}{}:
		case <-gate.(chan struct{}):
		case <-r.Context().Done():
		}
	}
	w.tools.HandleFunc("/price", func(response http.ResponseWriter, r *http.Request) {
		meet(r)
		fmt.Fprint(response, 80)
	})
	w.tools.HandleFunc("/stock", func(response http.ResponseWriter, r *http.Request) {
		if meet(r); r.FormValue("sku") == "broken" {
			response.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprint(response, strings.Count(r.FormValue("sku"), "kettle"))
	})
	requireOK(t, w.say(`quote {"sku":"kettle"}`), `"gross":100`)
	require.Contains(t, w.lastAsked().ToolNames(), "quote")
	require.NotContains(t, w.lastAsked().ToolNames(), "price")
	requireOK(t, w.say(`quote {"sku":"lamp"}`), "sold out")
	requireOK(t, w.say(`quote {}`), "sku")

	reply := w.say(`quote {"sku":"broken"}`)
	require.Equal(t, "No quote for broken: unavailable.", reply.Text)
	require.Equal(t, 1, reply.Usage.ModelCalls, "the model gets no half of the facts to guess from")
}

func TestACompositionCallsAModelSkill(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{model: script(modeltest.Say(`{"mood":"angry"}`)), agent: files{
		"mood":   "layer: base\noutput: {type: object, properties: {mood: {enum: [calm, angry]}}, required: [mood]}",
		"triage": `compose: {steps: [{skill: mood}, {if: 'steps.mood.mood == "angry"', handoff: upset}], reply: Fine.}`,
	}})
	require.Equal(t, events.StatusHandoff, w.say("This is outrageous").Status)
	require.Equal(t, "upset", w.lastCommit().Handoff)
}

func TestOneSkillServesAsVariants(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: files{
		"agent.yaml": "skills:\n  courses: {from: goods, description: Course fees., parameters: {days: 7}, triggers: [course refund, refund my course fees, drop a course]}",
		"goods":      "parameters: {days: 30}\ntriggers: [return a parcel, return goods, send a parcel back]\ndirect: {reply: 'You have {{ params.days }} days.'}",
	}})
	requireOK(t, w.say("return a parcel"), "30 days")
	reply := w.say("refund my course fees")
	requireOK(t, reply, "7 days")
	require.Equal(t, "courses", reply.Skill)
}

// One message needs two skills, and the shop runs them in all three ways.
func TestTheShopReturnsOneThingAndOrdersAnother(t *testing.T) {
	t.Parallel()
	store, err := backend.Open(filepath.Join(t.TempDir(), "shop.json"))
	require.NoError(t, err)
	site := httptest.NewServer(store)
	t.Cleanup(site.Close)
	w := newWorld(t, setup{env: []string{"SHOP_URL=" + site.URL}, model: func(r *modeltest.Request) modeltest.Answer {
		last := r.Messages[len(r.Messages)-1].Content
		switch advising := slices.Contains(r.ToolNames(), "place_order"); {
		case r.Purpose() == "route":
			return modeltest.Say(`{"skill":"after-sales","intent":"return, then buy","keep":"","question":""}`)
		case r.Purpose() != "execute":
			return modeltest.Say(`{"budget":null}`)
		case !advising && r.Step() == 0:
			return modeltest.Use("refund", `{"order_id":"1001"}`)
		case !advising:
			return modeltest.Use("switch_skill", `{"skill":"product-advice","done":"It is refunded."}`)
		case r.Step() == 0:
			return modeltest.Use("search_products", `{"query":"kettle"}`)
		case strings.Contains(last, "KETTLE-L"):
			return modeltest.Use("place_order", `{"sku":"KETTLE-S","price":99}`)
		}
		return modeltest.Say("Ordered: " + last)
	}})
	folder, err := skill.ReadFS("bot", shop.Files)
	require.NoError(t, err)
	w.publishFolder(folder)

	require.Contains(t, w.say("The kettle of order 1001 arrived broken, it arrived damaged. Exchange it: take it back, and order the smaller one.").Text, "Refund ¥159.00")
	reply := w.say("yes")
	require.Regexp(t, `(?s)^It is refunded\..*Order 1 × KETTLE-S for ¥99.00`, reply.Text)
	require.Len(t, store.Refunds("ann"), 1)
	requireOK(t, w.say("确认"), "1004")
	reply = w.say("where is my parcel 1004")
	requireOK(t, reply, "being packed")
	require.Zero(t, reply.Usage.ModelCalls)
}
