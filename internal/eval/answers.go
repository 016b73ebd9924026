package eval

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"skillbus/internal/eval/evalcase"
	"skillbus/internal/model"
	"skillbus/internal/skill"
	"skillbus/internal/yamlfile"
	"skillbus/pkg/events"
)

// AnswersFile is where a skill keeps its recorded model answers.
const AnswersFile = "evals/answers.json"

// After this many failed requests in a row, the model is taken to be down, and the other cases do not wait for it.
const maxModelFailures = 3

var errNoModel = errors.New("it needs a model, and there is neither one set up nor an answer recorded for this prompt")

// answer is what a model said to one request.
type answer struct {
	Message events.Message `json:"message"`
	Usage   events.Usage   `json:"usage"`
	Cut     bool           `json:"cut,omitempty"`
	Millis  int64          `json:"ms"`
}

// answers holds answers by the digest of their request.
type answers struct {
	mu       sync.Mutex
	known    map[string]answer
	failures int
	failure  error
}

func (a *answers) load(s *skill.Skill, problems *yamlfile.Problems) {
	file, recorded := s.Files[AnswersFile]
	if !recorded {
		return
	}
	text, err := file.Text()
	if err == nil {
		err = json.Unmarshal([]byte(text), &a.known)
	}
	if err != nil {
		problems.Errorf(yamlfile.Place{File: path.Join(s.Dir, AnswersFile)}, "%v; record it again with \"skillbus eval --record\"", err)
	}
}

// get asks the model only what has no answer yet, and says whether it did.
func (a *answers) get(ctx context.Context, models *model.Client, digest string, request *model.Request) (_ answer, asked bool, _ error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch known, ok := a.known[digest]; {
	case ok:
		return known, false, nil
	case !models.Available():
		return known, false, errNoModel
	case a.failures >= maxModelFailures:
		return known, false, a.failure
	}
	a.mu.Unlock()
	start := time.Now()
	response, err := models.Complete(ctx, request)
	a.mu.Lock()
	if err != nil {
		if !errors.Is(err, model.ErrOverflow) {
			a.failures, a.failure = a.failures+1, err
		}
		return answer{}, true, err
	}
	if a.failures = 0; a.known == nil {
		a.known = map[string]answer{}
	}
	if _, raced := a.known[digest]; !raced {
		a.known[digest] = answer{response.Message, response.Usage, response.Cut, time.Since(start).Milliseconds()}
	}
	return a.known[digest], true, nil
}

// Recording returns the content of a skill's AnswersFile after a run, or nil if its cases asked no model.
func (r *Runner) Recording(s *SkillReport) ([]byte, error) {
	used := map[string]answer{}
	for _, result := range s.Cases {
		for _, digest := range result.asked {
			used[digest] = r.answers.known[digest]
		}
	}
	if len(used) == 0 {
		return nil, nil
	}
	data, err := json.MarshalIndent(used, "", " ")
	return append(data, '\n'), err
}

func digestOf(request *model.Request) string {
	data, _ := json.Marshal([]any{request.Agent.Models, request.Purpose, request.Prefix.ID, request.Messages, request.Schema}) // all of them encode
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}

// answer is the case's model.StandIn: the turn's own answers, then recorded ones, then the configured model.
func (t *trial) answer(ctx context.Context, key string, request *model.Request) (model.Response, error) {
	if scripted, ok := t.scripted(request.Purpose); ok {
		return perform(scripted, key)
	}
	digest := digestOf(request)
	got, asked, err := t.answers.get(ctx, t.Models, digest, request)
	if err != nil {
		// The router and the summarizer do without a model, as they do in a server that has none.
		optional := request.Purpose != events.PurposeExecute && request.Purpose != events.PurposeCheck && errors.Is(err, errNoModel)
		if !optional && !errors.Is(err, model.ErrOverflow) {
			t.cannotRun(true, "%v", err)
		}
		return model.Response{}, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.result.asked = append(t.result.asked, digest)
	if !asked && request.Purpose != events.PurposeSummary && request.Purpose != events.PurposeExtract {
		t.unspent += time.Duration(got.Millis) * time.Millisecond
	}
	return model.Response{Message: got.Message, Usage: got.Usage, Cut: got.Cut}, nil
}

func (t *trial) scripted(purpose events.Purpose) (next evalcase.Answer, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.IndexFunc(t.script, func(a evalcase.Answer) bool { return cmp.Or(a.For, events.PurposeExecute) == purpose })
	if i < 0 {
		return next, false
	}
	next = t.script[i]
	t.script = slices.Delete(t.script, i, i+1)
	return next, true
}

func perform(scripted evalcase.Answer, key string) (model.Response, error) {
	if scripted.Error != "" {
		return model.Response{}, model.RecordedError(scripted.Error)
	}
	message := events.Message{Role: events.RoleAssistant, Content: scripted.Text}
	for i, call := range scripted.Calls {
		message.ToolCalls = append(message.ToolCalls, events.ToolCall{ID: fmt.Sprintf("%s.%d", key, i), Name: call.Tool, Arguments: string(call.With)})
	}
	return model.Response{Message: message}, nil
}
