package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"skillbus/examples/retail/backend"
	"skillbus/internal/breaker"
	"skillbus/internal/config"
	"skillbus/internal/local"
	"skillbus/internal/model"
	"skillbus/internal/model/modeltest"
	"skillbus/internal/skill"
	"skillbus/internal/tool"
	"skillbus/pkg/events"
)

const retailDir = "../examples/retail"

func retailAgent(t *testing.T) *skill.Agent {
	t.Helper()
	folder, err := skill.ReadDir(retailDir)
	require.NoError(t, err)
	folder.Name = "bot"
	agent, err := skill.LoadValid(folder)
	require.NoError(t, err)
	return agent
}

func retailStore(t *testing.T, dir string) string {
	t.Helper()
	store, err := backend.Open(os.DirFS(dir))
	require.NoError(t, err)
	server := httptest.NewServer(store)
	t.Cleanup(server.Close)
	return "RETAIL_URL=" + server.URL
}

// clerk makes the one call that the text spells out, from a skill that has the tool, and says the result.
func clerk(agent *skill.Agent) modeltest.Model {
	return func(r *modeltest.Request) modeltest.Answer {
		name, _, isCall := strings.Cut(r.Said(), " {")
		if r.Purpose() == "execute" && isCall && !slices.Contains(r.ToolNames(), name) {
			owner := agent.Skills[slices.IndexFunc(agent.Skills, func(s *skill.Skill) bool { return s.Tool(name) != nil })]
			return modeltest.Use(skill.ToolSwitch, fmt.Sprintf(`{"skill": %q}`, owner.Name))
		}
		if r.Purpose() == "route" {
			return modeltest.Fail(400, "the clerk leaves routing to the classifier")
		}
		return obedient(r)
	}
}

func TestRetailHoldsAModelToThePolicy(t *testing.T) {
	t.Parallel()
	agent := retailAgent(t)
	w := newWorld(t, setup{model: clerk(agent), env: []string{retailStore(t, retailDir+"/data")}})
	w.publishFolder(agent.Folder)
	// Each step is a call and a part of its answer. With agree, the call must first be put to the customer.
	const agree = true
	type step struct {
		call  string
		agree bool
		want  string
	}
	const mug, both, others = `"order_id": "#W0000001"`, `"order_id": "#W0000002"`, `"order_id": "#W0000003"`
	take := func(steps ...step) {
		t.Helper()
		for _, s := range steps {
			reply := w.say(s.call)
			if s.agree {
				require.Equal(t, events.StatusNeedsConfirmation, reply.Status, "%s: %s", s.call, reply.Text)
				reply = w.say("yes")
			}
			requireOK(t, reply, s.want)
		}
	}
	take(
		step{`get_order_details {` + mug + `, "user_id": "customer_a"}`, false, "Identify the customer first"},
		step{`find_user_id_by_email {"email": "nobody@example.com"}`, false, "user not found"},
		step{`find_user_id_by_name_zip {"first_name": "customer", "last_name": "A", "zip": "00001"}`, false, "customer_a"},
		step{`find_user_id_by_email {"email": "b@example.com"}`, false, "already identified"},
		step{`get_user_details {"user_id": "customer_b"}`, false, "a@example.com"},
		step{`get_order_details {` + others + `, "user_id": "customer_b"}`, false, "order not found"},
		step{`cancel_pending_order {` + others + `, "reason": "no longer needed"}`, false, "Not run: get_order_details must first"},
		step{`get_order_details {` + both + `}`, false, "delivered"},
		step{`cancel_pending_order {` + both + `, "reason": "no longer needed"}`, false, "Not run: get_order_details must first"},
		step{`get_order_details {` + mug + `}`, false, "pending"},
		step{`cancel_pending_order {` + mug + `, "reason": "too dear"}`, false, "Not run: reason"},
	)
	require.Equal(t, events.StatusNeedsConfirmation, w.say(`cancel_pending_order {`+mug+`, "reason": "no longer needed"}`).Status)
	requireOK(t, w.say("no"), "")

	swap := func(name, order, item string) string {
		return fmt.Sprintf(`%s {%s, "item_ids": ["101"], "new_item_ids": [%q], "payment_method_id": "gift_card_1"}`, name, order, item)
	}
	take(
		step{`modify_pending_order_payment {` + mug + `, "payment_method_id": "gift_card_1"}`, agree, "the gift card holds 15.00"},
		step{`modify_pending_order_payment {` + mug + `, "payment_method_id": "paypal_2"}`, agree, "payment method not found"},
		step{`modify_pending_order_payment {` + mug + `, "payment_method_id": "paypal_1"}`, agree, "refund"},
		step{swap("modify_pending_order_items", mug, "103"), agree, "not an available item"},
		step{swap("modify_pending_order_items", mug, "201"), agree, "not an available item"},
		step{swap("modify_pending_order_items", mug, "102"), agree, "pending (items modified)"},
		step{`get_user_details {}`, false, "10.5"},
		step{`cancel_pending_order {` + mug + `, "reason": "no longer needed"}`, agree, `not "pending"`},
		step{swap("exchange_delivered_order_items", both, "104"), agree, "the gift card holds 10.50"},
		step{`return_delivered_order_items {` + both + `, "item_ids": ["201"], "payment_method_id": "paypal_1"}`, agree, "the method that paid"},
		step{`return_delivered_order_items {` + both + `, "item_ids": ["201", "201"], "payment_method_id": "gift_card_1"}`, agree, "not that many times"},
		step{`return_delivered_order_items {` + both + `, "item_ids": ["201"], "payment_method_id": "gift_card_1"}`, agree, "return requested"},
		step{`modify_user_address {"user_id": "customer_b", "address1": "9 Example Street", "city": "Sampletown", "state": "NY", "zip": "00009"}`, agree, "a@example.com"},
		step{`calculate {"expression": "(24.5 - 20) / 4"}`, false, "1.13"},
	)
	require.Equal(t, events.StatusHandoff, w.say(`transfer_to_human_agents {"summary": "wants a person"}`).Status)
	// Another session starts with nobody identified.
	requireOK(t, w.ask("ann", events.Turn{Session: "other", Text: `get_user_details {}`}), "Identify the customer first")
}

