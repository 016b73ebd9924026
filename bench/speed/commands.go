package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing/fstest"
	"time"
)

// manySkills adds skills to the workload's. Their triggers and tests share its words, so the router must weigh them all.
func manySkills(l language, count int) fstest.MapFS {
	files, random := agentFiles(l.workload(), readOverHTTP), rand.New(rand.NewPCG(1, 2))
	for i := 1; i < count; i++ {
		files[fmt.Sprintf("skills/other-%d/SKILL.md", i)] = &fstest.MapFile{Data: fmt.Appendf(nil,
			"---\nname: other-%d\ndescription: Answers questions on %s.\ntriggers: [%s]\n---\nHelp with it.\n", i, topic(l, i), strings.Join(phrases(l, i, 5, random), ", "))}
		files[fmt.Sprintf("skills/other-%d/evals/cases.yaml", i)] = &fstest.MapFile{Data: fmt.Appendf(nil, "positive: [%s]\n", strings.Join(phrases(l, i, 10, random), ", "))}
	}
	return files
}

// topic is a made-up word that belongs to one skill.
func topic(l language, skill int) string {
	random, first, letters, length := rand.New(rand.NewPCG(uint64(skill), 3)), 'a', 26, 9
	if l == chinese {
		first, letters, length = '一', 5000, 4
	}
	word := make([]rune, length)
	for i := range word {
		word[i] = first + rune(random.IntN(letters))
	}
	return string(word)
}

func phrases(l language, skill, count int, random *rand.Rand) (texts []string) {
	words := strings.FieldsFunc(l.summary, func(r rune) bool { return strings.ContainsRune(" .,。，", r) })
	for range count {
		texts = append(texts, fmt.Sprintf("%s %s %s", words[random.IntN(len(words))], topic(l, skill), words[random.IntN(len(words))]))
	}
	return texts
}

// commands times the command line on a usual input, and on one ten times as large.
func (r *runner) commands(ctx context.Context) error {
	rows := [][]string{
		{"`lint`, 50 skills"}, {"`eval`, 500 cases"}, {"`publish`, which runs both"}, {"`route`, 1,000 texts"},
		{"`replay`, 2,000 turns"}, {"`forget`, a user of 100 turns"},
	}
	for _, l := range []language{english, chinese} {
		for _, size := range []int{1, 10} {
			err := r.with(ctx, newSite(l, 0), plan{}, func(o *ours) error {
				seconds, err := timeCommands(ctx, o, size)
				for i, took := range seconds {
					rows[i] = append(rows[i], fmt.Sprintf("%.2f", took))
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	heading("seconds", "English", "× 10", "Chinese", "× 10")
	for _, cells := range rows {
		row(cells...)
	}
	return nil
}

func timeCommands(ctx context.Context, o *ours, size int) (seconds []float64, _ error) {
	files := manySkills(o.language, 50*size)
	files["agent.yaml"].Data = []byte("name: many\nenv: [BACKEND]\n")
	var texts strings.Builder
	for _, text := range phrases(o.language, 1, 1000*size, rand.New(rand.NewPCG(4, 5))) {
		fmt.Fprintf(&texts, "{\"text\": %q}\n", text)
	}
	long := fresh(1, 100*size, 1)
	_, shortErr := o.run(ctx, fresh(95*size, turnsEach, atOnce))
	_, longErr := o.run(ctx, long)
	if err := errors.Join(shortErr, longErr, os.CopyFS(filepath.Join(o.dir, "many"), files)); err != nil {
		return nil, err
	}
	for _, line := range []string{"lint many", "eval many", "publish many", "route many", "replay agent", "forget bench " + long.Prefix + "0"} {
		command := o.command("skillbus", nil, strings.Fields(line)...)
		command.Stdin = strings.NewReader(texts.String())
		began := time.Now()
		output, err := command.CombinedOutput()
		if _, ran := errors.AsType[*exec.ExitError](err); ran {
			return nil, fmt.Errorf("skillbus %s: %s", line, output[max(0, len(output)-1000):])
		} else if err != nil {
			return nil, err
		}
		seconds = append(seconds, time.Since(began).Seconds())
	}
	return seconds, nil
}
