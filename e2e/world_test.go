// Package e2e tests skillbus through what its users see, on a real broker and a real ClickHouse.
package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"skillbus/internal/bus"
	"skillbus/internal/config"
	"skillbus/internal/mailbox"
	"skillbus/internal/model/modeltest"
	"skillbus/internal/server"
	"skillbus/internal/skill"
	"skillbus/internal/warehouse/warehousetest"
	"skillbus/internal/worker"
	"skillbus/pkg/client"
	"skillbus/pkg/events"
)

// patience is how long a test waits for anything. It is long because the machine may be busy.
const patience = 90 * time.Second

// files is an agent's folder. A key without a dot is a skill's name, and its value that skill's skill.yaml.
type files map[string]string

// setup describes a world.
type setup struct {
	// agent is published as "bot". It can reach the world's tools at ${TOOLS}.
	agent files
	// model is nil for a world with none.
	model modeltest.Model
	// traces gives the world a ClickHouse, and bare leaves the workers to the test.
	traces, bare bool
	// embedded is for a test of the data folder, which no other broker would do for.
	embedded bool
	env      []string
}

// world is one server, with a model and tools that the test controls.
type world struct {
	*testing.T
	*server.Server
	setup
	// environ reaches the world from another process.
	environ []string
	dataDir string
	client  *client.Client
	tools   *http.ServeMux
	// restartBroker is set for a broker that is not embedded.
	restartBroker func()

	mu       sync.Mutex
	requests []*modeltest.Request
	ledger   []toolCall
}

// toolCall is a request that reached the world's tools.
type toolCall struct {
	Name, Query, Body string
	Header            http.Header
}

func newWorld(t *testing.T, s setup) *world {
	t.Helper()
	w := &world{T: t, setup: s, tools: http.NewServeMux(), dataDir: t.TempDir()}
	w.environ = append([]string{"SKILLBUS_ADMIN_KEY=test-admin-key", "SKILLBUS_DRAIN=2s", "TOOLS=" + w.listen(http.HandlerFunc(w.serveTool))}, s.env...)
	if s.model != nil {
		w.environ = append(w.environ, "SKILLBUS_MODEL=main", "OPENAI_BASE_URL="+w.listen(modeltest.Model(func(r *modeltest.Request) modeltest.Answer {
			w.mu.Lock()
			w.requests = append(w.requests, r)
			w.mu.Unlock()
			return s.model(r)
		})))
	}
	if s.traces {
		w.environ = append(w.environ, "SKILLBUS_CLICKHOUSE_DSN="+warehousetest.DSN(t))
	}
	w.useOutsideBroker()
	w.embedded = w.brokerURL() == ""
	w.boot(server.AnyPort)
	w.environ = append(w.environ, "SKILLBUS_NATS_URL="+w.Config.NATSURL)
	t.Cleanup(func() { require.NoError(t, w.Stop()) })
	if s.agent != nil {
		w.publish(s.agent)
	}
	return w
}

func (w *world) listen(handler http.Handler) string {
	s := httptest.NewServer(handler)
	w.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s.URL
}

func (w *world) boot(natsAddress string) {
	w.Helper()
	c, err := config.FromEnviron(w.environ)
	require.NoError(w, err)
	if c.DataDir = w.dataDir; w.embedded {
		c.NATSURL = "" // it is the embedded broker's, from before a restart
	}
	options := server.Options{HTTP: server.AnyPort, NATS: natsAddress, Workers: worker.Names, ClickHouse: cmp.Or(c.ClickHouseDSN, server.Off)}
	if w.bare {
		options.Workers = nil
	}
	w.Server, err = server.Start(w.Context(), c, options)
	require.NoError(w, err)
	w.Site.Ready(w.Bus)
	w.client, err = client.New(w.Bus.Conn)
	require.NoError(w, err)
}

// restart stops the whole server, and starts it again on the same data and broker address.
func (w *world) restart() {
	w.Helper()
	address := w.Bus.Conn.ConnectedAddr()
	require.NoError(w, w.Stop())
	if w.restartBroker != nil {
		w.restartBroker()
	}
	w.boot(address)
}

func (f files) fs() fstest.MapFS {
	tree := fstest.MapFS{"agent.yaml": {Data: []byte("env: [TOOLS]\n" + f["agent.yaml"])}}
	for name, text := range f {
		if !strings.Contains(name, ".") {
			tree["skills/"+name+"/SKILL.md"] = &fstest.MapFile{Data: fmt.Appendf(nil, "---\nname: %s\ndescription: Handles %s.\n---\nYou are the %s skill.\n", name, name, name)}
			name = "skills/" + name + "/skill.yaml"
		}
		if name != "agent.yaml" {
			tree[name] = &fstest.MapFile{Data: []byte(text)}
		}
	}
	return tree
}

func (w *world) publish(f files) {
	w.Helper()
	folder, err := skill.ReadFS("bot", f.fs())
	require.NoError(w, err)
	w.publishFolder(folder)
}

func (w *world) publishFolder(folder *skill.Folder) {
	w.Helper()
	agent, err := skill.LoadValid(folder)
	require.NoError(w, err)
	_, _, err = w.Releases.Publish(w.Context(), agent)
	require.NoError(w, err)
}

func (w *world) serveTool(response http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.mu.Lock()
	w.ledger = append(w.ledger, toolCall{strings.TrimPrefix(r.URL.EscapedPath(), "/"), r.URL.RawQuery, string(body), r.Header})
	w.mu.Unlock()
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	w.tools.ServeHTTP(response, r)
}

