package e2e

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"skillbus/internal/access"
	"skillbus/internal/breaker"
	"skillbus/internal/bus"
	"skillbus/internal/gateway"
	"skillbus/internal/mailbox"
	"skillbus/internal/quota"
	"skillbus/internal/release"
	"skillbus/internal/webhook"
	"skillbus/pkg/events"
)

var update = flag.Bool("update", false, "record the samples of today's stored formats again")

// formats gives the type of the records on subjects that start so.
var formats = map[string]func() any{
	"turn.route.":    func() any { return &mailbox.Guard{} },
	"turn.assemble.": func() any { return &events.Envelope{} },
	"turn.execute.":  func() any { return &events.Envelope{} },
	"turn.done.":     func() any { return &events.Envelope{} },
	"turn.aside.":    func() any { return &events.Envelope{} },
	"reply.":         func() any { return &events.Reply{} },
	"notes.":         func() any { return &events.Notes{} },
	"desk.case.":     func() any { return &mailbox.InboxEntry{} },
	"desk.action.":   func() any { return &mailbox.StoredAction{} },
	"desk.guard.":    func() any { return &release.Report{} },
	"desk.ticket-":   func() any { return &gateway.Ticket{} },
	"desk.request.":  func() any { return &gateway.Ticket{} },
	"desk.spent.":    func() any { return &access.Spent{} },
	"$KV.ATTEMPTS.":  func() any { return &mailbox.AttemptCount{} },
	"hook.":          func() any { return &webhook.Notice{} },
	"forgotten.cut.": func() any { return &bus.Cut{} },
	"$KV.RELEASES.":  func() any { return &release.Serving{} },
	"$KV.BREAKERS.":  func() any { return &breaker.State{} },
	"$KV.SPENDING.":  func() any { return &quota.Spending{} },
	"$KV.KEYS.":      func() any { return &access.Key{} },
}

// formatSample is a record as it was stored, and what the version that stored it read from it.
type formatSample struct {
	Subject string          `json:"subject"`
	Header  nats.Header     `json:"header,omitempty"`
	Data    []byte          `json:"data"`
	Means   json.RawMessage `json:"means"`
}

func (w *world) meaning(format string, sample formatSample) json.RawMessage {
	w.Helper()
	record := formats[format]()
	if format == "reply." || format == "forgotten.cut." || strings.HasPrefix(format, "$KV.") {
		require.NoError(w, bus.Decode(sample.Data, record), format)
	} else {
		require.NoError(w, w.Bus.Unpack(w.Context(), &bus.Record{Subject: sample.Subject, Header: sample.Header, Data: sample.Data}, record), format)
	}
	means, err := json.Marshal(record)
	require.NoError(w, err)
	return means
}

// requireWithin allows the fields that were added since.
func requireWithin(t *testing.T, then, now any, path string) {
	t.Helper()
	switch then := then.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range then {
			requireWithin(t, value, fields[name], path+"."+name)
		}
	case []any:
		items, _ := now.([]any)
		require.Len(t, items, len(then), path)
		for i, value := range then {
			requireWithin(t, value, items[i], fmt.Sprint(path, ".", i))
		}
	default:
		require.Equal(t, then, now, path)
	}
}

