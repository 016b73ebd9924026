// Package scaffold starts an agent, or a skill with its tests, from templates. It never overwrites a file.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"text/template"
	"unicode"

	"skillbus/internal/skill"
	"skillbus/schemas"
)

//go:embed templates
var templates embed.FS

var notInAgentName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// draft is what the templates are filled with.
type draft struct {
	Name, Description string
	Triggers, Tests   []string
	// English and Chinese are the reply, and Expected is a part of the first.
	English, Chinese, Expected string
}

var greeting = draft{
	Name: "greeting", Description: "Answers greetings, thanks and goodbyes. Use when the customer has no request yet.",
	Triggers: []string{"hello", "hi there", "good morning", "thanks", "goodbye", "你好", "在吗", "谢谢", "再见"},
	Tests:    []string{"hello there", "你好呀"},
	English:  "Glad to help. What can I do for you?", Chinese: "很高兴为您服务。请问有什么可以帮您？", Expected: "Glad to help",
}

// Agent starts an agent with one skill in dir, and returns the files that it wrote.
func Agent(dir string) ([]string, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if isAgent(dir) {
		return nil, fmt.Errorf(`%s already holds an agent; add a skill to it with "skillbus new"`, dir)
	}
	name := fmt.Sprintf("%.64s", strings.Trim(notInAgentName.ReplaceAllString(filepath.Base(absolute), "-"), "-"))
	if name == "" {
		name = "agent"
	}
	w := &writer{dir: dir}
	w.render("templates/agent", ".", draft{Name: name})
	w.skill(greeting)
	return w.written, w.err
}

// Skill adds a skill to the agent that dir is, or is inside, and returns the files that it wrote.
func Skill(dir, name string) ([]string, error) {
	if err := skill.CheckName(name); err != nil {
		return nil, err
	}
	root, err := findAgent(dir)
	if err != nil {
		return nil, err
	}
	folder, err := skill.ReadDir(root)
	if err != nil {
		return nil, err
	}
	agent, _ := skill.Load(folder) // the other skills' problems are for lint
	if _, err := os.Lstat(filepath.Join(root, "skills", name)); err == nil || agent.Skill(name) != nil {
		return nil, fmt.Errorf("the skill %s already exists; choose another name", name)
	}
	// The name is all that tells two new skills apart, so the router gets little else.
	topic := strings.ReplaceAll(name, "-", " ")
	description := "Our %s desk."
	if strings.ContainsFunc(name, func(r rune) bool { return unicode.Is(unicode.Han, r) }) {
		description = "解答%s咨询。"
	}
	w := &writer{dir: root}
	w.skill(draft{
		Name: name, Description: fmt.Sprintf(description, topic),
		Triggers: []string{topic}, Tests: []string{topic + " please", "I need " + topic},
		English: "This is the " + name + " skill.", Chinese: "这里是 " + name + " 技能。", Expected: name,
	})
	return w.written, w.err
}

func isAgent(dir string) bool {
	entries, _ := os.ReadDir(dir) // a folder that cannot be read is reported by the write
	for _, entry := range entries {
		if name := strings.ToLower(entry.Name()); name == "agent.yaml" || name == "agent.yml" || name == "skills" {
			return true
		}
	}
	return false
}

// findAgent looks as far up as from a skill's own folder.
func findAgent(dir string) (string, error) {
	if absolute, err := filepath.Abs(dir); err == nil {
		for up, candidate := range []string{dir, filepath.Join(dir, ".."), filepath.Join(dir, "..", "..")} {
			if isAgent(candidate) && (up == 0 || strings.EqualFold(filepath.Base(absolute), "skills")) {
				return candidate, nil
			}
			if up > 0 {
				absolute = filepath.Dir(absolute)
			}
		}
	}
	return "", fmt.Errorf(`%q is not an agent's folder; name one with --agent, or start one with "skillbus init"`, dir)
}

// writer stops at its first error.
type writer struct {
	dir     string
	written []string
	err     error
}

// skill also writes the schemas that the files point editors to, unless the agent has them.
func (w *writer) skill(d draft) {
	w.render("templates/skill", path.Join("skills", d.Name), d)
	w.copy(schemas.Files, ".", func(name string, data []byte) error {
		if err := w.create(path.Join("schemas", name), data); !errors.Is(err, fs.ErrExist) {
			return err
		}
		return nil
	})
}

func (w *writer) render(from, to string, d draft) {
	w.copy(templates, from, func(name string, data []byte) error {
		var out bytes.Buffer
		if err := template.Must(template.New(name).Delims("<<", ">>").Parse(string(data))).Execute(&out, d); err != nil {
			return err
		}
		return w.create(path.Join(to, strings.TrimPrefix(name, from)), out.Bytes())
	})
}

func (w *writer) copy(files fs.FS, root string, write func(name string, data []byte) error) {
	if w.err != nil {
		return
	}
	w.err = fs.WalkDir(files, root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		return write(name, data)
	})
}

func (w *writer) create(name string, data []byte) error {
	name = filepath.Join(w.dir, name)
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	w.written = append(w.written, name)
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}
