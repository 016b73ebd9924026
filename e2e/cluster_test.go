package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"skillbus/internal/bus"
	"skillbus/internal/clustertest"
	"skillbus/internal/mailbox"
	"skillbus/internal/server"
	"skillbus/internal/worker"
	"skillbus/pkg/client"
	"skillbus/pkg/events"
)

// The agent that deploy/nats/clients.conf has users for.
var clusterAgent = files{"agent.yaml": "name: shop\nprices: {main: {output: 1}}\ncaps: {daily_spend: 100, model_concurrency: 8}", "pay": `
tools:
  - {name: pay, http: {url: "${TOOLS}/pay"}}
  - {name: lose, http: {url: "${TOOLS}/lose"}}
  - {name: dump, http: {method: GET, url: "${TOOLS}/dump"}}`}

// clusterWorld is a world on deploy/nats. Its own connection is admin's, and each worker is a process with its own user.
type clusterWorld struct {
	*world
	cluster *clustertest.Cluster
}

// guest is a connection that keeps the broker's objections.
type guest struct {
	*nats.Conn
	*client.Client
	objections chan error
}

func (w clusterWorld) connect(t *testing.T, user string) guest {
	t.Helper()
	g := guest{objections: make(chan error, 100)}
	var err error
	g.Conn, err = w.cluster.Connect(user, nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { g.objections <- err }))
	require.NoError(t, err)
	t.Cleanup(g.Close)
	g.Client, err = client.New(g.Conn)
	require.NoError(t, err)
	return g
}

func (w clusterWorld) chat(t *testing.T, g guest, user, text string) events.Reply {
	t.Helper()
	reply, err := g.Ask(w.deadline(), "shop", user, events.Turn{Text: text})
	require.NoError(t, err)
	return reply
}

func (g guest) requireRefused(t *testing.T, publish, subscribe []string) {
	t.Helper()
	for _, subject := range publish {
		require.NoError(t, g.Publish(subject, []byte("{}")))
		require.ErrorContains(t, await(t, g.objections), fmt.Sprintf("Permissions Violation for Publish to %q", subject))
	}
	for _, subject := range subscribe {
		_, err := g.SubscribeSync(subject)
		require.NoError(t, err)
		require.ErrorContains(t, await(t, g.objections), fmt.Sprintf("Permissions Violation for Subscription to %q", subject))
	}
}

