package main

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"skillbus/internal/model/modeltest"
	"skillbus/internal/template"
	"skillbus/internal/tokens"
)

// size counts messages. Both sides of the comparison use it.
func size(messages ...modeltest.Message) (total int) {
	for _, message := range messages {
		total += tokens.PerMessage + tokens.Count(message.Content)
		for _, call := range message.ToolCalls {
			total += tokens.Count(call.Function.Name) + tokens.Count(call.Function.Arguments)
		}
	}
	return total
}

func messageOf(answer modeltest.Answer) modeltest.Message {
	message := modeltest.Message{Content: answer.Text}
	for _, call := range answer.Calls {
		message.ToolCalls = append(message.ToolCalls, modeltest.ToolCall{Function: modeltest.Function(call)})
	}
	return message
}

// baseline is one prompt that holds every rule, tool and message.
type baseline struct {
	// prompt is the size of the next request, and history its text in lower case.
	prompt  int
	history string
}

func newBaseline(services []service) baseline {
	var rules, tools []string
	for _, s := range services {
		rules = append(rules, s.Description, s.rules)
		for _, t := range s.Tools {
			description, _ := template.JSON(t.Description) // a string always encodes
			tools = append(tools, fmt.Sprintf(`{"type":"function","function":{"name":%q,"description":%s,"parameters":%s}}`, t.Name, description, compact(t.Parameters)))
		}
	}
	return baseline{prompt: size(modeltest.Message{Content: strings.Join(rules, "\n")}) + tokens.Count("["+strings.Join(tools, ",")+"]")}
}

func (b *baseline) add(message modeltest.Message) {
	b.prompt += size(message)
	b.history += textOf(message)
}

// play adds a turn. It returns the tokens of its model calls, and for each tool call the argument values that were
// there to be read.
func (b *baseline) play(turn *recordedTurn) (spent int, shown [][]value) {
	b.add(modeltest.Message{Content: turn.User})
	for _, call := range turn.Calls {
		var known []value
		for _, v := range valuesOf("", gjson.ParseBytes(call.Args)) {
			if shows(b.history, v.text) {
				known = append(known, v)
			}
		}
		shown = append(shown, known)
		b.add(messageOf(modeltest.Use(call.Tool, compact(call.Args))))
		spent += b.prompt
		b.add(modeltest.Message{Content: gjson.Parse(compact(call.Result)).String()})
	}
	b.add(modeltest.Message{Content: turn.Reply})
	return spent + b.prompt, shown
}

// textOf returns what a message shows, in lower case.
func textOf(message modeltest.Message) string {
	text := message.Content + "\n"
	for _, call := range message.ToolCalls {
		text += call.Function.Arguments + "\n"
	}
	return strings.ToLower(text)
}

// A value is a string or a number among a call's arguments.
type value struct{ name, text string }

func valuesOf(name string, data gjson.Result) (values []value) {
	if data.Type != gjson.JSON {
		if data.String() == "" {
			return nil
		}
		return []value{{name, strings.ToLower(data.String())}}
	}
	for key, inner := range data.ForEach {
		if data.IsObject() {
			name = key.Str
		}
		values = append(values, valuesOf(name, inner)...)
	}
	return values
}

// shows reports whether a text has a value whole: "2" is not in "2019".
func shows(text, value string) bool {
	joined := func(a, b byte) bool { return isAlphanumeric(a) && isAlphanumeric(b) }
	for from := 0; ; {
		i := strings.Index(text[from:], value)
		if i < 0 {
			return false
		}
		start, end := from+i, from+i+len(value)
		if (start == 0 || !joined(text[start-1], value[0])) && (end == len(text) || !joined(value[len(value)-1], text[end])) {
			return true
		}
		from = start + 1
	}
}

func isAlphanumeric(c byte) bool {
	return c < utf8.RuneSelf && ('0' <= c && c <= '9' || 'a' <= c && c <= 'z')
}
