package skill

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"skillbus/internal/yamlfile"
)

// skillName is what loads. CheckName is stricter.
var skillName = regexp.MustCompile(`^[\p{L}\p{N}][\p{L}\p{N}_.-]{0,63}$`)

// source is one skill's folder, from which the skill and each of its variants is read.
type source struct {
	dir   string
	files map[string]File
}

// findSources returns each folder under skills/ that has a SKILL.md or a skill.yaml. A file belongs to the nearest.
func findSources(folder *Folder, problems *yamlfile.Problems) (sources []*source) {
	byDir := map[string]*source{}
	paths := sortedKeys(folder.Files)
	for _, name := range paths {
		isSkillFile := slices.Contains([]string{"skill.md", "skill.yaml", "skill.yml"}, strings.ToLower(path.Base(name)))
		if dir := path.Dir(name); isSkillFile && underSkills(name) && byDir[dir] == nil && !isMaterial(dir) {
			byDir[dir] = &source{dir, map[string]File{}}
			sources = append(sources, byDir[dir])
		}
	}
	strays := map[string]bool{}
	for _, name := range paths {
		dir := path.Dir(name)
		for byDir[dir] == nil && dir != "." {
			dir = path.Dir(dir)
		}
		if owner := byDir[dir]; owner != nil {
			owner.files[name[len(dir)+1:]] = folder.Files[name]
		} else if underSkills(name) && strings.Contains(strings.ToLower(name), ".md") && !strays[path.Dir(name)] {
			strays[path.Dir(name)] = true
			problems.Warnf(yamlfile.Place{File: name}, "this folder has no SKILL.md, so it is not a skill")
		}
	}
	return sources
}

func underSkills(name string) bool { return strings.HasPrefix(strings.ToLower(name), "skills/") }

// isMaterial reports whether a folder is part of a skill, where a SKILL.md is a sample and no skill of this agent.
func isMaterial(dir string) bool {
	parts := strings.Split(strings.ToLower(dir), "/")
	return slices.ContainsFunc(parts[min(2, len(parts)):], func(part string) bool {
		return slices.Contains([]string{"references", "scripts", "assets", "evals", "knowledge"}, part)
	})
}

// readText finds a file by any of its names, in any letter case. The path is empty if there is none.
func readText(dir string, files map[string]File, problems *yamlfile.Problems, names ...string) (file, text string) {
	for _, name := range sortedKeys(files) {
		if !slices.Contains(names, strings.ToLower(name)) {
			continue
		}
		at := yamlfile.Place{File: path.Join(dir, name)}
		if file != "" {
			problems.Errorf(at, "%s is here too; keep one of the two", path.Base(file))
			continue
		}
		var err error
		file = at.File
		if text, err = files[name].Text(); err != nil {
			problems.Errorf(at, "%v", err)
		}
	}
	return file, text
}

type document struct {
	file string
	keys *yaml.Node
}

// read makes a skill from the folder. The variant is the agent's settings for it, by the skill's name.
func (src *source) read(agent *Agent, variantOf func(name string) *Variant, problems *yamlfile.Problems) *Skill {
	s := &Skill{Agent: agent, Dir: src.dir, Files: src.files, Layer: LayerDomain, Budgets: agent.Budgets, Limits: agent.Limits}
	documents := src.parse(s, problems)
	if len(problems.Errors()) > 0 {
		return nil
	}
	// The name and the parameters come first, since the parameters' values are filled into all the rest.
	for _, d := range documents {
		yamlfile.Decode(d.file, take(d.keys, "name", "parameters"), s, problems)
	}
	if !skillName.MatchString(s.Name) {
		if s.Name != "" {
			problems.Warnf(s.At.Key("name"), "%q cannot name a skill, so the folder's name is used", s.Name)
		}
		s.Name = path.Base(src.dir)
	}
	variant := variantOf(s.Name)
	s.setParams(variant, problems)
	s.Body = s.fillText(s.Body, s.BodyAt, problems)
	for _, d := range documents {
		s.fillNode(d.file, d.keys, problems)
		yamlfile.Decode(d.file, d.keys, s, problems)
	}
	s.Description = cmp.Or(variant.Description, s.Description)
	if s.Description == "" {
		s.Description = firstLine(s)
		problems.Warnf(s.At, "there is no description, so the router has only %q to go by", s.Description)
	}
	if variant.Triggers != nil {
		s.Triggers = variant.Triggers
	}
	if variant.NotTriggers != nil {
		s.NotTriggers = variant.NotTriggers
	}
	s.Version = cmp.Or(s.Version, "0.0.0")
	s.readMaterial(problems)
	return s
}

