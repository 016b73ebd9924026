// Package daemon is what every program has in common: settings, signals, exit codes, and the endpoints that operators
// watch.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	_ "time/tzdata" // containers often have no time zones

	"github.com/spf13/cobra"

	"skillbus/internal/config"
)

// Program makes a program's command. The settings are filled in before the command runs.
type Program func(*config.Config) *cobra.Command

// ErrReported ends a command with status 1 after it has printed its own findings.
var ErrReported = errors.New("the command found problems")

// Process is what a program is given.
type Process struct {
	Args, Environ  []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Main runs a program and exits. The first signal asks it to drain, and a second one kills it.
func Main(program Program) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	// The live heap is small and turns make much garbage, so the collector would run without pause. Untouched, this
	// takes no memory itself.
	headroom := make([]byte, 64<<20)
	status := Run(ctx, program, Process{os.Args[1:], os.Environ(), os.Stdin, os.Stdout, os.Stderr})
	runtime.KeepAlive(headroom)
	os.Exit(status)
}

// Run runs a program, and returns its exit status: 1 if it failed, and 2 if it was called wrongly.
func Run(ctx context.Context, program Program, p Process) int {
	settings, started := &config.Config{}, false
	root := program(settings)
	dataDir := root.PersistentFlags().String("data", config.DefaultDataDir, "the folder of the local server")
	root.PersistentPreRunE = func(*cobra.Command, []string) error {
		started = true
		read, err := config.FromEnviron(p.Environ)
		if err == nil {
			*settings = *read
			settings.DataDir = *dataDir
		}
		return err
	}
	root.SilenceErrors, root.SilenceUsage, root.Version = true, true, buildVersion()
	root.SetArgs(append([]string{}, p.Args...)) // cobra takes nil for os.Args
	root.SetIn(p.Stdin)
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	switch command, err := root.ExecuteContextC(ctx); {
	case err == nil:
		return 0
	case !started:
		fmt.Fprintf(p.Stderr, "%s: %v\nUsage: %s\nTry \"%s --help\".\n", root.Name(), err, command.UseLine(), command.CommandPath())
		return 2
	case !errors.Is(err, ErrReported):
		fmt.Fprintf(p.Stderr, "%s: %v\n", root.Name(), err)
	}
	return 1
}