// recordFormats writes a backup of a small world, and the fullest record of each format that passed through it.
func recordFormats(t *testing.T, dir string) {
	// Nothing in the backup may expire while this project lives.
	w := newWorld(t, setup{model: obedient, env: []string{"SKILLBUS_RETENTION_DAYS=18000"}})
	seen, err := w.Bus.Conn.SubscribeSync(">")
	require.NoError(t, err)
	w.publish(files{
		"agent.yaml": keeperAgent["agent.yaml"] + "\nprices: {main: {input: 1}}\ncaps: {daily_spend: 100}\nlimits: {confirmation: 400000h}",
		"keep":       keeperAgent["keep"] + `  - {name: refund, source: bank, confirm: true, http: {url: "${TOOLS}/refund"}}` + "\n" + `  - {name: broken, source: broken, http: {method: GET, url: "${TOOLS}/broken"}}`,
	})
	for _, name := range []string{"look", "pay"} {
		w.tool(name, http.StatusOK, `{"order":"A-1001"}`)
	}
	w.tool("file", http.StatusOK, strings.Repeat("long ", 60_000))
	w.tool("broken", http.StatusInternalServerError, "")
	w.tool("hook", http.StatusServiceUnavailable, "")
	replies := w.send("ann", "I am quokka", "look {}", "pay {}", "broken {}", "thanks")
	for range 5 {
		await(t, replies)
	}
	w.settle()
	require.Equal(t, events.StatusNeedsConfirmation, w.say("refund {}").Status)
	w.ask("large", events.Turn{Text: "file {}"})
	w.ask("held", events.Turn{Text: "escalate {}"})
	w.forget("nobody")
	w.run("keys", "create", "bot", "--name", "sample")
	require.NoError(t, os.MkdirAll(dir, 0o750))
	w.run("backup", filepath.Join(dir, "backup.zip"))

	// These expire within days, so they stay out of the backup.
	w.api(adminKey).with("Idempotency-Key", "sample").ok(postChat, chatOf(`"user": "chatter",`, "hi"))
	w.api(adminKey).refused("POST "+annDesk, `{"id": "d-1", "operator": "desk-1", "take_over": true, "text": "Hello.", "settle": [{"key": "t1.0", "done": true}], "hand_back": true}`, http.StatusConflict, "no unknown call")
	require.NoError(t, mailbox.New(w.Bus, time.Hour).Retry(t.Context(), w.lastCommit()))
	require.NoError(t, release.NewStore(w.Bus).SaveReport(t.Context(), "bot", &release.Report{
		Format: events.Format, Rollout: 1, Round: 2, Updated: time.Now(), Stable: release.Sample{Users: 90, Turns: 300}, Canary: release.Sample{Users: 5, Turns: 20},
		Waiting: "too few users", Comparisons: []release.Comparison{{Metric: "selection", Skill: "keep", Segment: "language=zh", Stable: 5, Canary: 7.5, Unit: "%", Users: 5, Evidence: 0.1}},
	}))
	keyring := access.NewKeyring(w.Bus, adminKey)
	pass, err := keyring.SignIn(t.Context(), adminKey)
	require.NoError(t, errors.Join(err, keyring.SignOut(t.Context(), pass)))
	require.NoError(t, w.Bus.Conn.Publish("recorded", nil))

	samples := map[string]formatSample{}
	for message, err := seen.NextMsg(patience); err != nil || message.Subject != "recorded"; message, err = seen.NextMsg(patience) {
		require.NoError(t, err)
		for format := range formats {
			if strings.HasPrefix(message.Subject, format) && len(message.Data) > len(samples[format].Data) && !strings.Contains(message.Subject, "large") {
				sample := formatSample{Subject: message.Subject, Header: message.Header, Data: message.Data}
				sample.Means = w.meaning(format, sample)
				samples[format] = sample
			}
		}
	}
	data, err := json.MarshalIndent(samples, "", " ")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "records.json"), append(data, '\n'), 0o600))
}

// Each folder under testdata/formats was written by a version with that events.Format. Record today's with
//
//	go test ./e2e -run TestStoredFormatsStillOpen -update
func TestStoredFormatsStillOpen(t *testing.T) {
	t.Parallel()
	for format := 1; format <= events.Format; format++ {
		dir := filepath.Join("testdata", "formats", fmt.Sprint(format))
		if *update && format == events.Format {
			t.Run("record", func(t *testing.T) { recordFormats(t, dir) })
		}
		w := newWorld(t, setup{traces: true, model: obedient})
		w.tool("refund", http.StatusOK, "refunded")
		w.restore(filepath.Join(dir, "backup.zip"))

		data, err := os.ReadFile(filepath.Join(dir, "records.json"))
		require.NoError(t, err)
		var samples map[string]formatSample
		require.NoError(t, json.Unmarshal(data, &samples))
		if require.Contains(t, samples, "turn.done."); format == events.Format {
			require.Equal(t, slices.Sorted(maps.Keys(formats)), slices.Sorted(maps.Keys(samples)), "each kind of record has a sample")
		}
		for name, sample := range samples {
			var then, now any
			require.NoError(t, json.Unmarshal(sample.Means, &then))
			require.NoError(t, json.Unmarshal(w.meaning(name, sample), &now))
			requireWithin(t, then, now, name)
		}

		// The release runs, the confirmation is still open, and the conversation, its ids and its summary are known.
		requireOK(t, w.ask("ann", approval(w.lastCommit().Reply.Confirmation, true)), "refunded")
		require.Contains(t, w.lastAsked().Text(), "A-1001")
		require.NotEmpty(t, w.lastCommit().Session.Summaries)
		requireOK(t, w.ask("ann", events.Turn{ID: "queued-0", Text: "resent"}), "I am quokka")
		require.Greater(t, len(w.commits("large")[0].Calls[0].Result), 256<<10)
		require.Equal(t, events.StatusHandoff, w.ask("held", events.Turn{Text: "hello?"}).Status)
		require.Contains(t, readable(w.records(bus.Hooks, "hook.>")[0].Data), events.CaseOpened)
		require.Contains(t, w.run("keys"), "sample")
		require.Equal(t, "10", w.sql("SELECT count() FROM turns"))
		require.Contains(t, w.run("trace", "queued-1"), "You are the keep skill.")
	}
}
