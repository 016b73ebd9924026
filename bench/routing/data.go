package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"skillbus/internal/classify"
)

// A row is a labelled text. The skill is empty when the text is out of scope.
type row struct {
	Text  string `json:"text"`
	Skill string `json:"skill"`

	vector []float32
}

type set struct {
	name    string
	classes []classify.Class
	rows    []row
}

// loadSets reads every set that has the split.
func loadSets(dir, split string) ([]set, error) {
	if info, err := os.Stat(filepath.Join(dir, "routing")); err == nil && info.IsDir() {
		dir = filepath.Join(dir, "routing")
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var sets []set
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			continue
		}
		rows, err := readRows(filepath.Join(dir, entry.Name(), split+".jsonl"))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		examples, err := readRows(filepath.Join(dir, entry.Name(), "examples.jsonl"))
		if err != nil {
			return nil, err
		}
		classes := classesOf(examples)
		if len(classes) == 0 || len(rows) == 0 {
			return nil, fmt.Errorf("set %s needs labelled examples and %s rows", entry.Name(), split)
		}
		sets = append(sets, set{entry.Name(), classes, rows})
	}
	if len(sets) == 0 {
		return nil, fmt.Errorf("no SET/%s.jsonl in %s", split, dir)
	}
	return sets, nil
}

func readRows(path string) ([]row, error) {
	data, err := os.ReadFile(filepath.Clean(path))
	if err != nil {
		return nil, err
	}
	var rows []row
	for i, line := range strings.Split(string(data), "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		var r row
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		rows = append(rows, r)
	}
	return rows, nil
}

func classesOf(examples []row) []classify.Class {
	var classes []classify.Class
	positions := map[string]int{}
	for _, e := range examples {
		if e.Skill == "" {
			continue
		}
		i, ok := positions[e.Skill]
		if !ok {
			i = len(classes)
			positions[e.Skill] = i
			classes = append(classes, classify.Class{Name: e.Skill})
		}
		classes[i].Triggers = append(classes[i].Triggers, e.Text)
	}
	return classes
}
