package review

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"skillbus/internal/terminal"
)

// Findings writes all but the proposals, for a terminal.
func (r *Report) Findings() string {
	var out bytes.Buffer
	fmt.Fprintf(&out, "%s had %d turns since %s\n", r.Agent, r.Turns, r.Since.Local().Format(time.DateTime))
	section(&out, "Top causes of failure", []string{"skill", "cause", "turns", "users", "latest", "example"}, r.Failures, func(c Cause) []string {
		return slices.Concat([]string{c.Skill, c.Cause}, c.cells(), []string{c.Example})
	})
	section(&out, "Turns that no skill took", []string{"turns", "users", "latest", "route", "text"}, r.Untaken, func(u Untaken) []string {
		return append(u.cells(), u.Route, u.Text)
	})
	section(&out, "Skills unused for 30 days", []string{"skill", "last used"}, r.Unused, func(u Unused) []string {
		if u.Last.IsZero() {
			return []string{u.Skill, "not since the traces begin, on " + r.FirstTrace.Local().Format(time.DateOnly)}
		}
		return []string{u.Skill, u.Last.Local().Format(time.DateOnly)}
	})
	section(&out, "Overlapping skills", []string{"skills", "turns passed on", "alike"}, r.Overlaps, func(o Overlap) []string {
		alike := "-"
		if o.Similarity > 0 {
			alike = fmt.Sprintf("%.0f%%", 100*o.Similarity)
		}
		return []string{o.A + ", " + o.B, fmt.Sprint(o.Passed), alike}
	})
	section(&out, "Chains worth composing", []string{"turns", "users", "latest", "chain"}, r.Chains, func(c Chain) []string {
		chain := strings.Join(c.Steps, " → ")
		if c.Skill != "" {
			chain += " (tools, in " + c.Skill + ")"
		}
		return append(c.cells(), chain)
	})
	return out.String()
}

func (s Seen) cells() []string { return []string{fmt.Sprint(s.Turns), fmt.Sprint(s.Users), s.Turn} }

func section[T any](out *bytes.Buffer, title string, header []string, items []T, cells func(T) []string) {
	if len(items) == 0 {
		fmt.Fprintf(out, "\n%s: none\n", title)
		return
	}
	rows := [][]string{header}
	for _, item := range items {
		rows = append(rows, cells(item))
	}
	fmt.Fprintf(out, "\n%s\n", title)
	terminal.Table(out, "  ", rows)
}

// String writes a proposal and its diff, for a terminal.
func (p *Proposal) String() string {
	return terminal.Line(fmt.Sprintf("%s: a %s for %s, as %s (turns: %d, users: %d, latest: %s)",
		p.ID, strings.ReplaceAll(string(p.Kind), "_", "-"), p.Skill, p.Why, p.Turns, p.Users, p.Turn)) + "\n" + terminal.Text(p.Diff)
}
