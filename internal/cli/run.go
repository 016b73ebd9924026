package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"skillbus/internal/breaker"
	"skillbus/internal/config"
	"skillbus/internal/daemon"
	"skillbus/internal/local"
	"skillbus/internal/model"
	"skillbus/internal/skill"
	"skillbus/internal/terminal"
	"skillbus/internal/tool"
	"skillbus/internal/trial"
	"skillbus/pkg/events"
)

// runner tries one skill.
type runner struct {
	arguments, user, locale string
	yes, json               bool
}

func runCommand(c *config.Config) *cobra.Command {
	command := &cobra.Command{
		Use: "run AGENT_DIR SKILL [TEXT]", Short: "Run one skill on text or arguments; its tools are really called", Args: cobra.RangeArgs(2, 3),
		Example: `  skillbus run shop logistics "Where is order 1001?"
  skillbus run shop refund --args '{"order_id": "1001"}' --yes
  skillbus trace t-17 --json | skillbus run shop refund --args -`,
	}
	r, flags := &runner{}, command.Flags()
	flags.StringVar(&r.arguments, "args", "", "the arguments, or a recorded call or turn, as `JSON|FILE|-`")
	flags.StringVar(&r.user, "user", "", `who is talking (default: the recorded user, or "terminal")`)
	flags.StringVar(&r.locale, "locale", "", "the customer's language, such as zh (default: that of the text)")
	flags.BoolVar(&r.yes, "yes", false, "approve each call that needs the customer's confirmation")
	flags.BoolVar(&r.json, "json", false, "print each reply and its calls as a line of JSON")
	command.RunE = func(command *cobra.Command, args []string) error {
		agent, err := loadAgent(args[0], notes(command), false)
		if err != nil {
			return err
		}
		s, err := findSkill(agent, args[1])
		if err != nil {
			return err
		}
		in, err := r.read(command, s)
		if err != nil {
			return fmt.Errorf("--args: %w", err)
		}
		in.Text, in.Locale = cmp.Or(strings.Join(args[2:], ""), in.Text), cmp.Or(r.locale, in.Locale)
		board := &breaker.Local{}
		tools := tool.NewBox(c.Tools(board))
		defer tools.Close()
		return r.run(command, &local.Chat{Agent: agent, Models: model.New(c.Models(), board), Tools: tools, User: cmp.Or(r.user, in.User, "terminal")}, s, in)
	}
	return command
}

func (r *runner) read(command *cobra.Command, s *skill.Skill) (trial.Input, error) {
	source := command.InOrStdin()
	switch given := strings.TrimSpace(r.arguments); {
	case given == "":
		return trial.Input{}, nil
	case given[0] == '{' || given[0] == '[':
		return trial.Parse(s, []byte(given))
	case given != "-":
		file, err := os.Open(r.arguments)
		if err != nil {
			return trial.Input{}, fmt.Errorf("%w; give a JSON object, a file that holds one, or - for standard input", err)
		}
		defer file.Close()
		source = file
	}
	data, err := io.ReadAll(io.LimitReader(source, skill.MaxFileBytes+1))
	if err != nil {
		return trial.Input{}, err
	} else if len(data) == 0 || len(data) > skill.MaxFileBytes {
		return trial.Input{}, fmt.Errorf("the input is empty, or over the limit of %d MiB", skill.MaxFileBytes>>20)
	}
	text, err := skill.File{Data: data}.Text()
	if err != nil {
		return trial.Input{}, err
	}
	return trial.Parse(s, []byte(text))
}

func (r *runner) run(command *cobra.Command, chat *local.Chat, s *skill.Skill, in trial.Input) error {
	env, err := trial.Run(command.Context(), chat, s, in)
	for approved := 0; err == nil; approved++ {
		if err := r.print(command, env); err != nil {
			return err
		}
		switch asked := env.Reply.Confirmation; {
		case env.Reply.Error != nil:
			fmt.Fprintln(notes(command), terminal.Line(env.Reply.Error.Error()))
			return daemon.ErrReported
		case asked == nil:
			return nil
		case !r.yes:
			fmt.Fprintf(notes(command), "%s was not carried out: it needs confirmation; run again with --yes to give it\n", asked.Tool)
			return nil
		case approved == s.Limits.Calls:
			return fmt.Errorf("stopped after approving %d calls, the skill's limit for one turn", approved)
		default:
			env, err = chat.Turn(command.Context(), events.Turn{Metadata: env.Turn.Metadata, Confirm: &events.Confirm{ID: asked.ID, Approve: true}})
		}
	}
	return err
}

func (r *runner) print(command *cobra.Command, env *events.Envelope) error {
	if r.json {
		return printJSON(command.OutOrStdout(), struct {
			*events.Reply
			Handoff string        `json:"handoff,omitempty"`
			Calls   []events.Call `json:"calls"`
		}{env.Reply, env.Handoff, append([]events.Call{}, env.Calls...)})
	}
	for _, call := range env.Calls {
		fmt.Fprintf(notes(command), "  [%s]\n", terminal.Line(strings.TrimSpace(fmt.Sprintf("%s %s: %s %s", call.Tool, call.Arguments, call.Status, call.Error))))
	}
	if env.Handoff != "" {
		fmt.Fprintf(notes(command), "  [handoff: %s]\n", terminal.Line(env.Handoff))
	}
	_, err := fmt.Fprintln(command.OutOrStdout(), terminal.Text(env.Reply.Text))
	return err
}
