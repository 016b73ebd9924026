package review

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"skillbus/internal/eval"
	"skillbus/internal/skill"
)

// lessonsFile is where a skill's lessons go.
const lessonsFile = "knowledge/lessons.md"

const byteOrderMark = "\uFEFF"

// Refresh sets the proposal's file and diff for an agent, which may have changed since the review.
func (p *Proposal) Refresh(agent *skill.Agent) error {
	file, before, after, err := p.edit(agent)
	if err != nil {
		return err
	}
	from := "a/" + file
	if _, exists := agent.Folder.Files[file]; !exists {
		from = "/dev/null"
	}
	p.File, p.Diff = file, udiff.Unified(from, "b/"+file, before, after)
	return nil
}

// edit changes lines, and does not write the YAML anew, so that the author's comments and layout stay.
func (p *Proposal) edit(agent *skill.Agent) (file, before, after string, err error) {
	s := agent.Skill(p.Skill)
	if err := p.fits(s); err != nil {
		return "", "", "", err
	}
	key, items := p.list(s)
	at, given := s.At.Key(key), s.At.Has(key)
	switch file = at.File; {
	case p.Kind == Lesson:
		file = ownFile(s, lessonsFile)
	case !given:
		file = ownFile(s, "skill.yaml", "skill.yml")
	}
	if before, err = agent.Folder.Files[file].Text(); err != nil {
		return "", "", "", err
	}
	if after = before; after != "" && !strings.HasSuffix(after, "\n") {
		after += "\n"
	}
	switch {
	case p.Kind == Lesson && after != "":
		after += "\n" + p.Text + "\n"
	case p.Kind == Lesson:
		after = p.Text + "\n"
	case given:
		after = extendList(after, at.Line-1, items, p.Text)
	default:
		after += key + ":\n" + listItem("  ", p.Text)
	}
	return file, before, after, nil
}

func (p *Proposal) list(s *skill.Skill) (key string, items []string) {
	if p.Kind == NotTrigger {
		return "not_triggers", s.NotTriggers
	}
	return "triggers", s.Triggers
}

// fits says why a skill cannot take the proposal.
func (p *Proposal) fits(s *skill.Skill) error {
	if s == nil {
		return fmt.Errorf("there is no skill named %s", p.Skill)
	}
	same := func(text string) bool { return strings.EqualFold(text, p.Text) }
	variant := s.Agent.Variants[s.Name]
	switch {
	case slices.ContainsFunc(s.Agent.Skills, func(other *skill.Skill) bool { return other != s && other.Dir == s.Dir }),
		p.Kind != Lesson && variant != nil && (variant.Triggers != nil || variant.NotTriggers != nil):
		return fmt.Errorf("%s shares its files with a variant, or has its triggers in agent.yaml; add this by hand", s.Name)
	case p.Kind == Lesson && s.AnswersItself():
		return fmt.Errorf("no model runs %s, so nothing would read a lesson", s.Name)
	case slices.ContainsFunc(s.Triggers, same), slices.ContainsFunc(s.NotTriggers, same),
		p.Kind == Lesson && slices.ContainsFunc(slices.Collect(maps.Values(s.Files)), func(f skill.File) bool { return bytes.Contains(f.Data, []byte(p.Text)) }):
		return fmt.Errorf("%s has this already", s.Name)
	}
	return nil
}

// ownFile returns the path of a skill's file, in whatever letter case it has, or else of a new one by the first name.
func ownFile(s *skill.Skill, names ...string) string {
	for name := range s.Files {
		if slices.Contains(names, strings.ToLower(name)) {
			return path.Join(s.Dir, name)
		}
	}
	return path.Join(s.Dir, names[0])
}

// listItem always quotes. What Go escapes in printable text, YAML reads alike.
func listItem(indent, text string) string { return indent + "- " + strconv.Quote(text) + "\n" }

// extendList adds to the list whose key is on a line. One in an unusual layout is rewritten, an item a line.
func extendList(text string, keyLine int, items []string, item string) string {
	lines := strings.SplitAfter(text, "\n")
	indentOf := func(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " "))] }
	key, rest, _ := strings.Cut(lines[keyLine], ":")
	first, end := -1, keyLine+1
	for i := end; i < len(lines); i++ {
		content := strings.TrimSpace(lines[i])
		if content == "" || content[0] == '#' {
			continue
		} else if len(indentOf(lines[i])) <= len(indentOf(key)) && !strings.HasPrefix(content, "- ") && content[0] != ']' {
			break
		}
		if end = i + 1; first < 0 {
			first = i
		}
	}
	if rest = strings.TrimSpace(rest); first >= 0 && strings.HasPrefix(strings.TrimSpace(lines[first]), "- ") && (rest == "" || rest[0] == '#' || rest[0] == '&') {
		return strings.Join(slices.Insert(lines, end, listItem(indentOf(lines[first]), item)), "")
	}
	if inner, closed := strings.CutSuffix(rest, "]"); closed && first < 0 && len(items) > 0 && rest[0] == '[' && !strings.Contains(rest, "#") {
		lines[keyLine] = key + ": " + strings.TrimRight(inner, ", ") + ", " + strconv.Quote(item) + "]\n"
		return strings.Join(lines, "")
	}
	list := key + ":\n"
	for _, text := range append(slices.Clone(items), item) {
		list += listItem(indentOf(key)+"  ", text)
	}
	return strings.Join(slices.Replace(lines, keyLine, end, list), "")
}

// Apply returns the agent with the proposal made, and checks that the proposal is all that has changed in the skill.
func (p *Proposal) Apply(agent *skill.Agent) (*skill.Agent, error) {
	name, _, text, err := p.edit(agent)
	if err != nil {
		return nil, err
	}
	file := agent.Folder.Files[name]
	if bytes.Contains(file.Data, []byte("\r\n")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if bytes.HasPrefix(file.Data, []byte(byteOrderMark)) {
		text = byteOrderMark + text
	}
	folder := &skill.Folder{Name: agent.Folder.Name, Files: maps.Clone(agent.Folder.Files)}
	folder.Files[name] = skill.File{Data: []byte(text), Executable: file.Executable}
	changed, err := skill.LoadValid(folder)
	if err == nil && !p.made(agent.Skill(p.Skill), changed.Skill(p.Skill)) {
		err = errors.New("the result is not what was meant")
	}
	if err != nil {
		return nil, fmt.Errorf("%s is laid out in a way that review cannot edit; add this by hand (%w)", name, err)
	}
	p.File = name
	return changed, nil
}

func (p *Proposal) made(before, after *skill.Skill) bool {
	if after == nil || after.Description != before.Description || after.Body != before.Body {
		return false
	}
	_, was := p.list(before)
	_, is := p.list(after)
	if p.Kind != Lesson {
		was = append(slices.Clone(was), p.Text)
	}
	return slices.Equal(was, is)
}

// Try applies a proposal, and runs the agent's cases on both versions. The change may be kept only if the report has no
// faults.
func (p *Proposal) Try(ctx context.Context, runner *eval.Runner, agent *skill.Agent) (*skill.Agent, *eval.Report, error) {
	changed, err := p.Apply(agent)
	if err != nil {
		return nil, nil, err
	}
	suites, problems := runner.Load(changed)
	if failures := problems.Errors(); len(failures) > 0 {
		return nil, nil, fmt.Errorf("the agent's cases have errors: %v", failures)
	}
	report, err := runner.Gate(ctx, agent, changed, suites)
	return changed, report, err
}
