package warehouse

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"skillbus/internal/terminal"
	"skillbus/pkg/events"
)

// Render writes the trace for a terminal. Control characters are spelled out, and stored text is set off by a bar, so
// that a customer can neither drive the terminal nor pass off text as part of the trace.
func (t *Trace) Render(out io.Writer) error {
	var p page
	p.outcome(t)
	p.route(t)
	p.stages(t)
	p.layers(t)
	for i := range t.ModelCalls {
		p.modelCall(t, i)
	}
	for i := range t.Calls {
		p.call(t, &t.Calls[i])
	}
	_, err := p.WriteTo(out)
	return err
}

type page struct{ bytes.Buffer }

func (p *page) heading(format string, args ...any) {
	if p.Len() > 0 {
		p.WriteString("\n")
	}
	p.WriteString(terminal.Line(fmt.Sprintf(format, args...)) + "\n")
}

func (p *page) table(rows [][]string) { terminal.Table(&p.Buffer, "  ", rows) }

// fields writes the names and values that have a value.
func (p *page) fields(rows [][]string) {
	p.table(slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
}

func (p *page) block(label, text string) {
	if text == "" {
		return
	}
	p.WriteString("  " + terminal.Line(label) + "\n")
	for line := range strings.SplitSeq(text, "\n") {
		p.WriteString(strings.TrimSuffix("    | "+terminal.Line(line), " ") + "\n")
	}
}

func (p *page) outcome(t *Trace) {
	p.heading("Turn %s: %s in %s", t.ID, t.Status, brief(t.Latency))
	failure := ""
	if t.Error != nil {
		failure = t.Error.Error()
	}
	p.fields([][]string{
		{"agent", t.Agent},
		{"user", t.User},
		{"session", t.Session + when(t.Turn > 0, fmt.Sprint(", turn ", t.Turn))},
		{"received", t.Received.Format("2006-01-02 15:04:05.000 MST")},
		{"note", when(t.Reused, "earlier turns of this session have the same id; this is the latest")},
		{"language", t.Language},
		{"metadata", string(t.Metadata)},
		{"skill", strings.TrimSpace(t.Skill + " " + t.Version)},
		{"release", t.Release},
		{"tokens", tokens(t.Usage)},
		{"unabridged", when(t.Unabridged > 0, fmt.Sprint("about ", t.Unabridged, " tokens in, had everything been sent"))},
		{"cost", when(t.Cost > 0, fmt.Sprintf("%.6f", t.Cost))},
		{"error", failure},
		{"fallbacks", strings.Join(t.Fallbacks, ", ")},
		{"hand-off", t.Handoff},
		{"operator", t.Operator},
		{"trace id", t.TraceID},
	})
	if t.Feedback != nil {
		p.block("feedback", strings.TrimSpace(string(t.Feedback.Rating)+"\n"+t.Feedback.Comment))
	}
	p.block("text", t.Text)
	p.block("reply", t.Reply)
}

func (p *page) route(t *Trace) {
	if t.Route.Method == "" {
		return
	}
	p.heading("Route")
	p.fields([][]string{
		{"skill", cmp.Or(t.Route.Skill, "none")},
		{"method", string(t.Route.Method)},
		{"confidence", when(t.Route.Confidence > 0, fmt.Sprintf("%.2f", t.Route.Confidence))},
		{"intent", t.Route.Intent},
		{"alternatives", strings.Join(t.Route.Alternatives, ", ")},
		{"previous skill", t.PreviousSkill},
	})
}

func (p *page) stages(t *Trace) {
	if len(t.Stages) == 0 {
		return
	}
	p.heading("Stages")
	rows := [][]string{{"stage", "waited", "took"}}
	for _, stage := range t.Stages {
		rows = append(rows, []string{stage.Stage, brief(stage.Wait), brief(stage.Duration)})
	}
	p.table(rows)
}

func (p *page) layers(t *Trace) {
	if len(t.Layers) > 0 {
		p.heading("Prompt")
		rows := [][]string{{"layer", "tokens", "budget"}}
		for _, layer := range t.Layers {
			budget := when(layer.Budget > 0, strconv.Itoa(layer.Budget)+when(layer.Tokens > layer.Budget, " (over)"))
			rows = append(rows, []string{layer.Name, strconv.Itoa(layer.Tokens), budget})
		}
		p.table(rows)
	}
	if len(t.Omitted) > 0 {
		p.heading("Left out")
		rows := [][]string{{"layer", "what", "why"}}
		for _, omission := range t.Omitted {
			rows = append(rows, []string{omission.Layer, omission.What, omission.Reason})
		}
		p.table(rows)
	}
}

func (p *page) modelCall(t *Trace, i int) {
	call := &t.ModelCalls[i]
	p.heading("Model call %d: %s%s", i+1, call.Purpose, when(call.Late, ", after the reply"))
	p.fields([][]string{
		{"model", call.Model + when(call.Fallback, ", the fallback")},
		{"skill", call.Skill},
		{"time", span(t, call.Start, call.Duration)},
		{"tokens", tokens(call.Usage)},
		{"prefix", call.Prefix + when(call.Prefix != "" && call.Instructions == "" && call.Tools == nil, " (its text is not stored)")},
	})
	p.block("instructions", call.Instructions)
	p.block("tools", string(call.Tools))
	for _, message := range call.Messages {
		p.message(strings.TrimSpace(message.Role+" "+message.ToolCallID), message)
	}
	p.message("response", call.Response)
	p.block("error", call.Error)
}

func (p *page) message(label string, m events.Message) {
	p.block(label, cmp.Or(m.Content, when(m.Role != "" && len(m.ToolCalls) == 0, " ")))
	p.opaque(label, m.Opaque)
	for _, call := range m.ToolCalls {
		p.block(fmt.Sprintf("%s calls %s (%s)", label, call.Name, call.ID), cmp.Or(call.Arguments, " "))
		p.opaque(call.ID, call.Opaque)
	}
}

func (p *page) opaque(label string, fields events.Opaque) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		p.block(label+" "+name, string(fields[name]))
	}
}

func (p *page) call(t *Trace, call *Call) {
	p.heading("Tool call %s: %s%s", call.Tool, call.Status, when(call.Late, ", after the reply"))
	p.fields([][]string{
		{"key", call.Key},
		{"skill", call.Skill},
		{"effect", string(call.Effect) + when(call.Confirmed, ", confirmed by the customer")},
		{"time", span(t, call.Start, call.Duration)},
		{"attempts", when(call.Attempts > 1, strconv.Itoa(call.Attempts))},
		{"fallback", when(call.Cached, "an earlier answer")},
		{"error class", call.ErrorClass},
	})
	p.block("arguments", string(call.Arguments))
	p.block("result", string(call.Result))
	p.block("error", call.Error)
}

func tokens(u events.Usage) string {
	return when(u.PromptTokens+u.CompletionTokens > 0,
		fmt.Sprintf("%d in (%d cached), %d out", u.PromptTokens, u.CachedTokens, u.CompletionTokens))
}

func span(t *Trace, start time.Time, took time.Duration) string {
	return brief(took) + ", starting at " + brief(start.Sub(t.Received))
}

func brief(d time.Duration) string {
	if d.Abs() >= time.Second {
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.1f ms", milliseconds(d))
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
