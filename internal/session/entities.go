package session

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tidwall/gjson"

	"skillbus/internal/skill"
)

const maxEntities = 16

// shareEntities notes what a call was about, for the other skills: "there, on that day" must work after a switch,
// though they never see the call. It takes the dates and proper names among the arguments, and the dates of the records
// that the reply names. A field that the skill keeps to itself stays its own.
func (s *State) shareEntities(by *skill.Skill, arguments, result json.RawMessage, replied string) {
	share := func(key, value gjson.Result) {
		for name, own := range by.State {
			if own != s.agent.State[name] && (name == key.Str || string(s.Fields[own.Key].Value) == value.Raw) {
				return
			}
		}
		s.Entities = append(slices.DeleteFunc(s.Entities, func(known string) bool { return known == value.Str }), value.Str)
	}
	for key, value := range gjson.ParseBytes(arguments).ForEach {
		if isDate(value.Str) || isName(value.Str) && !s.learnedFromTool(value.Str) {
			share(key, value)
		}
	}
	replied = strings.ToLower(replied)
	records, copies := gjson.ParseBytes(result).Array(), map[string]int{}
	for _, record := range records {
		for _, value := range record.ForEach {
			copies[value.Str]++
		}
	}
	for _, record := range records {
		named := false
		for _, value := range record.ForEach {
			named = named || copies[value.Str] == 1 && isName(value.Str) && strings.Contains(replied, strings.ToLower(value.Str))
		}
		for key, value := range record.ForEach {
			if named && isDate(value.Str) {
				share(key, value)
			}
		}
	}
	s.Entities = s.Entities[max(0, len(s.Entities)-maxEntities):]
}

// learnedFromTool reports whether a name came from a result, and not from the conversation.
func (s *State) learnedFromTool(name string) bool {
	for i := range s.Mementos {
		if m := &s.Mementos[i]; strings.Contains(headOf(m), name) {
			return !slices.Contains(s.Entities, name)
		} else if m.Tool != "" && (strings.Contains(m.Brief.Text, name) || strings.Contains(m.Full.Text, name)) {
			return true
		}
	}
	return false
}

func isDate(text string) bool {
	if len(text) != len(time.DateOnly) {
		return false
	}
	_, err := time.Parse(time.DateOnly, text)
	return err == nil
}

// isName reports whether a text is a few capitalized words.
func isName(text string) bool {
	const shortest, longest = 3, 40
	if len(text) < shortest || len(text) > longest || !strings.ContainsFunc(text, unicode.IsLower) {
		return false
	}
	return !slices.ContainsFunc(strings.Fields(text), func(word string) bool {
		return !unicode.IsUpper([]rune(word)[0]) || strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLetter(r) && !strings.ContainsRune(".,'", r) })
	})
}
