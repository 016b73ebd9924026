package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"skillbus/internal/daemon"
	"skillbus/internal/lint"
	"skillbus/internal/skill"
	"skillbus/internal/terminal"
	"skillbus/internal/yamlfile"
)

type lintReport struct {
	Skills   []string          `json:"skills"`
	Problems yamlfile.Problems `json:"problems"`
}

func lintCommand() *cobra.Command {
	command := &cobra.Command{Use: "lint AGENT_DIR", Short: "Check an agent's files, and exit with 1 if one has an error", Args: cobra.ExactArgs(1)}
	asJSON := command.Flags().Bool("json", false, "print the skills that load and the problems as JSON")
	command.RunE = func(command *cobra.Command, args []string) error {
		out, report := command.OutOrStdout(), lintFolder(args[0])
		failures := len(report.Problems.Errors())
		if !*asJSON {
			printProblems(out, args[0], report.Problems)
			fmt.Fprintf(out, "%s, %s, %s\n", counted(len(report.Skills), "skill"), counted(failures, "error"), counted(len(report.Problems)-failures, "warning"))
		} else if err := printJSON(out, report); err != nil {
			return err
		}
		if failures > 0 {
			return daemon.ErrReported
		}
		return nil
	}
	return command
}

func lintFolder(dir string) lintReport {
	report := lintReport{[]string{}, yamlfile.Problems{}}
	folder, err := skill.ReadDir(dir)
	if err != nil {
		report.Problems.Errorf(yamlfile.Place{File: "."}, "%v", err)
		return report
	}
	agent, problems := lint.Check(folder)
	return lintReport{skillNames(agent), append(report.Problems, problems...)}
}

func affectedCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "affected AGENT_DIR [SKILL...]", Short: "List the skills that a change affects", Args: cobra.MinimumNArgs(1),
		Example: "  skillbus affected shop refund\n  skillbus affected shop --since ../main/shop",
	}
	since := command.Flags().String("since", "", "an earlier copy of the agent's `DIR`, to find the changes from")
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) == 1 && *since == "" {
			return errors.New("name the skills that change, or give an earlier copy of the agent with --since")
		}
		agent, err := loadAgent(args[0], notes(command), false)
		if err != nil {
			return err
		}
		var changed []string
		for _, name := range args[1:] {
			s, err := findSkill(agent, name)
			if err != nil {
				return err
			}
			for _, other := range agent.Skills {
				if other.Dir == s.Dir { // its variants have the same files
					changed = append(changed, other.Name)
				}
			}
		}
		if *since != "" {
			before, err := loadAgent(*since, notes(command), false)
			if err != nil {
				return err
			}
			changed = append(changed, skill.Changed(before, agent)...)
		}
		for _, name := range agent.Dependents(changed...) {
			fmt.Fprintln(command.OutOrStdout(), terminal.Line(name))
		}
		return nil
	}
	return command
}
