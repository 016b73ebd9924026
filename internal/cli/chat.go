package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"skillbus/internal/bus"
	"skillbus/internal/config"
	"skillbus/internal/release"
	"skillbus/internal/terminal"
	"skillbus/pkg/client"
	"skillbus/pkg/events"
)

// A reply that takes longer gets a hint, since workers that are not running look just like a slow model.
const slowReply = 20 * time.Second

// talker is a conversation in the terminal.
type talker struct {
	user, session string
	json          bool
}

func newTalker(command *cobra.Command) *talker {
	t := &talker{}
	command.Flags().StringVar(&t.user, "user", "terminal", "who is talking")
	command.Flags().StringVar(&t.session, "session", "", "the session to carry on (default: a new one)")
	command.Flags().BoolVar(&t.json, "json", false, "print each reply as a line of JSON")
	return t
}

func chatCommand(c *config.Config) *cobra.Command {
	command := &cobra.Command{Use: "chat AGENT", Short: "Talk to a published agent, a line for each turn", Args: cobra.ExactArgs(1)}
	t := newTalker(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		return withRunningBroker(command, c, func(b *bus.Bus) (err error) {
			agent := args[0]
			if events.CheckAgent(agent) != nil { // it may be a path, as a shell completes it
				if agent, _, err = findState(command.Context(), release.NewStore(b), agent); err != nil {
					return err
				}
			}
			return t.talk(command, b, agent)
		})
	}
	return command
}

// talk sends each line of input as a turn, until the input ends or the command is interrupted.
func (t *talker) talk(command *cobra.Command, b *bus.Bus, agent string) error {
	ctx, stop := context.WithCancel(command.Context())
	defer stop()
	chat, err := client.New(b.Conn)
	if err != nil {
		return err
	}
	if t.session == "" {
		t.session = "chat-" + time.Now().UTC().Format("20060102-150405.000")
	}
	lines := readLines(ctx, command.InOrStdin())
	for {
		if isTerminal(command.InOrStdin()) {
			fmt.Fprint(notes(command), "> ")
		}
		select {
		case <-ctx.Done():
			return nil
		case line, more := <-lines:
			if !more {
				return nil
			}
			if err := t.ask(command, chat, agent, strings.TrimSpace(line)); err != nil && ctx.Err() == nil {
				return err
			}
		}
	}
}

func (t *talker) ask(command *cobra.Command, chat *client.Client, agent, text string) error {
	if text == "" {
		return nil
	}
	out, shown := command.OutOrStdout(), ""
	hint := time.AfterFunc(slowReply, func() { fmt.Fprintln(notes(command), "(still waiting; the model is slow, or a worker is not running)") })
	defer hint.Stop()
	var onDelta func(events.Delta)
	if isTerminal(out) && !t.json {
		onDelta = func(delta events.Delta) {
			if hint.Stop(); delta.Reset && shown != "" {
				shown = ""
				fmt.Fprintln(out, " …")
			}
			shown += delta.Text
			fmt.Fprint(out, terminal.Text(delta.Text))
		}
	}
	reply, err := chat.Stream(command.Context(), agent, t.user, events.Turn{Session: t.session, Text: text}, onDelta)
	if err != nil {
		return err
	}
	if t.json {
		return printJSON(out, reply)
	}
	rest, whole := strings.CutPrefix(reply.Text, shown)
	if !whole {
		rest = "\n" + rest
	}
	fmt.Fprintln(out, terminal.Text(rest))
	switch {
	case reply.Error != nil && reply.Error.Code == events.CodeUnknownAgent:
		return reply.Error
	case reply.Error != nil:
		fmt.Fprintf(notes(command), "  [%s; turn %s]\n", terminal.Text(reply.Error.Error()), reply.ID)
	case isTerminal(out):
		fmt.Fprintf(notes(command), "  [%s, %d tokens; turn %s]\n", strings.TrimSpace(reply.Skill+" "+string(reply.Status)), reply.Usage.PromptTokens+reply.Usage.CompletionTokens, reply.ID)
	}
	return nil
}
