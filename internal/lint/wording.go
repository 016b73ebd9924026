package lint

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"skillbus/internal/skill"
	"skillbus/internal/yamlfile"
)

const (
	// The Agent Skills format's limit, in characters.
	longestDescription = 1024
	// A description with fewer distinct words of substance is vague. Two Chinese characters count as a word.
	fewestWords = 3
)

var (
	whenToUse = regexp.MustCompile(`(?i)\b(when|whenever|if|before|after|once|unless|only|first)\b` +
		`|\b(use|used|useful|call)( it| this| this tool)? (for|to)\b` +
		`|用于|用来|适用|[时前后]才?(使用|调用|用|[，,。；])|当.+时|如果|仅在|仅当|只在|之[前后]`)
	// Words that would fit any skill.
	filler = strings.Fields(`a an the and or of to for with in on is it this that any all some other etc use used when
		skill skills agent assistant tool tools helper help helps helpful handle handles do does can deal deals provide provides
		thing things stuff task tasks various general misc miscellaneous useful everything anything something many
		user users customer customers request requests question questions need needs needed related different kinds todo`)
	chineseFiller = regexp.MustCompile(`帮助|帮忙|处理|各种|各类|一些|事情|问题|任务|用户|客户|相关|通用|技能|助手|工具|其他|所有|一个|这个|使用|用于|需要|[的了和与等时是]`)
	word          = regexp.MustCompile(`[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,2}|[^\s\pP\pS\p{Han}]+`)
)

func checkName(s *skill.Skill, problems *yamlfile.Problems) {
	at := placeOf(s, "name")
	if err := skill.CheckName(s.Name); err != nil {
		problems.Warnf(at, "%v", err)
	}
	if folder := path.Base(s.Dir); variantOf(s) == nil && s.Name != folder {
		problems.Warnf(at, "the name %s is not the folder's, %s; the Agent Skills format wants them equal", s.Name, folder)
	}
}

func checkDescription(s *skill.Skill, problems *yamlfile.Problems) {
	at := placeOf(s, "description")
	if length := utf8.RuneCountInString(s.Description); length > longestDescription {
		problems.Warnf(at, "the description is too long: it has %d characters, and the limit is %d; move the detail into the instructions", length, longestDescription)
	} else if s.At.Has("description") && vague(s.Description) {
		problems.Warnf(at, "the description %q is vague; say what the skill does, and when to use it", s.Description)
	}
}

func vague(description string) bool {
	words := word.FindAllString(chineseFiller.ReplaceAllString(strings.ToLower(description), " "), -1)
	words = slices.DeleteFunc(words, func(w string) bool { return slices.Contains(filler, w) })
	slices.Sort(words)
	return len(slices.Compact(words)) < fewestWords
}

func checkTool(t *skill.Tool, problems *yamlfile.Problems) {
	if t.MCP != nil && t.Description == "" {
		return // its server describes it
	}
	if !whenToUse.MatchString(t.Description) {
		problems.Warnf(t.At.Key("description"), `tool %s does not say when to use it; add "Use when ..." or "当……时使用" to its description`, t.Name)
	}
}
