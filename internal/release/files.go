package release

import (
	"bytes"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"skillbus/internal/skill"
)

// VersionOf names a folder.
func VersionOf(folder *skill.Folder) Version {
	skills, knowledge := &skill.Folder{Files: map[string]skill.File{}}, &skill.Folder{Files: map[string]skill.File{}}
	for name, file := range folder.Files {
		if _, is := within(name, "knowledge"); is {
			knowledge.Files[name] = file
		} else if _, is := within(name, "evals"); !is {
			skills.Files[name] = file
		}
	}
	version := Version{Release: folder.Digest(), Skills: skills.Digest()}
	if len(knowledge.Files) > 0 {
		version.Knowledge = knowledge.Digest()
	}
	return version
}

// within reports whether a file is in a skill's subfolder of that name, and returns the skill's folder.
func within(name, subfolder string) (dir string, is bool) {
	parts := strings.Split(name, "/")
	for i := 2; i < len(parts)-1 && strings.EqualFold(parts[0], "skills"); i++ {
		if part := strings.ToLower(parts[i]); slices.Contains([]string{"references", "scripts", "assets", "evals", "knowledge"}, part) {
			return strings.Join(parts[:i], "/"), part == subfolder
		}
	}
	return "", false
}

func sameFile(a, b *skill.Folder, name string) bool {
	x, inA := a.Files[name]
	y, inB := b.Files[name]
	return inA == inB && x.Executable == y.Executable && bytes.Equal(x.Data, y.Data)
}

// differing names the files that two folders do not have alike.
func differing(a, b *skill.Folder) []string {
	all := maps.Clone(a.Files)
	maps.Copy(all, b.Files)
	return slices.DeleteFunc(slices.Collect(maps.Keys(all)), func(name string) bool { return sameFile(a, b, name) })
}

// hasSkill reports whether a folder has a skill in dir.
func hasSkill(folder *skill.Folder, dir string) bool {
	for name := range folder.Files {
		if path.Dir(name) == dir {
			return true
		}
	}
	return false
}

// withKnowledge returns base with the changes to knowledge that lead from one folder to another. A skill that base or
// the second folder lacks keeps what it has.
func withKnowledge(base, from, to *skill.Folder) (*skill.Agent, error) {
	merged := &skill.Folder{Name: base.Name, Files: maps.Clone(base.Files)}
	for _, name := range differing(from, to) {
		if dir, is := within(name, "knowledge"); !is || !hasSkill(base, dir) || !hasSkill(to, dir) {
			continue
		}
		if file, kept := to.Files[name]; kept {
			merged.Files[name] = file
		} else {
			delete(merged.Files, name)
		}
	}
	agent, err := skill.LoadValid(merged)
	if err != nil {
		return nil, refuse("that knowledge does not fit the skills that run: %v", err)
	}
	return agent, nil
}

// holds reports whether a folder has the whole of a change that was rolled back, whatever else has been edited since.
func (s *Store) holds(ctx context.Context, folder *skill.Folder, w Withdrawal) (bool, error) {
	withdrawn, err := s.folder(ctx, w.Release)
	if err != nil {
		return false, err
	}
	restored, err := s.folder(ctx, w.Restored)
	if err != nil {
		return false, err
	}
	changed := slices.DeleteFunc(differing(withdrawn, restored), func(name string) bool {
		_, is := within(name, "evals")
		return is
	})
	return len(changed) > 0 && !slices.ContainsFunc(changed, func(name string) bool { return !sameFile(folder, withdrawn, name) }), nil
}

// Revives returns the releases, of those that were rolled back, whose changes a folder would bring back.
func (s *Store) Revives(ctx context.Context, state *State, folder *skill.Folder) (releases []string, _ error) {
	for _, w := range state.Withdrawn {
		if held, err := s.holds(ctx, folder, w); err != nil {
			return nil, err
		} else if held {
			releases = append(releases, w.Release)
		}
	}
	return releases, nil
}
