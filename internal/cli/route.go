package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"skillbus/internal/breaker"
	"skillbus/internal/config"
	"skillbus/internal/daemon"
	"skillbus/internal/model"
	"skillbus/internal/route"
	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

const routeCandidates = 5

// routed answers one line. A bad line is answered too, so that answers and questions stay in step.
type routed struct {
	Skill      *string  `json:"skill"`
	Confident  bool     `json:"confident"`
	Candidates []string `json:"candidates"`
	Error      string   `json:"error,omitempty"`
}

func routeCommand(c *config.Config) *cobra.Command {
	return &cobra.Command{
		Use: "route AGENT_DIR", Short: "Show which skill each line of JSON would go to, as a first turn", Args: cobra.ExactArgs(1),
		Example: `  echo '{"text": "Where is my parcel?"}' | skillbus route shop`,
		RunE: func(command *cobra.Command, args []string) error {
			agent, err := loadAgent(args[0], notes(command), false)
			if err != nil {
				return err
			}
			return routeLines(command, model.New(c.Models(), &breaker.Local{}), agent)
		},
	}
}

func routeLines(command *cobra.Command, models *model.Client, agent *skill.Agent) (outcome error) {
	ctx, stop := context.WithCancel(command.Context())
	defer stop()
	lines := readLines(ctx, command.InOrStdin())
	for number := 1; ; number++ {
		var line string
		var more bool
		select {
		case <-ctx.Done():
			return ctx.Err()
		case line, more = <-lines:
		}
		if !more {
			return outcome
		}
		// Files that were joined have a byte-order mark in the middle.
		if line = strings.TrimSpace(strings.TrimPrefix(line, "\uFEFF")); line == "" {
			continue
		}
		answer := routed{Candidates: []string{}}
		if text, err := textOf(line); err == nil {
			answer = routeText(ctx, models, agent, text)
		} else {
			answer.Error, outcome = fmt.Sprintf("line %d: %v", number, err), daemon.ErrReported
			fmt.Fprintln(notes(command), answer.Error)
		}
		if err := printJSON(command.OutOrStdout(), answer); err != nil {
			return err
		}
	}
}

// textOf reads a line's text. Other keys are left alone, so that a file of labelled examples can be piped in.
func textOf(line string) (string, error) {
	var turn struct{ Text string }
	switch {
	case len(line) > events.MaxTurnBytes:
		return "", fmt.Errorf("it has %d bytes, and the limit for a turn is %d", len(line), events.MaxTurnBytes)
	case !utf8.ValidString(line) || strings.ContainsRune(line, 0):
		return "", errors.New("it is not UTF-8; save the file as UTF-8")
	case strings.Contains(line, "}\r{"):
		return "", errors.New("it holds several lines that end in a bare CR; save the file with LF or CRLF")
	}
	err := json.Unmarshal([]byte(line), &turn)
	if syntax := (*json.SyntaxError)(nil); errors.As(err, &syntax) {
		return "", fmt.Errorf(`it is not valid JSON (%w); write one object a line, such as {"text": "hello"}`, err)
	} else if err != nil || strings.TrimSpace(turn.Text) == "" {
		return "", errors.New(`it needs a "text" that is a string and not empty, such as {"text": "hello"}`)
	}
	return turn.Text, nil
}

func routeText(ctx context.Context, models *model.Client, agent *skill.Agent, text string) routed {
	if len(agent.Routed) == 1 {
		return routed{Skill: &agent.Routed[0].Name, Confident: true, Candidates: []string{agent.Routed[0].Name}}
	}
	ranking := route.Rank(ctx, models, agent, text, routeCandidates)
	answer := routed{Skill: &ranking.Candidates[0].Name, Confident: ranking.Sure}
	for _, candidate := range ranking.Candidates {
		answer.Candidates = append(answer.Candidates, candidate.Name)
	}
	return answer
}
