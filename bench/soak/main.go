// Soak runs turns through the shipped cluster while it breaks things, and then checks every promise against the
// streams, the tools' own ledger and ClickHouse. docs/guarantees.md describes it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"skillbus/internal/cli"
	"skillbus/internal/config"
	"skillbus/internal/daemon"
	"skillbus/internal/engine"
)

// programVariable makes this binary one of the programs in cmd/, so that a run needs no other build.
const programVariable = "SKILLBUS_SOAK_PROGRAM"

func runIfChild() {
	engine.RunIfChild()
	switch name := os.Getenv(programVariable); name {
	case "":
	case "serve":
		daemon.Main(cli.Root)
	default:
		daemon.Main(daemon.Worker(name, "is in a soak"))
	}
}

// plan is what a run is asked to do. It goes on until it has had both its turns and its faults.
type plan struct {
	seed                 uint64
	turns, faults, users int
	rate                 float64
	// ackWait is the workers' ack deadline, and the unit of every fault's length.
	ackWait time.Duration
	// limit, if set, ends the load early. What has run by then is checked.
	limit time.Duration
	// only keeps the faults whose names start with one of these, and together caps how many strike at once.
	only     []string
	together int
	sabotage string
	dir      string
}

func main() {
	runIfChild()
	daemon.Main(func(*config.Config) *cobra.Command {
		var p plan
		command := &cobra.Command{Use: "soak", Short: "Run turns on the cluster under faults, and check the promises.", Args: cobra.NoArgs}
		flags := command.Flags()
		flags.Uint64Var(&p.seed, "seed", 1, "chooses the turns, and the faults and their order")
		flags.IntVar(&p.turns, "turns", 100_000, "run at least this many turns")
		flags.IntVar(&p.faults, "faults", 200, "cause at least this many faults")
		flags.IntVar(&p.users, "users", 200, "how many users talk at once")
		flags.Float64Var(&p.rate, "rate", 120, "send at most this many turns a second")
		flags.DurationVar(&p.ackWait, "ack-wait", 10*time.Second, "the workers' ack deadline; the faults' lengths scale with it")
		flags.DurationVar(&p.limit, "for", 0, "begin no round after this long, and check what has run")
		flags.StringSliceVar(&p.only, "only", nil, "only the faults whose names start with one of this `LIST`")
		flags.IntVar(&p.together, "together", 12, "the most faults that strike at once")
		flags.StringVar(&p.sabotage, "sabotage", "", "break the protocol on the wire, so that the check must fail: "+strings.Join(sabotageNames(), ", "))
		command.RunE = func(command *cobra.Command, _ []string) (err error) {
			if p.dir, err = os.MkdirTemp("", "soak"); err != nil {
				return err
			}
			violations, err := soak(command.Context(), p, command.OutOrStdout())
			if err == nil && len(violations) == 0 {
				return os.RemoveAll(p.dir)
			}
			fmt.Fprintln(command.ErrOrStderr(), "the logs and the data are in", p.dir)
			if err == nil {
				err = daemon.ErrReported
			}
			return err
		}
		return command
	})
}

// soak makes one run, prints its report, and returns the promises that were broken.
func soak(ctx context.Context, p plan, out io.Writer) ([]violation, error) {
	deck, err := deckOf(p.only)
	if err != nil {
		return nil, err
	}
	if p.users < 1 || p.rate <= 0 || p.together < 1 {
		return nil, errors.New("--users, --rate and --together must be more than 0")
	}
	r := &rig{plan: p, out: out}
	defer r.stop()
	if err := r.start(ctx); err != nil {
		return nil, err
	}
	rounds, err := r.run(ctx, deck)
	if err != nil {
		return nil, err
	}
	found, err := r.gather(ctx, rounds)
	if err != nil {
		return nil, err
	}
	violations := check(found)
	r.stop()
	r.report(found, violations)
	return violations, nil
}
