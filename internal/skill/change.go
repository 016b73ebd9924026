package skill

import (
	"maps"
	"slices"
)

// Changed names the skills whose files differ between two versions of an agent, or that only one has. A change outside
// skills/ reaches them all.
func Changed(before, after *Agent) []string {
	common := func(a *Agent) string {
		files := maps.Clone(a.Folder.Files)
		maps.DeleteFunc(files, func(name string, _ File) bool { return underSkills(name) })
		return fingerprint(files)
	}
	all, changed := common(before) != common(after), map[string]bool{}
	for _, s := range slices.Concat(before.Skills, after.Skills) {
		if old, now := before.Skill(s.Name), after.Skill(s.Name); all || old == nil || now == nil || fingerprint(old.Files) != fingerprint(now.Files) {
			changed[s.Name] = true
		}
	}
	return sortedKeys(changed)
}
