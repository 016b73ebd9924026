package eval

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"

	"skillbus/internal/terminal"
)

// cell writes one score, or a dash if nothing measured it.
func (s *Summary) cell(metric Metric) string {
	value, measured := s.Scores[metric]
	switch {
	case !measured:
		return "-"
	case metric == Relevance && s.Judged > 0:
		return metric.Show(value) + "*"
	}
	return metric.Show(value)
}

func (s *Summary) tokensPerTurn() string {
	if s.Turns == 0 {
		return "-"
	}
	return fmt.Sprint((s.Tokens + s.Turns/2) / s.Turns)
}

func (s *Summary) passedOfAll() string {
	return fmt.Sprintf("%d/%d", s.Passed, s.Passed+s.Failed+s.NotRun)
}

// judgeNote labels the scores that a model had a hand in.
func (r *Report) judgeNote() string {
	if r.Total.Judged == 0 {
		return ""
	}
	return fmt.Sprintf("* A model was the judge of %d of the %d answers that were checked.", r.Total.Judged, r.Total.Checks[Relevance].Total)
}

// WriteTable writes the report for a terminal. Dir is the agent's folder, so that editors can open each place.
func (r *Report) WriteTable(to io.Writer, dir string) error {
	var out bytes.Buffer
	rows := [][]string{{"skill", "passed", "trigger", "arguments", "execution", "relevance", "pollution", "P95 time", "tokens/turn"}}
	for _, s := range r.Skills {
		row, old := []string{s.Name, s.passedOfAll()}, r.Baseline.skill(s.Name)
		for _, metric := range metrics {
			cell := s.cell(metric)
			if s.misses(metric) {
				cell += " !"
			}
			if old != nil && metric != P95 && old.cell(metric) != s.cell(metric) {
				cell += " (was " + old.cell(metric) + ")"
			}
			row = append(row, cell)
		}
		rows = append(rows, append(row, s.tokensPerTurn()))
	}
	terminal.Table(&out, "", rows)
	if note := r.judgeNote(); note != "" {
		fmt.Fprintln(&out, note)
	}
	var confused, unexercised []string
	for _, pair := range r.Confused {
		confused = append(confused, fmt.Sprintf("%s → %s: %d", pair.Wanted, pair.Got, pair.Count))
	}
	for _, p := range r.Unexercised {
		unexercised = append(unexercised, fmt.Sprintf("%s:%d: %s", filepath.Join(dir, p.File), p.Line, p.What))
	}
	section(&out, "Failed", r.list(Failed, dir))
	section(&out, "Not run", r.list(NotRun, dir))
	section(&out, "Confused (wanted → got)", confused)
	section(&out, "Failure policies that no case exercises", unexercised)
	section(&out, "The run fails", r.Faults)
	fmt.Fprintf(&out, "\n%s\n", r.Total.Counts())
	_, err := out.WriteTo(to)
	return err
}

func (r *Report) list(outcome Outcome, dir string) (lines []string) {
	for _, s := range r.Skills {
		for _, c := range s.Cases {
			if c.Outcome == outcome {
				lines = append(lines, fmt.Sprintf("%s:%d: %s %q: %s", filepath.Join(dir, c.File), c.Line, c.Kind, c.Name, c.Reason()))
			}
		}
	}
	return lines
}

func section(out *bytes.Buffer, heading string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(out, "\n%s:\n", heading)
	}
	for _, line := range lines {
		fmt.Fprintf(out, "  %s\n", terminal.Line(line))
	}
}
