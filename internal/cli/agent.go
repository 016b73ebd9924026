package cli

import (
	"fmt"
	"io"
	"path/filepath"

	"skillbus/internal/skill"
	"skillbus/internal/yamlfile"
)

// loadAgent reads a folder, and prints its errors. With warn, it prints the warnings too.
func loadAgent(dir string, out io.Writer, warn bool) (*skill.Agent, error) {
	folder, err := skill.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	agent, problems := skill.Load(folder)
	if !warn {
		problems = problems.Errors()
	}
	printProblems(out, dir, problems)
	if len(problems.Errors()) > 0 {
		return nil, fmt.Errorf("the agent in %s has errors", dir)
	}
	return agent, nil
}

// printProblems gives each file's path from the working folder, so that editors can open it.
func printProblems(out io.Writer, dir string, problems yamlfile.Problems) {
	for _, problem := range problems {
		problem.File = filepath.Join(dir, problem.File)
		fmt.Fprintln(out, problem)
	}
}