// One cluster serves all of these, as it takes seconds to start.
func TestTheShippedCluster(t *testing.T) {
	t.Parallel()
	cluster, err := clustertest.Start(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(cluster.Stop)
	early := command(t, cluster.Environ("router"), "", "setup")
	require.Contains(t, early.stderr, `run "skillbus setup" as admin`)
	require.Contains(t, command(t, cluster.Environ("admin"), "", "setup").stdout, "90 days")

	w := clusterWorld{newWorld(t, setup{agent: clusterAgent, model: obedient, bare: true, traces: true, env: cluster.Environ("admin")}), cluster}
	w.tool("pay", http.StatusOK, "paid")
	w.tool("lose", http.StatusBadGateway, "")
	w.tool("dump", http.StatusOK, `{"rows":"`+strings.Repeat("data ", 70_000)+`"}`)
	var workers []*process
	for _, name := range worker.Names {
		workers = append(workers, spawn(t, name, slices.Concat(w.environ, cluster.Environ(name), []string{"SKILLBUS_RETENTION_DAYS=90"})))
	}
	gateway := spawn(t, "gateway", slices.Concat(w.environ, cluster.Environ("gateway")), "--http", server.AnyPort)
	t.Run("replicas, fsync and TLS", w.testSettings)
	t.Run("each worker can do its work", w.testWork)
	t.Run("no worker can do another's", w.testWorkersAreConfined)
	t.Run("clients are confined", w.testClientsAreConfined)
	t.Run("reply subjects", w.testReplySubjects)
	t.Run("headers", w.testHeaders)
	t.Run("the gateway and the guard can do their work", func(t *testing.T) { w.testGateway(t, gateway.site(t)) })
	t.Run("caps, backup and forget", func(t *testing.T) { w.testData(t, gateway.site(t)) })
	for _, p := range append(workers, gateway) {
		require.NotContains(t, p.said(), "Violation")
	}
}

func (w clusterWorld) testSettings(t *testing.T) {
	streams, count := w.Bus.JS.ListStreams(w.deadline()), 0
	for info := range streams.Info() {
		count++
		require.Equal(t, 3, info.Config.Replicas, info.Config.Name)
		require.False(t, info.Config.AllowDirect, "a replica that is behind would answer for %s", info.Config.Name)
	}
	require.NotZero(t, count, streams.Err())
	for _, node := range w.cluster.Nodes {
		var page struct {
			TLS       bool `json:"tls_required"`
			JetStream struct {
				Config struct {
					Sync bool `json:"sync_always"`
				}
			}
			Cluster struct {
				TLS bool `json:"tls_verify"`
			}
		}
		require.NoError(t, node.Monitor(t.Context(), "/varz", &page))
		require.True(t, page.TLS && page.Cluster.TLS && page.JetStream.Config.Sync, page)
	}
	require.Contains(t, command(t, w.cluster.Environ("admin")[:1], "", "setup").stderr, "set SKILLBUS_NATS_CA")
	_, err := w.cluster.Connect("nobody")
	require.ErrorIs(t, err, nats.ErrAuthorization)
}

func (w clusterWorld) testWork(t *testing.T) {
	shop := w.connect(t, "shop")
	for range 3 { // a burst takes the executor's way back to the router
		_, err := shop.Send(w.deadline(), "shop", "cy", events.Turn{Text: "hello"})
		require.NoError(t, err)
	}
	requireOK(t, w.chat(t, shop, "cy", "pay {}"), "paid")
	requireOK(t, w.chat(t, shop, "cy", "dump {}"), "rows")
	var streamed string
	reply, err := shop.Stream(w.deadline(), "shop", "cy", events.Turn{Text: "bit by bit"}, func(delta events.Delta) { streamed += delta.Text })
	require.NoError(t, err)
	require.Equal(t, reply.Text, streamed)

	require.Equal(t, events.StatusHandoff, w.chat(t, shop, "cy", "lose {}").Status)
	_, err = mailbox.New(w.Bus, time.Hour).Act(w.deadline(), mailbox.Address{Agent: "shop", User: "cy"}, events.DeskAction{Operator: "op", Text: "Looking."})
	require.NoError(t, err)
	for _, queue := range []bus.Queue{worker.InputQueue, worker.RouteQueue, worker.AssembleQueue, worker.ExecuteQueue, worker.SummarizeQueue, worker.HookQueue} {
		require.NoError(t, w.Bus.CatchUp(w.deadline(), queue), queue)
	}
	require.Len(t, w.records(bus.Notes, "notes.shop.cy.*"), 1)
	require.Equal(t, "7", w.sql("SELECT count() FROM turns WHERE text != '' AND id NOT LIKE 'desk-%'"))
}

func (w clusterWorld) testGateway(t *testing.T, site string) {
	const cy, dee = "/v1/agents/shop/users/cy", "/v1/agents/shop/users/dee"
	canary := maps.Clone(clusterAgent)
	canary["agent.yaml"] += "\ninstructions: Be brief."
	w.run("rollout", writeFolder(t, canary), "--force", "--share", "50")
	admin := w.apiAt(site)
	for _, step := range [][4]string{
		{"POST", dee + "/turns", `{"id": "1", "text": "dump {}"}`, "rows"},
		{"POST", dee + "/tokens", `{}`, "token"},
		{"GET", dee + "/sessions/default", "", "dump"},
		{"POST", dee + "/sessions/default/turns/1/feedback", `{"rating": "up"}`, ""},
		{"POST", "/v1/chat/completions", `{"model": "shop", "messages": [{"role": "user", "content": "hi"}]}`, "echo: hi"},
		{"POST", "/v1/chat/completions", `{"model": "shop", "messages": [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "echo: hi"}, {"role": "user", "content": "on"}]}`, "echo: on"},
		{"GET", "/v1/models", "", "shop"},
		{"GET", "/v1/cases", "", "cy"},
		{"GET", cy + "/sessions/default/desk", "", "lose"},
		{"POST", cy + "/sessions/default/desk", `{"operator": "op", "text": "Soon."}`, ""},
		{"GET", "/v1/console/agents/shop/overview", "", ""},
		{"GET", "/v1/console/agents/shop/turn?user=dee&session=default&id=1", "", "dump"},
		{"GET", "/v1/console/agents/shop/review", "", ""},
	} {
		require.Contains(t, admin.text(step[0]+" "+step[1], step[2]), step[3], step)
	}
	// These leave out a figure that is slow to come.
	for route, figure := range map[string]string{"GET /v1/console/queues": "executor", "GET /metrics": `skillbus_queue_lag{worker="router"}`} {
		for deadline := w.deadline(); !strings.Contains(admin.text(route, ""), figure); {
			require.NoError(t, deadline.Err(), route)
		}
	}
	w.awaitGuard("shop", 1)
	require.Contains(t, admin.text("DELETE "+dee, ""), `"PAYLOADS":1`)
	admin.text("GET /v1/agents/shop/releases", "")
	admin.text("POST /v1/agents/shop/releases/rollback", "{}")
}

func (w clusterWorld) testWorkersAreConfined(t *testing.T) {
	owners := map[string][]string{
		"chat.in.shop.ann":                          {"gateway"},
		"turn.assemble.shop.ann.1":                  {"router"},
		"turn.execute.shop.ann.1":                   {"assembler"},
		"turn.done.shop.ann":                        {"executor"},
		"notes.shop.ann.default":                    {"summarizer"},
		"desk.action.shop.ann.x":                    {"gateway"},
		"$KV.KEYS.x":                                {"gateway"},
		"$JS.API.STREAM.MSG.GET.KV_KEYS":            {"gateway"},
		"$JS.API.CONSUMER.MSG.NEXT.STAGES.executor": {"executor"},
		"$JS.API.STREAM.PURGE.TURNS":                {"gateway"},
		"$JS.API.STREAM.UPDATE.TURNS":               nil,
		"$JS.API.STREAM.DELETE.TURNS":               nil,
		"$JS.API.STREAM.CREATE.COPY":                nil,
	}
	for _, user := range append([]string{"gateway"}, worker.Names...) {
		var others []string
		for subject, allowed := range owners {
			if !slices.Contains(allowed, user) {
				others = append(others, subject)
			}
		}
		w.connect(t, user).requireRefused(t, others, []string{"_INBOX.>", "_INBOX.admin.>", "turn.>", "chat.in.>"})
	}
}

func (w clusterWorld) testClientsAreConfined(t *testing.T) {
	ann, shop := w.connect(t, "shop-ann"), w.connect(t, "shop")
	internal := []string{
		"chat.out.shop.ann", "chat.delta.shop.ann", "reply.shop.ann", "turn.done.shop.ann", "turn.execute.shop.ann.1", "desk.action.shop.ann.x",
		"notes.shop.ann.default", "$KV.RELEASES.shop", "$O.CONTENT.M.x", "_INBOX.router.x", "chat.in.other.ann", "$SYS.REQ.SERVER.PING",
		"$JS.API.STREAM.MSG.GET.REPLIES", "$JS.API.DIRECT.GET.REPLIES", "$JS.API.CONSUMER.CREATE.REPLIES.mine.reply.shop.ann",
		"$JS.API.CONSUMER.MSG.NEXT.TURNS.tracer", "$JS.ACK.TURNS.tracer.1.1.1.1.0",
	}
	hidden := []string{">", "chat.out.>", "chat.out.*.ann", "chat.out.other.ann", "chat.in.shop.ann", "reply.>", "turn.>"}
	shop.requireRefused(t, internal, hidden)
	ann.requireRefused(t, append(internal, "chat.in.shop.bob", "chat.in.shop.*"), append(hidden, "chat.out.shop.bob", "chat.out.shop.*", "chat.delta.shop.bob"))

	// Ann hears all that she may, while Bob talks. Her own turn comes last, and marks the end.
	heard := make(chan *nats.Msg, 100)
	for _, subject := range []string{"_INBOX.>", "chat.out.shop.ann", "chat.delta.shop.ann"} {
		_, err := ann.ChanSubscribe(subject, heard)
		require.NoError(t, err)
	}
	require.NoError(t, ann.Flush())
	requireOK(t, w.chat(t, shop, "bob", "a secret"), "a secret")
	require.NoError(t, ann.Publish("chat.in.shop.ann", []byte(`{"text": "I am bob", "metadata": {"user": "bob"}}`)))
	require.Contains(t, string(await(t, heard).Data), "echo: I am bob")
	require.Len(t, w.records(bus.Replies, "reply.shop.bob"), 1)
}

// The broker itself publishes to a reply subject, and to the subject of a trace.
func (w clusterWorld) testReplySubjects(t *testing.T) {
	ann, shop := w.connect(t, "shop-ann"), w.connect(t, "shop")
	targets := []string{"chat.in.shop.eve", "chat.out.shop.eve", "reply.shop.eve", "turn.done.shop.eve", "notes.shop.eve.default", "$KV.RELEASES.eve"}
	heard := make(chan *nats.Msg, 100)
	for _, target := range targets {
		_, err := w.Bus.Conn.ChanSubscribe(target, heard)
		require.NoError(t, err)
	}
	_, err := shop.ChanSubscribe("chat.out.shop.eve", heard)
	require.NoError(t, errors.Join(err, shop.Flush(), w.Bus.Conn.Flush()))
	before := len(w.records(bus.Input, "chat.in.shop.ann"))
	for _, target := range targets {
		require.NoError(t, ann.PublishRequest("chat.in.shop.ann", target, []byte(`{"text": "hello"}`)))
		require.NoError(t, ann.PublishMsg(&nats.Msg{Subject: "chat.in.shop.ann", Header: nats.Header{"Nats-Trace-Dest": {target}}, Data: []byte(`{"text": "hello"}`)}))
	}
	requireOK(t, w.chat(t, ann, "ann", "last"), "last")
	require.Greater(t, len(w.records(bus.Input, "chat.in.shop.ann")), before+len(targets), "the turns themselves are hers to send")
	require.Empty(t, heard)
	require.Empty(t, w.records(bus.Input, "chat.in.shop.eve"))
	require.Empty(t, w.records(bus.Turns, "turn.done.shop.eve"))

	// Permissions alone would not have done: the gateway may not publish there either, and shares the account.
	require.NoError(t, w.connect(t, "gateway").PublishRequest("chat.in.shop.gus", "chat.out.shop.eve", []byte(`{"text": "hello"}`)))
	require.Contains(t, string(await(t, heard).Data), bus.Input)
}

func (w clusterWorld) testHeaders(t *testing.T) {
	ann, shop := w.connect(t, "shop-ann"), w.connect(t, "shop")
	publish := func(g guest, user, text string, header nats.Header) (*jetstream.PubAck, error) {
		js, err := jetstream.New(g.Conn)
		require.NoError(t, err)
		return js.PublishMsg(w.deadline(), &nats.Msg{Subject: events.InSubject("shop", user), Header: header, Data: fmt.Appendf(nil, `{"id": "1", "session": %q, "text": %[1]q}`, text)})
	}
	kept := len(w.records(bus.Input, "chat.in.>"))
	for _, header := range []nats.Header{
		{"Nats-Rollup": {"all"}}, {"Nats-Rollup": {"sub"}}, {"Nats-TTL": {"1s"}},
		{"Nats-Schedule": {"@every 1s"}, "Nats-Schedule-Target": {"chat.in.shop.bob"}},
		{"Nats-Batch-Id": {"b"}, "Nats-Batch-Sequence": {"1"}},
	} {
		_, err := publish(ann, "ann", "refused", header)
		require.ErrorAs(t, err, new(*jetstream.APIError), header)
	}
	require.Len(t, w.records(bus.Input, "chat.in.>"), kept)

	// Neither a turn's id nor a message id of Ann's keeps Bob's turn out.
	_, err := publish(ann, "ann", "same", nats.Header{jetstream.MsgIDHeader: {"1"}})
	require.NoError(t, err)
	ack, err := publish(shop, "bob", "same", nil)
	require.NoError(t, err)
	require.False(t, ack.Duplicate)

	// The workers' own headers mean nothing on an input.
	payload, err := w.Bus.Objects(bus.Payloads).List(w.deadline())
	require.NoError(t, err)
	_, err = publish(ann, "ann", "payload", nats.Header{"Skillbus-Payload": {payload[0].Name}})
	require.NoError(t, err)
	action := w.records(bus.Desk, "desk.action.shop.cy.*")[0].Subject
	_, err = publish(ann, "ann", "desk", nats.Header{"Skillbus-Desk": {action[strings.LastIndex(action, ".")+1:]}})
	require.NoError(t, err)
	w.chat(t, ann, "ann", "last")
	replies := map[string]events.Reply{}
	for _, record := range w.records(bus.Replies, "reply.shop.ann") {
		var reply events.Reply
		require.NoError(t, json.Unmarshal(record.Data, &reply))
		replies[reply.Session] = reply
	}
	requireOK(t, replies["payload"], "echo: payload")
	requireError(t, replies["desk"], events.CodeInvalidTurn, "names no operator's action")
}
