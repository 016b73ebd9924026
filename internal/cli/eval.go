package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"skillbus/internal/breaker"
	"skillbus/internal/config"
	"skillbus/internal/daemon"
	"skillbus/internal/eval"
	"skillbus/internal/model"
	"skillbus/internal/skill"
	"skillbus/internal/tool"
)

// testCommands find regressions.
func testCommands(c *config.Config) []*cobra.Command {
	return []*cobra.Command{evalCommand(c), replayCommand(c)}
}

type evalOptions struct {
	baseline, format                      string
	skills                                []string
	json, live, record, realReads, strict bool
}

func evalCommand(c *config.Config) *cobra.Command {
	var o evalOptions
	command := &cobra.Command{
		Use: "eval AGENT_DIR", Short: "Run the cases in each skill's evals/, with no server, and score the skills", Args: cobra.ExactArgs(1),
		Example: "  skillbus eval shop --json > before.json\n  skillbus eval shop --baseline before.json --format html > report.html",
		RunE:    func(command *cobra.Command, args []string) error { return o.run(command, c, args[0]) },
	}
	flags := command.Flags()
	flags.StringVar(&o.baseline, "baseline", "", "compare with another version: its folder, or a JSON report of it")
	flags.StringVar(&o.format, "format", "table", "table, json, junit or html")
	flags.BoolVar(&o.json, "json", false, "the same as --format json")
	flags.StringSliceVar(&o.skills, "skill", nil, "run only the cases of these skills")
	flags.BoolVar(&o.live, "live", false, "ask the model, even where an answer was recorded")
	flags.BoolVar(&o.record, "record", false, "ask the model, and save its answers in each skill's "+eval.AnswersFile)
	flags.BoolVar(&o.realReads, "real-reads", false, "let read-only calls that have no stub reach the real tool")
	flags.BoolVar(&o.strict, "strict", false, "also fail if a case could not run, or misses a target despite a baseline")
	return command
}

func (o *evalOptions) run(command *cobra.Command, c *config.Config, dir string) error {
	if o.format = strings.ToLower(o.format); o.json {
		o.format = "json"
	}
	runner := newRunner(c)
	switch runner.Live = o.live || o.record; {
	case !slices.Contains([]string{"table", "json", "junit", "html"}, o.format):
		return fmt.Errorf("--format %q is not one of table, json, junit and html", o.format)
	case runner.Live && !runner.Models.Available():
		return errNoModel
	case o.realReads:
		box := tool.NewBox(c.Tools(&breaker.Local{}))
		defer box.Close()
		runner.Reads = box
	}
	agent, err := loadAgent(dir, notes(command), false)
	if err != nil {
		return err
	}
	suites, err := loadSuites(command, runner, agent, dir)
	if err != nil {
		return err
	}
	for _, name := range o.skills {
		if _, err := findSkill(agent, name); err != nil {
			return err
		}
	}
	suites = slices.DeleteFunc(suites, func(s eval.Suite) bool { return o.skills != nil && !slices.Contains(o.skills, s.Skill) })
	if !hasCases(suites) {
		return errors.New(`there are no cases to run; list some under "positive:" and "negative:" in a skill's evals/cases.yaml`)
	}
	baseline, err := o.readBaseline(command, runner, agent, suites)
	if err != nil {
		return err
	}
	report, err := runner.Run(command.Context(), agent, suites)
	if err != nil {
		return err
	}
	// A run in which nothing could be tested must not look like a pass.
	report.Judge(baseline, eval.Rules{Targets: baseline == nil || o.strict, Complete: o.strict || report.Total.Passed+report.Total.Failed == 0})
	if o.record {
		err = saveAnswers(command, runner, agent, report, dir)
	}
	if err = errors.Join(err, o.write(command, report, dir)); err == nil && len(report.Faults) > 0 {
		return daemon.ErrReported
	}
	return err
}

var errNoModel = errors.New("there is no model to ask; set OPENAI_BASE_URL, OPENAI_API_KEY and SKILLBUS_MODEL")

func newRunner(c *config.Config) *eval.Runner {
	return &eval.Runner{Models: model.New(c.Models(), &breaker.Local{})}
}

func loadSuites(command *cobra.Command, runner *eval.Runner, agent *skill.Agent, dir string) ([]eval.Suite, error) {
	suites, problems := runner.Load(agent)
	if printProblems(notes(command), dir, problems); len(problems.Errors()) > 0 {
		return nil, fmt.Errorf("the cases in %s have errors", dir)
	}
	return suites, nil
}

func hasCases(suites []eval.Suite) bool {
	return slices.ContainsFunc(suites, func(s eval.Suite) bool { return len(s.Cases) > 0 })
}

// readBaseline reads a report, or makes one by running these cases against another folder.
func (o *evalOptions) readBaseline(command *cobra.Command, runner *eval.Runner, agent *skill.Agent, suites []eval.Suite) (*eval.Report, error) {
	if o.baseline == "" {
		return nil, nil
	}
	if info, err := os.Stat(o.baseline); err == nil && info.IsDir() {
		before, err := loadAgent(o.baseline, notes(command), false)
		if err != nil {
			return nil, err
		}
		runner.Load(before) // for its recorded answers alone
		return runner.Run(command.Context(), before, suites)
	}
	file, err := os.Open(o.baseline)
	if err != nil {
		return nil, fmt.Errorf("read the baseline: %w", err)
	}
	defer file.Close()
	report := &eval.Report{}
	if json.NewDecoder(decoded(file)).Decode(report) != nil || len(report.Skills) == 0 || slices.Contains(report.Skills, nil) {
		return nil, fmt.Errorf("the baseline %s is neither an agent's folder nor a report from \"skillbus eval --json\"", o.baseline)
	} else if report.Agent != agent.Name && !slices.ContainsFunc(report.Skills, func(s *eval.SkillReport) bool { return agent.Skill(s.Name) != nil }) {
		return nil, fmt.Errorf("the baseline is a report on %q, which has none of the skills of %s", report.Agent, agent.Name)
	}
	report.Baseline = nil
	return report, nil
}

func (o *evalOptions) write(command *cobra.Command, report *eval.Report, dir string) error {
	out := command.OutOrStdout()
	switch o.format {
	case "json":
		return printJSON(out, report)
	case "junit":
		return report.WriteJUnit(out)
	case "html":
		return report.WriteHTML(out)
	}
	return report.WriteTable(out, dir)
}

func saveAnswers(command *cobra.Command, runner *eval.Runner, agent *skill.Agent, report *eval.Report, dir string) error {
	for _, s := range report.Skills {
		path := filepath.Join(dir, agent.Skill(s.Name).Dir, eval.AnswersFile)
		data, err := runner.Recording(s)
		if slices.ContainsFunc(s.Cases, func(c eval.Result) bool { return c.NeedsModel }) {
			fmt.Fprintf(notes(command), "left %s as it was, because the model failed\n", path)
		} else if err == nil && data != nil {
			err = saveFile(path, data)
			fmt.Fprintln(notes(command), "recorded", path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
