// Command context plays recorded conversations through the real stages, and measures the tokens of all model calls and
// what the model can see. It says nothing of the quality of answers.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"skillbus/internal/skill"
)

func main() {
	if err := run(context.Background(), os.Args[1:], os.Stdout); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "context:", err)
		os.Exit(1)
	}
}

// A trial is one set played on one agent.
type trial struct {
	set   *set
	label string
	agent func() (*skill.Agent, error)
	// everything is what the baseline's prompt holds.
	everything []service
	tally
}

func (t *trial) name() string { return t.set.name + ", " + t.label }

func run(ctx context.Context, args []string, out io.Writer) error {
	flags := flag.NewFlagSet("context", flag.ContinueOnError)
	dir := flags.String("data", "", "`folder` that holds conversations/, routing/ and retail/")
	example := flags.String("retail", "examples/retail", "the `folder` of the retail agent")
	stride := flags.Int("every", 1, "play only every `n`th conversation")
	only := flags.String("only", "", "play only the rows whose name has this `text`")
	explain := flags.Bool("misses", false, "list each value and tool that was not there")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *dir == "" || *stride < 1 {
		return errors.New("try -data DIR; -every must be 1 or more")
	}
	trials, err := plan(*dir, *example, *stride)
	if err != nil {
		return err
	}
	trials = slices.DeleteFunc(trials, func(t *trial) bool { return !strings.Contains(t.name(), *only) })
	for _, t := range trials {
		if err := t.play(ctx, func(format string, args ...any) {
			if *explain {
				fmt.Fprintf(out, t.name()+": "+format+"\n", args...)
			}
		}); err != nil {
			return fmt.Errorf("%s: %w", t.name(), err)
		}
	}
	report(out, trials)
	if *only != "" {
		return nil
	}
	const turns = 200
	long, err := playLong(ctx, turns)
	if err == nil {
		fmt.Fprintf(out, "\n%d turns with new identifiers: history at most %d tokens, and the session at most %d bytes; the order of turn 2 shown: %t; identifiers loadable: %d of %d\n",
			turns, long.history, long.stored, long.orderShown, long.got, long.identifiers)
	}
	return err
}

func plan(dir, example string, stride int) ([]*trial, error) {
	var sets [3]*set
	for i, name := range []string{retailSet, "sgd", "crosswoz"} {
		var err error
		if sets[i], err = loadSet(dir, name, stride); err != nil {
			return nil, err
		}
	}
	retail, sgd, crosswoz := sets[0], sets[1], sets[2]
	both := slices.Concat(retail.services, sgd.services)
	split := func(recorded []toolSpec, state fields) func() (*skill.Agent, error) {
		return func() (*skill.Agent, error) { return splitAgent(example, recorded, sgd.services, state) }
	}
	plain := func(services []service) func() (*skill.Agent, error) {
		return func() (*skill.Agent, error) { return newAgent(nil, services, noFields) }
	}
	return []*trial{
		{set: retail, label: "the example", agent: split(nil, noFields), everything: both},
		{set: sgd, label: "the example", agent: split(nil, noFields), everything: both},
		{set: retail, label: "the example with the recorded tool definitions", agent: split(retail.services[0].Tools, noFields), everything: both},
		{set: sgd, label: "with fields from arguments", agent: split(nil, argumentFields), everything: both},
		{set: sgd, label: "with fields from a model", agent: split(nil, extractedFields), everything: both},
		{set: retail, label: "retail as one skill", agent: plain(both), everything: both},
		{set: sgd, label: "retail as one skill", agent: plain(both), everything: both},
		{set: crosswoz, label: "its own skills", agent: plain(crosswoz.services), everything: crosswoz.services},
	}, nil
}

func (t *trial) play(ctx context.Context, misses func(string, ...any)) error {
	agent, err := t.agent()
	if err != nil {
		return err
	}
	p, stop := newPlayer(agent, misses)
	defer stop()
	everything := newBaseline(t.everything)
	for i := range t.set.dialogues {
		if err := p.play(ctx, &t.set.dialogues[i], everything); err != nil {
			return err
		}
	}
	t.tally = p.tally
	return nil
}
