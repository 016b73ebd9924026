package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// A dialogue is one recorded conversation.
type dialogue struct {
	ID    string         `json:"id"`
	Turns []recordedTurn `json:"turns"`
}

type recordedTurn struct {
	User string `json:"user"`
	// Skill is empty when the user named no topic.
	Skill string `json:"skill"`
	// State is what the user has asked for up to this turn.
	State map[string]string `json:"state"`
	Calls []recordedCall    `json:"calls"`
	Reply string            `json:"reply"`
}

type recordedCall struct {
	Tool   string          `json:"tool"`
	Args   json.RawMessage `json:"args"`
	Result json.RawMessage `json:"result"`
}

// A service is a skill as the data describes it.
type service struct {
	Skill       string     `json:"skill"`
	Description string     `json:"description"`
	Tools       []toolSpec `json:"tools"`

	rules    string
	triggers []string
}

type toolSpec struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	SideEffect  bool            `json:"side_effect"`
}

type set struct {
	name      string
	dialogues []dialogue
	services  []service
}

// readValues reads a file of one or more JSON values.
func readValues[T any](path ...string) (values []T, err error) {
	name := filepath.Join(path...)
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	for decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff")))); ; {
		var value T
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) && len(values) > 0 {
			return values, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: value %d: %w", name, len(values)+1, err)
		}
		values = append(values, value)
	}
}

// loadSet reads every stride-th dialogue of a set, and its skills.
func loadSet(dir, name string, stride int) (*set, error) {
	dialogues, err := readValues[dialogue](dir, "conversations", name+".jsonl")
	if err != nil {
		return nil, err
	}
	services, err := readValues[[]service](dir, "conversations", name+".tools.json")
	if err != nil {
		return nil, err
	}
	s := &set{name: name, services: services[0]}
	for i := 0; i < len(dialogues); i += stride {
		s.dialogues = append(s.dialogues, dialogues[i])
	}
	if name == retailSet {
		policy, err := os.ReadFile(filepath.Join(dir, "retail", "wiki.md"))
		s.services[0].rules, s.services[0].Description = string(policy), retailDescription
		return s, err
	}
	examples, err := readValues[struct{ Text, Skill string }](dir, "routing", name, "examples.jsonl")
	for i := range s.services {
		for _, example := range examples {
			if example.Skill == s.services[i].Skill {
				s.services[i].triggers = append(s.services[i].triggers, example.Text)
			}
		}
	}
	return s, err
}

// The data gives the shop no description that a router could use.
const (
	retailSet         = "tau-retail"
	retailDescription = "Customer service of an online shop: cancel or modify pending orders, return or exchange delivered items, " +
		"change an address or a payment method, and answer questions about orders and products."
)

func compact(data json.RawMessage) string {
	var out bytes.Buffer
	_ = json.Compact(&out, data) // it was decoded before
	return out.String()
}
