// Package cli is the skillbus command line, a file for each command.
package cli

import (
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"skillbus/internal/config"
)

// Root is the skillbus command.
func Root(c *config.Config) *cobra.Command {
	root := &cobra.Command{Use: "skillbus", Short: "A runtime for skill-based chat agents, on NATS JetStream and ClickHouse."}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Run", demoCommand(c), serveCommand(c), setupCommand(c), chatCommand(c), keysCommand(c))
	group("Write skills", authorCommands(c)...)
	group("Test", testCommands(c)...)
	group("Release", releaseCommands(c)...)
	group("Look inside", consoleCommand(c), sqlCommand(c), traceCommand(c))
	group("Look after the data", dataCommands(c)...)
	return root
}

// isTerminal reports whether a stream has a person at its other end.
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// notes is where a command says what is not its result.
func notes(command *cobra.Command) io.Writer { return command.ErrOrStderr() }
