package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"skillbus/internal/config"
	"skillbus/internal/daemon"
	"skillbus/internal/release"
	"skillbus/internal/skill"
)

func releaseCommands(c *config.Config) []*cobra.Command { return []*cobra.Command{publishCommand(c)} }

func publishCommand(c *config.Config) *cobra.Command {
	var force bool
	command := &cobra.Command{
		Use: "publish AGENT_DIR", Short: "Check an agent, and make it the one that new turns get", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			agent, err := loadAgent(args[0], notes(command), true)
			if err != nil {
				return err
			}
			b, err := daemon.Connect(command.Context(), c, "skillbus publish")
			if err != nil {
				return err
			}
			defer b.Close()
			releases := release.NewStore(b)
			if !force {
				if err := gate(command, c, releases, agent, args[0]); err != nil {
					return err
				}
			}
			return publish(command.Context(), releases, agent, command.OutOrStdout())
		},
	}
	command.Flags().BoolVar(&force, "force", false, "publish without running the evals")
	return command
}

// publish makes an agent live, and says which skills that affects.
func publish(ctx context.Context, releases *release.Store, agent *skill.Agent, out io.Writer) error {
	id, replaced, err := releases.Publish(ctx, agent)
	if err != nil {
		return err
	}
	if id == replaced {
		fmt.Fprintf(out, "%s is unchanged, at release %s\n", agent.Name, id)
		return nil
	}
	fmt.Fprintf(out, "published %s as release %s\n", agent.Name, id)
	if replaced == "" {
		return nil
	}
	// The release is live, whether or not the one before it still loads.
	if before, err := releases.Load(ctx, replaced); err == nil {
		changed := skill.Changed(before, agent)
		fmt.Fprintf(out, "changed: %s\naffected: %s\n", strings.Join(changed, ", "), strings.Join(agent.Dependents(changed...), ", "))
	}
	return nil
}
