package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"skillbus/internal/lint"
	"skillbus/internal/skill"
	"skillbus/internal/terminal"
	"skillbus/internal/yamlfile"
)

// mostWarnings is how many warnings a command other than lint prints.
const mostWarnings = 10

// loadAgent reads a folder, and prints its errors. With warn, it lints an agent that has none.
func loadAgent(dir string, out io.Writer, warn bool) (*skill.Agent, error) {
	folder, err := skill.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	agent, warnings, err := loadFolder(dir, folder, out)
	if err == nil && warn {
		printWarnings(out, dir, append(warnings, lint.Advise(agent)...))
	}
	return agent, err
}

// loadFolder prints a folder's errors, or else returns its agent and the loader's warnings.
func loadFolder(dir string, folder *skill.Folder, out io.Writer) (*skill.Agent, yamlfile.Problems, error) {
	agent, problems := skill.Load(folder)
	if failures := problems.Errors(); len(failures) > 0 {
		printProblems(out, dir, lint.Sorted(failures))
		return nil, nil, fmt.Errorf("the agent in %s has errors", dir)
	}
	return agent, problems, nil
}

// saveFile puts a file into an agent's folder in one step, so that --watch never reads half of it.
func saveFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(path, data, 0o644)
}

func printWarnings(out io.Writer, dir string, warnings yamlfile.Problems) {
	warnings = lint.Sorted(slices.Clone(warnings))
	printProblems(out, dir, warnings[:min(len(warnings), mostWarnings)])
	if more := len(warnings) - mostWarnings; more > 0 {
		fmt.Fprintf(out, "and %s more; \"skillbus lint %s\" lists them all\n", counted(more, "warning"), dir)
	}
}

// printProblems gives each file's path from the working folder, so that editors can open it.
func printProblems(out io.Writer, dir string, problems yamlfile.Problems) {
	for _, problem := range problems {
		problem.File = filepath.Join(dir, problem.File)
		fmt.Fprintln(out, terminal.Line(problem.String()))
	}
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
