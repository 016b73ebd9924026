package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"skillbus/internal/scaffold"
)

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init DIR", Short: "Start an agent, with one skill and its tests", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			written, err := scaffold.Agent(args[0])
			return printWritten(command, written, err, fmt.Sprintf(`Try "skillbus run %s greeting hello", and add a skill with "skillbus new NAME --agent %[1]s".`, args[0]))
		},
	}
}

func newSkillCommand() *cobra.Command {
	command := &cobra.Command{Use: "new SKILL", Short: "Add a skill and its tests to an agent", Args: cobra.ExactArgs(1)}
	dir := command.Flags().String("agent", ".", "the agent's `DIR`")
	command.RunE = func(command *cobra.Command, args []string) error {
		written, err := scaffold.Skill(*dir, args[0])
		return printWritten(command, written, err, `Write its description, triggers and cases, then check them with "skillbus lint AGENT_DIR" and "skillbus eval AGENT_DIR".`)
	}
	return command
}

func printWritten(command *cobra.Command, written []string, err error, next string) error {
	for _, name := range written {
		fmt.Fprintln(command.OutOrStdout(), "wrote", name)
	}
	if err == nil {
		fmt.Fprintln(notes(command), next)
	}
	return err
}
