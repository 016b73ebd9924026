package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing/fstest"
	"time"

	"skillbus/internal/model/modeltest"
	"skillbus/internal/skill"
)

// The agents. The shop has the default limits; the others have no breakers, and one gives up on the model soon, so
// that a hang does not take many minutes.
const (
	shop      = "shop"
	impatient = "impatient"
	unbroken  = "unbroken"
)

func (p plan) toolTimeout() time.Duration { return max(p.ackWait, 5*time.Second) }

func (p plan) agents() (agents []*skill.Agent, _ error) {
	tools := "tools:\n"
	for _, tool := range [][2]string{{"look", "read"}, {"pay", "write"}, {"note", "idempotent"}} {
		tools += fmt.Sprintf(`  - name: %s
    effect: %s
    timeout: %s
    parameters: {type: object, properties: {turn: {type: string}, kind: {type: string}}}
    http: {method: POST, url: "${TOOLS}/tools/%[1]s", headers: {Worker: "${WORKER}"}}
`, tool[0], tool[1], p.toolTimeout())
	}
	for name, limits := range map[string]string{
		shop: "{}", unbroken: "{retries: 1, breaker_failures: 0}", impatient: fmt.Sprintf("{model: %s, retries: 1, breaker_failures: 0}", p.ackWait/2),
	} {
		folder, err := skill.ReadFS(name, fstest.MapFS{
			"agent.yaml":             {Data: []byte("env: [TOOLS, WORKER]\nlimits: " + limits)},
			"skills/help/SKILL.md":   {Data: []byte("---\nname: help\ndescription: Helps with orders.\n---\nHelp the customer with their order.\n")},
			"skills/help/skill.yaml": {Data: []byte(tools)},
		})
		if err != nil {
			return nil, err
		}
		agent, err := skill.LoadValid(folder)
		if err != nil {
			return nil, err
		}
		agents = append(agents, agent)
	}
	return agents, nil
}

// prose makes text that compresses about as well as a chat's does.
func prose(random func(int) int, words int) string {
	var text strings.Builder
	for range words {
		for word := 1 + random(1+random(4000)); word > 0; word /= 10 {
			text.WriteString([]string{"a", "re", "to", "in", "ma", "le", "so", "du", "ki", "ne"}[word%10])
		}
		text.WriteByte(' ')
	}
	return strings.TrimSpace(text.String())
}

// entry is a call with a side effect, as the tool itself saw it.
type entry struct{ tool, key string }

// backend is the model and the tools. A turn's text starts with its kind and its id, and the kind says how they act.
type backend struct {
	plan
	*httptest.Server
	crash func(worker string)
	// traps holds, by worker, what to do in the middle of its next call.
	traps sync.Map

	mu     sync.Mutex
	ledger map[string][]entry
}

func newBackend(p plan, crash func(string)) *backend {
	b := &backend{plan: p, crash: crash, ledger: map[string][]entry{}}
	mux := http.NewServeMux()
	mux.HandleFunc("/tools/{tool}", b.serveTool)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		modeltest.Model(func(request *modeltest.Request) modeltest.Answer { return b.answer(r, request) }).ServeHTTP(w, r)
	})
	b.Server = httptest.NewServer(mux)
	return b
}

func (b *backend) stop() {
	b.CloseClientConnections()
	b.Close()
}

func (b *backend) spring(worker string) {
	if value, set := b.traps.LoadAndDelete(worker); set {
		if trap, ok := value.(func()); ok {
			trap()
		}
	}
}

func (b *backend) answer(r *http.Request, request *modeltest.Request) modeltest.Answer {
	if request.Purpose() != "execute" {
		return modeltest.Say(prose(rand.IntN, 25))
	}
	var name, id string
	_, _ = fmt.Sscan(request.Said(), &name, &id) // the checker notices an answer without its turn's id
	worker := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	b.spring(worker)
	sleep(r.Context(), 20*time.Millisecond+rand.N(200*time.Millisecond))
	switch name {
	case "ponder":
		sleep(r.Context(), b.ackWait/2)
	case "model-slow":
		sleep(r.Context(), b.ackWait*3/2)
	case "model-minutes":
		sleep(r.Context(), b.longCall())
	case "model-hangs":
		<-r.Context().Done()
	case "model-floods":
		return modeltest.Answer{Raw: flood}
	case "model-nonsense":
		return modeltest.Answer{Raw: nonsense}
	case "crash":
		b.crash(worker)
	}
	if tool := kinds[name].tool; tool != "" && request.Step() == 0 {
		return modeltest.Use(tool, fmt.Sprintf(`{"turn":%q,"kind":%q}`, id, name))
	}
	return modeltest.Say("done " + id + " " + prose(rand.IntN, 30))
}

// longCall is three minutes under the default ack deadline.
func (p plan) longCall() time.Duration { return 18 * p.ackWait }

func (b *backend) serveTool(w http.ResponseWriter, r *http.Request) {
	var call struct{ Turn, Kind string }
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if tool := r.PathValue("tool"); tool != "look" {
		b.mu.Lock()
		b.ledger[call.Turn] = append(b.ledger[call.Turn], entry{tool, r.Header.Get("Idempotency-Key")})
		b.mu.Unlock()
	}
	b.spring(r.Header.Get("Worker"))
	sleep(r.Context(), rand.N(100*time.Millisecond))
	switch call.Kind {
	case "tool-slow":
		sleep(r.Context(), b.toolTimeout()/2)
	case "tool-hangs":
		sleep(r.Context(), 2*b.toolTimeout())
	case "tool-floods":
		flood(w, r)
		return
	case "tool-nonsense":
		nonsense(w, r)
		return
	}
	fmt.Fprintf(w, `{"order":%d,"note":%q}`, rand.IntN(1e6), prose(rand.IntN, 50))
}

func flood(w http.ResponseWriter, _ *http.Request) {
	for chunk, err := []byte(strings.Repeat("flood ", 10_000)), error(nil); err == nil; {
		_, err = w.Write(chunk)
	}
}

func nonsense(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, "{\"choices\": [[\x00\xff\xfe<html>\\u12")
}
