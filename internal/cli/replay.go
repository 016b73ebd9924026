package cli

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"skillbus/internal/bus"
	"skillbus/internal/config"
	"skillbus/internal/daemon"
	"skillbus/internal/eval/evalcase"
	"skillbus/internal/mask"
	"skillbus/internal/replay"
	"skillbus/internal/terminal"
	"skillbus/pkg/events"
)

type replayOptions struct {
	filter                  replay.Filter
	against                 string
	live, json, brief, save bool
}

func replayCommand(c *config.Config) *cobra.Command {
	var o replayOptions
	command := &cobra.Command{
		Use: "replay AGENT_DIR", Short: "Rerun recorded turns against a folder, and list what differs; no tool is called", Args: cobra.ExactArgs(1),
		Example: "  skillbus replay shop --since 7d --skill refund\n  skillbus replay shop --sample 20 --save",
		RunE:    func(command *cobra.Command, args []string) error { return o.run(command, c, args[0]) },
	}
	flags := command.Flags()
	filterFlags(flags, &o.filter)
	flags.StringVar(&o.against, "against", "live", "what an older release's turns are held to: the live release, or the recording")
	flags.BoolVar(&o.live, "live", false, "ask the real model, in place of its recorded answers")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	flags.BoolVar(&o.brief, "brief", false, "print the groups of differences, and not each turn")
	flags.BoolVar(&o.save, "save", false, "save the chosen turns, masked, as cases in the skills' evals/")
	for _, other := range []string{"live", "json", "brief", "against"} {
		command.MarkFlagsMutuallyExclusive("save", other)
	}
	return command
}

func (o *replayOptions) run(command *cobra.Command, c *config.Config, dir string) error {
	agent, err := loadAgent(dir, notes(command), false)
	if err != nil {
		return err
	}
	o.filter.Agent, o.against = cmp.Or(o.filter.Agent, agent.Name), strings.ToLower(o.against)
	if err := events.CheckAgent(o.filter.Agent); err != nil {
		return err
	} else if o.against != "live" && o.against != "recording" {
		return fmt.Errorf("--against %q is neither live nor recording", o.against)
	}
	progress := &progress{out: notes(command), told: time.Now()}
	options := replay.Options{Agent: agent, AgainstRecording: o.against == "recording", Show: mask.Text, Progress: progress.show}
	if c.UnmaskedTraces {
		options.Show = func(text string) string { return text }
	}
	if o.live {
		if options.Live = newRunner(c).Models; !options.Live.Available() {
			return errNoModel
		}
	}
	return withBroker(command, c, func(b *bus.Bus) error {
		options.Bus = b
		defer progress.clear()
		if o.save {
			return o.saveCases(command, replay.New(options), dir)
		}
		return o.compare(command, replay.New(options), progress)
	})
}

func (o *replayOptions) compare(command *cobra.Command, replayer *replay.Replayer, progress *progress) error {
	out, start := command.OutOrStdout(), time.Now()
	// The JSON is one document, written as the turns are found.
	const opening = `{"turns":[`
	separator := opening
	summary, err := replayer.Run(command.Context(), o.filter, func(finding *replay.Finding) error {
		if o.brief {
			return nil
		}
		if progress.clear(); !o.json {
			return finding.Write(out)
		}
		fmt.Fprint(out, separator)
		separator = ","
		return printJSON(out, finding)
	})
	switch progress.clear(); {
	case err != nil:
		return err
	case summary.Compared == 0 && len(summary.Skipped) == 0:
		return o.noTurns()
	case o.json:
		fmt.Fprint(out, strings.TrimSuffix(separator, ",")+`],"summary":`)
		err = printJSON(out, summary)
		fmt.Fprintln(out, "}")
	default:
		err = summary.Write(out)
		fmt.Fprintf(notes(command), "took %s\n", time.Since(start).Round(time.Millisecond))
	}
	if err == nil && summary.Different > 0 {
		return daemon.ErrReported
	}
	return err
}

// noTurns is an error, so that a mistyped filter cannot pass for "nothing has changed".
func (o *replayOptions) noTurns() error {
	return fmt.Errorf("the stream has no such turns of the agent %q; check the filters, or name the recorded agent with --agent", o.filter.Agent)
}

func (o *replayOptions) saveCases(command *cobra.Command, replayer *replay.Replayer, dir string) error {
	left := 0
	files, err := replayer.Cases(command.Context(), o.filter, func(id, reason string) {
		left++
		fmt.Fprintln(notes(command), terminal.Line(fmt.Sprintf("left out %s: %s", id, reason)))
	})
	switch {
	case err != nil:
		return err
	case len(files) == 0 && left == 0:
		return o.noTurns()
	case len(files) == 0:
		return errors.New("no case was saved")
	}
	for _, s := range replayer.Agent.Skills {
		if files[s] == nil {
			continue
		}
		data, err := files[s].Marshal()
		// A name from the content replaces no file that someone has edited.
		path := filepath.Join(dir, s.Dir, "evals", fmt.Sprintf("sampled-%.4x.yaml", sha256.Sum256(data)))
		if err == nil {
			err = saveFile(path, data)
		}
		if err != nil {
			return err
		}
		fmt.Fprintf(command.OutOrStdout(), "%s: %d saved\n", path, len(files[s].Positive)+len(files[s].Negative))
		for _, c := range files[s].Positive {
			if c.Kind == evalcase.Golden {
				fmt.Fprintln(notes(command), terminal.Line(fmt.Sprintf("%q met a fault in the skill, so its case passes only once that is mended", c.Name)))
			}
		}
	}
	fmt.Fprintln(notes(command), "a sampled case expects what happened; where that was wrong, edit its skill, calls, status and reply")
	fmt.Fprintln(notes(command), "names and addresses are not masked, so read the cases before you commit them")
	return nil
}
