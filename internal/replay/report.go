package replay

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"skillbus/internal/session"
	"skillbus/internal/terminal"
)

// excerptRunes is how much of a text is shown, from a little before where it first differs.
const excerptRunes = 160

// Finding is a turn that differs.
type Finding struct {
	ID          string       `json:"id"`
	User        string       `json:"user"`
	Session     string       `json:"session"`
	Received    time.Time    `json:"received"`
	Text        string       `json:"text"`
	Differences []Difference `json:"differences"`

	skipped                   string
	superseded, drifted       bool
	tokensBefore, tokensAfter int
}

func (f *Finding) describe(turn Turn, differences []Difference, show func(string) string) {
	f.ID, f.User, f.Session, f.Received = turn.Turn.ID, show(turn.User), show(turn.Turn.Session), turn.Received
	f.Text, f.Differences = excerpt([]rune(show(session.Said(&turn.Turn))), 0), differences
	for i := range differences {
		d := &differences[i]
		before, after, same := []rune(show(d.Before)), []rune(show(d.After)), 0
		for same < min(len(before), len(after)) && before[same] == after[same] {
			same++
		}
		if max(len(before), len(after)) <= excerptRunes {
			same = 0
		}
		d.Before, d.After = excerpt(before, same-excerptRunes/4), excerpt(after, same-excerptRunes/4)
	}
}

func excerpt(text []rune, from int) (part string) {
	if from > 0 {
		part, text = "…", text[from:]
	}
	if len(text) > excerptRunes {
		return part + string(text[:excerptRunes]) + "…"
	}
	return part + string(text)
}

// Write shows the finding in a terminal.
func (f *Finding) Write(to io.Writer) error {
	var out bytes.Buffer
	line := func(format string, args ...any) { out.WriteString(terminal.Line(fmt.Sprintf(format, args...)) + "\n") }
	line("%s  %s  %s: %s", f.ID, f.Received.Format(time.RFC3339), f.User, f.Text)
	for _, d := range f.Differences {
		if line("  %s  %s", d.Kind, d.What); d.Before != "" {
			line("    - %s", d.Before)
		}
		if d.After != "" {
			line("    + %s", d.After)
		}
	}
	_, err := out.WriteTo(to)
	return err
}

// Group counts the turns that differ in one way.
type Group struct {
	Kind  Kind   `json:"kind"`
	What  string `json:"what"`
	Turns int    `json:"turns"`
	// First is the id of the earliest.
	First string `json:"first"`
}

// Summary is what a replay found in all.
type Summary struct {
	Compared  int `json:"compared"`
	Different int `json:"different"`
	// Superseded turns differ from their recording just as they do under the live release, and Drifted ones just as they
	// do under their own. Neither is the folder's doing, so they are not Different.
	Superseded int `json:"superseded"`
	Drifted    int `json:"drifted"`
	// Skipped counts, by reason, the turns that were not compared.
	Skipped map[string]int `json:"skipped"`
	// The tokens of the compared turns. A turn that went to another skill counts as it was recorded.
	TokensBefore int      `json:"tokens_before"`
	TokensAfter  int      `json:"tokens_after"`
	Groups       []*Group `json:"groups"`

	groups map[Difference]*Group
}

func newSummary() *Summary {
	return &Summary{Skipped: map[string]int{}, Groups: []*Group{}, groups: map[Difference]*Group{}}
}

func (s *Summary) add(f *Finding) {
	if f.skipped != "" {
		s.Skipped[f.skipped]++
		return
	}
	s.Compared, s.TokensBefore, s.TokensAfter = s.Compared+1, s.TokensBefore+f.tokensBefore, s.TokensAfter+f.tokensAfter
	switch {
	case f.Differences != nil:
		s.Different++
	case f.superseded:
		s.Superseded++
	case f.drifted:
		s.Drifted++
	}
	for _, d := range f.Differences {
		key := Difference{Kind: d.Kind, What: d.What}
		if s.groups[key] == nil {
			s.groups[key] = &Group{Kind: d.Kind, What: d.What, First: f.ID}
			s.Groups = append(s.Groups, s.groups[key])
		}
		s.groups[key].Turns++
	}
}

func (s *Summary) sort() {
	slices.SortStableFunc(s.Groups, func(a, b *Group) int { return cmp.Compare(b.Turns, a.Turns) })
}

// Write shows the summary in a terminal.
func (s *Summary) Write(to io.Writer) error {
	var out bytes.Buffer
	if len(s.Groups) > 0 {
		rows := [][]string{{"turns", "kind", "difference", "first"}}
		for _, group := range s.Groups {
			rows = append(rows, []string{fmt.Sprint(group.Turns), string(group.Kind), group.What, group.First})
		}
		out.WriteString("\n")
		terminal.Table(&out, "", rows)
		out.WriteString("\n")
	}
	for _, reason := range slices.Sorted(maps.Keys(s.Skipped)) {
		fmt.Fprintf(&out, "%d skipped: %s\n", s.Skipped[reason], reason)
	}
	if s.Superseded > 0 {
		fmt.Fprintf(&out, "%d of an older release have changed since, and the folder does as the live release does; --against recording lists them\n", s.Superseded)
	}
	if s.Drifted > 0 {
		fmt.Fprintf(&out, "%d do not come out as recorded under their own release either, as after an upgrade of skillbus; the folder does as that release does\n", s.Drifted)
	}
	if s.TokensAfter != s.TokensBefore {
		fmt.Fprintf(&out, "tokens: %d → %d\n", s.TokensBefore, s.TokensAfter)
	}
	fmt.Fprintf(&out, "%d turns compared, %d differ\n", s.Compared, s.Different)
	_, err := out.WriteTo(to)
	return err
}
