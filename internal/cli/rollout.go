package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"skillbus/internal/config"
	"skillbus/internal/release"
	"skillbus/internal/skill"
	"skillbus/internal/terminal"
)

type rolloutOptions struct {
	share, to   int
	steps       []int
	every       *time.Duration
	next, force bool
}

func rolloutCommand(c *config.Config) *cobra.Command {
	var o rolloutOptions
	command := &cobra.Command{
		Use: "rollout AGENT_DIR", Short: "Give a new version to a share of the users, under the guard's eye", Args: cobra.ExactArgs(1),
		Example: "  skillbus rollout shop --every 1h\n  skillbus rollout shop --next\n  skillbus rollout shop --to 100",
	}
	flags, connected := command.Flags(), releaseFlags(command, c)
	flags.Func("share", "start at this `PERCENT` of the users (default: the first step)", func(text string) (err error) {
		o.share, err = parsePercent(text)
		return err
	})
	flags.Func("steps", "a `LIST` of percentages, in place of those in agent.yaml", func(text string) error {
		for part := range strings.SplitSeq(text, ",") {
			share, err := parsePercent(part)
			if o.steps = append(o.steps, share); err != nil {
				return err
			}
		}
		return skill.CheckSteps(o.steps)
	})
	flags.Func("every", "let the guard take a step after each `TIME`, if it has seen enough; 0 is by hand", func(text string) error {
		every, err := time.ParseDuration(strings.ToLower(text))
		if o.every = &every; err != nil || every < 0 {
			return errors.New("give a length of time such as 30m or 24h")
		}
		return nil
	})
	flags.BoolVar(&o.force, "force", false, "start without running the evals")
	flags.BoolVar(&o.next, "next", false, "take the rollout under way to its next step")
	flags.Func("to", "take the rollout under way to this `PERCENT`; 100 finishes it", func(text string) (err error) {
		o.to, err = parsePercent(text)
		return err
	})
	for _, starting := range []string{"share", "steps", "every"} {
		command.MarkFlagsMutuallyExclusive("next", "to", starting)
	}
	command.RunE = func(_ *cobra.Command, args []string) error {
		return connected(func(r *releasing) error {
			if o.next || o.to != 0 {
				return r.step(args[0], o.to)
			}
			return o.start(r, args[0])
		})
	}
	return command
}

func parsePercent(text string) (int, error) {
	share, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(text), "%"))
	if err != nil || share < 1 || share > 100 {
		return 0, errors.New("give a whole percentage from 1 to 100")
	}
	return share, nil
}

func (o *rolloutOptions) start(r *releasing, dir string) error {
	ctx, out := r.command.Context(), r.command.OutOrStdout()
	agent, err := loadAgent(dir, notes(r.command), true)
	if err != nil {
		return err
	}
	state, err := r.State(ctx, agent.Name)
	if err != nil {
		return err
	}
	// The same command again, as from a pipeline that is run twice, leaves the rollout where it has got to.
	if running := state.Rollout; running != nil && running.Canary.Release == agent.Folder.Digest() {
		if o.steps != nil && !slices.Equal(o.steps, running.Rules.Steps) || o.every != nil && *o.every != running.Rules.Every {
			return errors.New("this version's rollout is under way, and keeps its rules; roll it back to start it with others")
		}
		return r.step(agent.Name, max(o.share, running.Share))
	}
	rules := agent.Rollout
	if rules.Every = *cmp.Or(o.every, &rules.Every); o.steps != nil {
		rules.Steps = o.steps
	}
	if err := r.admit(&state, agent, agent, dir, o.force); err != nil {
		return err
	}
	change, err := r.editor.Start(ctx, agent, rules, cmp.Or(o.share, rules.Steps[0]))
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%s: %s\n", agent.Name, change)
	if printAffected(ctx, out, r.Store, agent, change.From); change.Share < 100 {
		fmt.Fprintln(out, plan(agent.Name, &release.Rollout{Share: change.Share, Since: change.Time, Rules: rules}))
	}
	return nil
}

// step sets the share of a rollout under way. With 0, it takes the next step.
func (r *releasing) step(nameOrDir string, share int) error {
	ctx, out := r.command.Context(), r.command.OutOrStdout()
	name, state, err := findState(ctx, r.Store, nameOrDir)
	if err != nil {
		return err
	}
	before, err := r.Status(ctx, name)
	if err != nil {
		return err
	}
	change, err := r.editor.Step(ctx, name, share)
	if err != nil {
		return err
	} else if change == nil {
		fmt.Fprintf(out, "%s is unchanged, with the canary at %d%%\n", name, share)
		return nil
	}
	if fmt.Fprintf(out, "%s: %s\n", name, change); before.Guard != nil && before.Guard.Waiting != "" && state.Rollout != nil && change.Share > state.Rollout.Share {
		fmt.Fprintln(notes(r.command), terminal.Line("note: the guard would have waited: "+before.Guard.Waiting))
	}
	return nil
}

// plan says how a rollout goes on.
func plan(agent string, r *release.Rollout) string {
	next, scheduled := r.Next()
	if scheduled {
		return fmt.Sprintf("the guard takes it to %d%% after %s, once it has seen enough", next, showTime(r.Since.Add(r.Rules.Every)))
	}
	return fmt.Sprintf("\"skillbus rollout %s --next\" takes it to %d%%", agent, next)
}

func rollbackCommand(c *config.Config) *cobra.Command {
	var undo release.Undo
	command := &cobra.Command{Use: "rollback AGENT", Short: "Take back the canary, or else the stable release, at once", Args: cobra.ExactArgs(1)}
	flags, connected := command.Flags(), releaseFlags(command, c)
	flags.BoolVar(&undo.Knowledge, "knowledge", false, "take back the last change to the knowledge, and nothing else")
	flags.StringVar(&undo.To, "to", "", "go back to this earlier `RELEASE`")
	flags.StringVar(&undo.From, "from", "", "do nothing unless it is this `RELEASE` that goes")
	command.RunE = func(_ *cobra.Command, args []string) error {
		return connected(func(r *releasing) error {
			name, _, err := findState(command.Context(), r.Store, args[0])
			if err != nil {
				return err
			}
			change, err := r.editor.Rollback(command.Context(), name, undo)
			if err == nil {
				fmt.Fprintf(command.OutOrStdout(), "%s: %s\n", name, change)
			}
			return err
		})
	}
	return command
}
