package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"strings"

	"github.com/spf13/cobra"

	"skillbus/internal/bus"
	"skillbus/internal/config"
	"skillbus/internal/release"
	"skillbus/internal/skill"
)

func releaseCommands(c *config.Config) []*cobra.Command {
	return []*cobra.Command{publishCommand(c), rolloutCommand(c), rollbackCommand(c), statusCommand(c), reviewCommand(c)}
}

// releasing is a command at work on the releases.
type releasing struct {
	*release.Store
	command *cobra.Command
	config  *config.Config
	editor  release.Editor
}

// releaseFlags adds the flags that sign a change. The function that it returns connects, and runs a command's body.
func releaseFlags(command *cobra.Command, c *config.Config) func(func(*releasing) error) error {
	by := command.Flags().String("by", "", "`WHO` the history names (default SKILLBUS_ACTOR, or else user@host)")
	reason := command.Flags().StringP("reason", "m", "", "why, for the history")
	return func(use func(*releasing) error) error {
		return withRunningBroker(command, c, func(b *bus.Bus) error {
			store := release.NewStore(b)
			return use(&releasing{store, command, c, store.By(cmp.Or(*by, actor(c)), *reason)})
		})
	}
}

// actor names whoever runs the command.
func actor(c *config.Config) string {
	name := c.Environment["USER"]
	if current, err := user.Current(); err == nil {
		name = cmp.Or(name, current.Username)
	}
	host, _ := os.Hostname() // the name alone will do
	return cmp.Or(c.Environment["SKILLBUS_ACTOR"], name+"@"+host)
}

// findState returns the record of a published agent, given its name or its folder.
func findState(ctx context.Context, releases *release.Store, nameOrDir string) (name string, _ release.State, _ error) {
	state, err := releases.State(ctx, nameOrDir)
	if !errors.Is(err, release.ErrUnknownAgent) {
		return nameOrDir, state, err
	}
	folder, unread := skill.ReadDir(nameOrDir)
	if unread != nil {
		return "", state, err
	}
	agent, _ := skill.Load(folder) // a folder with errors still has its name
	state, err = releases.State(ctx, agent.Name)
	return agent.Name, state, err
}

// admit puts a candidate through the evals, and says if it brings back what was rolled back.
func (r *releasing) admit(state *release.State, candidate, agent *skill.Agent, dir string, force bool) error {
	if revived := state.Revives(candidate.Folder); revived != "" {
		fmt.Fprintf(notes(r.command), "note: this has the change that was rolled back with release %s\n", revived)
	}
	if force {
		return nil
	}
	return gate(r.command, r.config, r.Store, candidate, agent, dir)
}

func publishCommand(c *config.Config) *cobra.Command {
	command := &cobra.Command{Use: "publish AGENT_DIR", Short: "Check an agent, and make it the one that new turns get", Args: cobra.ExactArgs(1)}
	flags, connected := command.Flags(), releaseFlags(command, c)
	force := flags.Bool("force", false, "publish without running the evals")
	knowledge := flags.Bool("knowledge", false, "publish only the skills' knowledge/ folders")
	endRollout := flags.Bool("end-rollout", false, "publish even though that ends a rollout")
	command.MarkFlagsMutuallyExclusive("knowledge", "end-rollout")
	command.RunE = func(_ *cobra.Command, args []string) error {
		ctx := command.Context()
		agent, err := loadAgent(args[0], notes(command), true)
		if err != nil {
			return err
		}
		return connected(func(r *releasing) error {
			candidate := agent
			state, err := r.State(ctx, agent.Name)
			if errors.Is(err, release.ErrUnknownAgent) && !*knowledge {
				err = nil
			} else if err == nil && *knowledge {
				candidate, err = r.WithKnowledge(ctx, &state, agent.Folder)
			}
			if err == nil {
				err = r.admit(&state, candidate, agent, args[0], *force)
			}
			var change *release.Change
			if err == nil && *knowledge {
				change, err = r.editor.PublishKnowledge(ctx, agent)
			} else if err == nil {
				change, err = r.editor.Publish(ctx, agent, *endRollout)
			}
			if err == nil {
				printPublished(ctx, command.OutOrStdout(), r.Store, candidate, change)
			}
			return err
		})
	}
	return command
}

// offer publishes a server's own folder, unless that would undo what someone, or the guard, has done since.
func offer(ctx context.Context, releases *release.Store, agent *skill.Agent, by string, out io.Writer) error {
	change, err := releases.By(by, "").Offer(ctx, agent)
	if refusal, refused := errors.AsType[release.Refusal](err); refused {
		fmt.Fprintf(out, "the folder of %s was not published: %s\n", agent.Name, refusal)
		return nil
	} else if err == nil {
		printPublished(ctx, out, releases, agent, change)
	}
	return err
}

func printPublished(ctx context.Context, out io.Writer, releases *release.Store, agent *skill.Agent, change *release.Change) {
	switch {
	case change == nil:
		fmt.Fprintf(out, "%s is unchanged, at release %s\n", agent.Name, agent.Folder.Digest())
	case change.Action == release.RolloutEnded:
		fmt.Fprintf(out, "%s: %s\n", agent.Name, change)
	default:
		fmt.Fprintf(out, "published %s as release %s\n", agent.Name, change.To)
		printAffected(ctx, out, releases, agent, change.From)
	}
}

func printAffected(ctx context.Context, out io.Writer, releases *release.Store, agent *skill.Agent, replaced string) {
	if replaced == "" {
		return
	}
	// The release is live, whether or not the one before it still loads.
	if before, err := releases.Load(ctx, replaced); err == nil {
		changed := skill.Changed(before, agent)
		fmt.Fprintf(out, "changed: %s\naffected: %s\n", strings.Join(changed, ", "), strings.Join(agent.Dependents(changed...), ", "))
	}
}