func (src *source) parse(s *Skill, problems *yamlfile.Problems) (documents []document) {
	file, text := readText(src.dir, src.files, problems, "skill.md")
	settingsFile, settings := readText(src.dir, src.files, problems, "skill.yaml", "skill.yml")
	if file == "" {
		problems.Errorf(yamlfile.Place{File: settingsFile}, "there is no SKILL.md beside this file")
	} else if strings.TrimSpace(text) == "" && len(*problems) == 0 {
		problems.Errorf(yamlfile.Place{File: file}, "the file is empty")
	}
	if len(problems.Errors()) > 0 {
		return nil
	}
	var header *yaml.Node
	header, s.Body = parseSkillFile(file, text, problems)
	s.BodyAt = yamlfile.Place{File: file, Line: 1 + strings.Count(strings.TrimRightFunc(text, unicode.IsSpace), "\n") - strings.Count(s.Body, "\n")}
	documents = []document{{file, header}}
	if settingsFile == "" {
		return documents
	}
	keys := yamlfile.Parse(settingsFile, settings, problems)
	if keys != nil && header != nil {
		for key, value := range yamlfile.Entries(keys) {
			if other := yamlfile.Lookup(header, key.Value); other != nil && (other.Kind != yaml.ScalarNode || other.Value != value.Value) {
				problems.Errorf(yamlfile.Place{File: settingsFile, Line: key.Line}, "%s is also set in SKILL.md, on line %d; keep one of the two", key.Value, other.Line)
			}
		}
	}
	return append(documents, document{settingsFile, keys})
}

// take moves keys out of a mapping, into one of their own.
func take(mapping *yaml.Node, names ...string) *yaml.Node {
	taken := &yaml.Node{Kind: yaml.MappingNode, Line: mapping.Line}
	var rest []*yaml.Node
	for key, value := range yamlfile.Entries(mapping) {
		if slices.Contains(names, yamlfile.Fold(key.Value)) {
			taken.Content = append(taken.Content, key, value)
		} else {
			rest = append(rest, key, value)
		}
	}
	mapping.Content = rest
	return taken
}

func firstLine(s *Skill) string {
	line, _, _ := strings.Cut(s.Body, "\n")
	return cmp.Or(strings.Trim(line, "# "), s.Name)
}

// readMaterial reads the skill's knowledge and references.
func (s *Skill) readMaterial(problems *yamlfile.Problems) {
	for _, text := range s.Knowledge {
		s.Passages = append(s.Passages, Passage{"skill.yaml", text})
	}
	s.References = map[string]string{}
	for _, name := range sortedKeys(s.Files) {
		top, _, _ := strings.Cut(strings.ToLower(name), "/")
		isProse := slices.Contains([]string{".md", ".txt"}, strings.ToLower(path.Ext(name)))
		isReference := top == "references" || top == "reference" || isProse && top != "evals" && strings.Contains(s.Body, name)
		if top == "skill.md" || top != "knowledge" && !isReference {
			continue
		}
		at := yamlfile.Place{File: path.Join(s.Dir, name)}
		switch text, err := s.Files[name].Text(); {
		case err != nil && isProse:
			problems.Errorf(at, "%v", err)
		case err != nil:
			problems.Warnf(at, "the file is not text, so the model cannot read it")
		case top == "knowledge":
			s.Passages = append(s.Passages, splitPassages(name, s.fillText(text, at, problems))...)
		default:
			s.References[name] = text
		}
	}
}