// tool makes ${TOOLS}/name give one answer.
func (w *world) tool(name string, status int, body string) {
	w.tools.HandleFunc("/"+name, func(response http.ResponseWriter, _ *http.Request) {
		response.WriteHeader(status)
		fmt.Fprint(response, body)
	})
}

// called returns the requests that a tool has had.
func (w *world) called(name string) []toolCall {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.ledger), func(call toolCall) bool { return call.Name != name })
}

// asked returns the requests that the model has had for a purpose.
func (w *world) asked(purpose string) []*modeltest.Request {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.requests), func(r *modeltest.Request) bool { return r.Purpose() != purpose })
}

// lastAsked returns the executor's last request.
func (w *world) lastAsked() *modeltest.Request {
	w.Helper()
	requests := w.asked("execute")
	require.NotEmpty(w, requests)
	return requests[len(requests)-1]
}

func (w *world) deadline() context.Context {
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	w.Cleanup(cancel)
	return ctx
}

// say sends text as the user ann.
func (w *world) say(text string) events.Reply {
	w.Helper()
	return w.ask("ann", events.Turn{Text: text})
}

func (w *world) ask(user string, turn events.Turn) events.Reply {
	w.Helper()
	reply, err := w.client.Ask(w.deadline(), "bot", user, turn)
	require.NoError(w, err)
	return reply
}

// records returns all that a stream holds on a subject.
func (w *world) records(stream, subject string) (all []*bus.Record) {
	w.Helper()
	for after := uint64(0); ; {
		record, err := w.Bus.Next(w.Context(), stream, subject, after)
		require.NoError(w, err)
		if record == nil {
			return all
		}
		all, after = append(all, record), record.Sequence
	}
}

// commits returns a user's committed turns, in order.
func (w *world) commits(user string) (commits []*events.Envelope) {
	w.Helper()
	for _, record := range w.records(bus.Turns, "turn.done.bot."+events.EncodeToken(user)) {
		if mailbox.KindOf(record) == events.KindCommit {
			env := &events.Envelope{}
			require.NoError(w, w.Bus.Unpack(w.Context(), record, env))
			commits = append(commits, env)
		}
	}
	return commits
}

// lastCommit returns ann's last turn.
func (w *world) lastCommit() *events.Envelope {
	w.Helper()
	commits := w.commits("ann")
	require.NotEmpty(w, commits)
	return commits[len(commits)-1]
}

// replies returns what REPLIES holds for a user.
func (w *world) replies(user string) (replies []events.Reply) {
	w.Helper()
	for _, record := range w.records(bus.Replies, events.ReplySubject("bot", user)) {
		var reply events.Reply
		require.NoError(w, json.Unmarshal(record.Data, &reply))
		replies = append(replies, reply)
	}
	return replies
}

// settle waits for the summarizer.
func (w *world) settle() {
	w.Helper()
	require.NoError(w, w.Bus.CatchUp(w.deadline(), worker.SummarizeQueue))
}

// script is a model that gives these answers in each turn, in order, and then repeats the last.
func script(answers ...modeltest.Answer) modeltest.Model {
	return func(r *modeltest.Request) modeltest.Answer {
		if r.Purpose() != "execute" {
			return modeltest.Say("A summary.")
		}
		return answers[min(r.Step(), len(answers)-1)]
	}
}

// obedient is a model that takes orders from the user's text: each line "NAME {arguments}" is one response with that
// call, and " & " joins the calls of one response. It then says what the tools told it, or echoes the text.
func obedient(r *modeltest.Request) modeltest.Answer {
	if r.Purpose() != "execute" {
		return modeltest.Say("A summary.")
	}
	orders := slices.DeleteFunc(strings.Split(r.Said(), "\n"), func(line string) bool { return !strings.Contains(line, " {") })
	switch step := r.Step(); {
	case step < len(orders):
		var answer modeltest.Answer
		for order := range strings.SplitSeq(orders[step], " & ") {
			name, arguments, _ := strings.Cut(order, " ")
			answer.Calls = append(answer.Calls, modeltest.Call{Name: name, Arguments: arguments})
		}
		return answer
	case step == 0:
		return modeltest.Say("echo: " + r.Said())
	}
	return modeltest.Say(strings.Join(r.Results(), "\n"))
}

func requireOK(t testing.TB, reply events.Reply, text string) {
	t.Helper()
	require.Equal(t, events.StatusOK, reply.Status, "%s %v", reply.Text, reply.Error)
	require.Contains(t, reply.Text, text)
}

func requireError(t testing.TB, reply events.Reply, code events.Code, cause string) {
	t.Helper()
	require.Equal(t, events.StatusError, reply.Status, reply.Text)
	require.Equal(t, code, reply.Error.Code, reply.Error.Message)
	require.Contains(t, reply.Error.Message, cause)
	require.NotEmpty(t, reply.Text)
}

// await receives from a channel, or fails the test.
func await[T any](t testing.TB, channel <-chan T) T {
	t.Helper()
	select {
	case value := <-channel:
		return value
	case <-time.After(patience):
		require.FailNow(t, "nothing came in time")
		panic("unreachable")
	}
}

// readable returns a message's bytes, and beside them whatever they expand to, for tests that search the streams.
func readable(data []byte) string {
	expanded, _ := bus.Expand(nil, data) // JSON does not expand
	return string(data) + string(expanded)
}