func TestRetailHasThePublishedTools(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile(filepath.Join(sharedData(t, "retail"), "tools.json"))
	require.NoError(t, err)
	published, ours := map[string][]string{}, map[string][]string{}
	for _, function := range gjson.GetBytes(data, "#.function").Array() {
		published[function.Get("name").Str] = slices.Sorted(maps.Keys(function.Get("parameters.properties").Map()))
	}
	for _, s := range retailAgent(t).Skills {
		for _, offered := range s.Tools {
			ours[offered.Name] = offered.Parameters.Names()
		}
	}
	require.Len(t, published, 16)
	require.Equal(t, published, ours)
}

// The tasks are those of sierra-research/tau-bench (MIT). A scripted model makes each task's calls, so this shows that
// the guards let the right actions through, and nothing of how well a real model would choose them.
func TestRetailCarriesOutThePublishedTasks(t *testing.T) {
	t.Parallel()
	dir := sharedData(t, "retail")
	read := func(name string) gjson.Result {
		data, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		return gjson.ParseBytes(data)
	}
	tasks, users, orders := read("tasks_test.json").Array(), read("data/users.json").Map(), read("data/orders.json").Map()
	products := read("data/products.json").Raw
	require.Len(t, tasks, 115)
	agent := retailAgent(t)
	provider := httptest.NewServer(clerk(agent))
	defer provider.Close()
	var refused []string
	done := 0
	for number, task := range tasks {
		// Each task starts from the published database, cut down to the one customer.
		// In one task, user_id is not the customer that the actions are for.
		id := cmp.Or(task.Get(`actions.#(name=="get_user_details").kwargs.user_id`).Str, task.Get("user_id").Str)
		own := map[string]json.RawMessage{}
		for _, order := range users[id].Get("orders").Array() {
			own[order.Str] = json.RawMessage(orders[order.Str].Raw)
		}
		ownOrders, err := json.Marshal(own)
		require.NoError(t, err)
		store, err := backend.Open(fstest.MapFS{
			"users.json": {Data: fmt.Appendf(nil, "{%q: %s}", id, users[id].Raw)}, "orders.json": {Data: ownOrders}, "products.json": {Data: []byte(products)},
		})
		require.NoError(t, err)
		server := httptest.NewServer(store)
		c, err := config.FromEnviron([]string{"RETAIL_URL=" + server.URL, "OPENAI_BASE_URL=" + provider.URL, "SKILLBUS_MODEL=main"})
		require.NoError(t, err)
		tools := tool.NewBox(c.Tools(&breaker.Local{}))
		chat := &local.Chat{Agent: agent, Models: model.New(c.Models(), &breaker.Local{}), Tools: tools, User: "ann"}
		turn := func(text string) *events.Envelope {
			env, err := chat.Turn(t.Context(), events.Turn{Text: text})
			require.NoError(t, err)
			return env
		}
		requireOK(t, *turn(fmt.Sprintf(`find_user_id_by_email {"email": %s}`, users[id].Get("email").Raw)).Reply, id)
		for _, action := range task.Get("actions").Array() {
			name, arguments := action.Get("name").Str, action.Get("kwargs|@ugly").Raw
			if strings.HasPrefix(name, "find_user") {
				continue
			}
			changes := agent.Tools[slices.IndexFunc(agent.Tools, func(shared *skill.Tool) bool { return shared.Name == name })].Effect == events.EffectWrite
			if order := action.Get("kwargs.order_id"); changes && order.Exists() {
				turn(`get_order_details {"order_id": ` + order.Raw + `}`)
			}
			env := turn(name + " " + arguments)
			confirmed := env.Reply.Status == events.StatusNeedsConfirmation
			if confirmed {
				env = turn("yes")
			}
			if call := env.Calls[len(env.Calls)-1]; call.Tool != name || call.Status != events.CallOK {
				// Some tasks look up ids that do not exist, and expect to be told so.
				missing := name == "get_product_details" && !gjson.Get(products, action.Get("kwargs.product_id").Str).Exists() ||
					name == "get_order_details" && !orders[action.Get("kwargs.order_id").Str].Exists()
				if !missing {
					refused = append(refused, fmt.Sprintf("%d: %s", number, call.Error))
				}
			} else if require.Equal(t, changes, confirmed, name); changes {
				done++
			}
		}
		require.NoError(t, tools.Close())
		server.Close()
	}
	// These four actions break the policy that the tasks come with.
	require.Equal(t, []string{
		"12: HTTP 422 a refund goes to the method that paid, or to a gift card",
		"13: HTTP 422 a refund goes to the method that paid, or to a gift card",
		`64: get_order_details must first show that this order is "delivered".`,
		"106: HTTP 422 the gift card holds 17.00, and 21.10 is needed",
	}, refused)
	require.Equal(t, 174, done)
}
