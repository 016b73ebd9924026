package release

import (
	"bytes"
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

// differing names, in order, the files that two folders do not have alike.
func differing(a, b *skill.Folder) []string {
	all := maps.Clone(a.Files)
	maps.Copy(all, b.Files)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return sameFile(a, b, name) })
}

// skillDirs returns the folders that hold a skill.
func skillDirs(folder *skill.Folder) map[string]bool {
	dirs := map[string]bool{}
	for name := range folder.Files {
		if strings.EqualFold(path.Base(name), "skill.md") {
			dirs[path.Dir(name)] = true
		}
	}
	return dirs
}

// changedParts names the skills' folders that differ, and the files outside them. It loads neither agent, which for a
// large one would hold up a rollback.
func changedParts(a, b *skill.Folder) (parts []string) {
	dirs := skillDirs(a)
	maps.Copy(dirs, skillDirs(b))
	for _, name := range differing(a, b) {
		dir := path.Dir(name)
		for dir != "." && !dirs[dir] {
			dir = path.Dir(dir)
		}
		if dir != "." {
			name = path.Base(dir)
		}
		parts = append(parts, name)
	}
	return slices.Compact(parts)
}

// withKnowledge returns base with the changes to knowledge that lead from one folder to another. A skill that base or
// the second folder lacks keeps what it has.
func withKnowledge(base, from, to *skill.Folder) (*skill.Agent, error) {
	merged := &skill.Folder{Name: base.Name, Files: maps.Clone(base.Files)}
	inBase, inTo := skillDirs(base), skillDirs(to)
	for _, name := range differing(from, to) {
		if dir, is := within(name, "knowledge"); !is || !inBase[dir] || !inTo[dir] {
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

// withdrawalOf describes what a release loses by going back to another.
func withdrawalOf(release string, withdrawn, restored *skill.Folder) Withdrawal {
	const kept = 16 // enough files to know the change by
	files := slices.DeleteFunc(differing(withdrawn, restored), func(name string) bool {
		_, is := within(name, "evals")
		return is
	})
	files = files[:min(len(files), kept)]
	return Withdrawal{release, files, digestOf(withdrawn, files)}
}

// digestOf names what a folder has, or lacks, at some paths.
func digestOf(folder *skill.Folder, names []string) string {
	part := &skill.Folder{Files: map[string]skill.File{}}
	for _, name := range names {
		if file, has := folder.Files[name]; has {
			part.Files[name] = file
		}
	}
	return part.Digest()
}

// in reports whether a folder has the whole of the change, whatever else has been edited since.
func (w Withdrawal) in(folder *skill.Folder) bool {
	return len(w.Files) > 0 && digestOf(folder, w.Files) == w.Digest
}

// Revives returns a release that was rolled back, and whose change a folder would bring back, or "" if there is none.
func (state *State) Revives(folder *skill.Folder) string {
	for _, w := range state.Withdrawn {
		if w.in(folder) {
			return w.Release
		}
	}
	return ""
}

// pardon forgets the withdrawals that a folder overrules, now that someone has asked for it.
func (state *State) pardon(folder *skill.Folder) {
	state.Withdrawn = slices.DeleteFunc(state.Withdrawn, func(w Withdrawal) bool { return w.in(folder) })
}
