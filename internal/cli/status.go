package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"skillbus/internal/bus"
	"skillbus/internal/config"
	"skillbus/internal/release"
	"skillbus/internal/terminal"
)

func statusCommand(c *config.Config) *cobra.Command {
	command := &cobra.Command{Use: "status [AGENT]", Short: "Show what runs, what the guard sees, and who changed what", Args: cobra.MaximumNArgs(1)}
	asJSON := command.Flags().Bool("json", false, "print each agent as a line of JSON")
	changes := command.Flags().Uint("history", 10, "show this many changes")
	command.RunE = func(_ *cobra.Command, args []string) error {
		return withBroker(command, c, func(b *bus.Bus) (err error) {
			releases, names := release.NewStore(b), make([]string, 1)
			if len(args) == 1 {
				names[0], _, err = findState(command.Context(), releases, args[0])
			} else if names, err = releases.Agents(command.Context()); err == nil && len(names) == 0 {
				fmt.Fprintln(notes(command), "no agent is published")
			}
			slices.Sort(names)
			for i := 0; i < len(names) && err == nil; i++ {
				var status *release.Status
				if status, err = releases.Status(command.Context(), names[i]); err == nil && *asJSON {
					err = printJSON(command.OutOrStdout(), status)
				} else if err == nil {
					status.History = status.History[:min(uint(len(status.History)), *changes)]
					_, err = fmt.Fprint(command.OutOrStdout(), strings.Repeat("\n", min(i, 1)), showStatus(status))
				}
			}
			return err
		})
	}
	return command
}

func showTime(moment time.Time) string { return moment.Local().Format(time.DateTime) }

func showStatus(s *release.Status) string {
	var out bytes.Buffer
	version := func(role string, share int, v release.Version) []string {
		return []string{role, fmt.Sprintf("%d%%", share), v.Release, v.Skills, cmp.Or(v.Knowledge, "-")}
	}
	rows := [][]string{{s.Agent, "users", "release", "skills", "knowledge"}, version("stable", 100, s.Stable)}
	if r := s.Rollout; r != nil {
		rows = append(rows[:1], version("stable", 100-r.Share, s.Stable), version("canary", r.Share, r.Canary))
	}
	terminal.Table(&out, "", rows)
	const listed = 20
	skills := slices.Sorted(maps.Keys(s.Versions))
	for i, name := range skills {
		skills[i] += " " + s.Versions[name]
	}
	if len(skills) > listed {
		skills = append(skills[:listed], fmt.Sprintf("and %d more", len(skills)-listed))
	}
	fmt.Fprintf(&out, "\nstable skills: %s\n", terminal.Line(strings.Join(skills, ", ")))
	if s.Rollout != nil {
		fmt.Fprintf(&out, "rollout: at this share since %s; %s\n", showTime(s.Rollout.Since), plan(s.Agent, s.Rollout))
		showGuard(&out, s.Guard)
	}
	rows = [][]string{{"", "time", "by", "change", "in", "reason"}}
	for _, change := range s.History {
		changed := strings.Join(change.Skills, ", ")
		if change.More > 0 {
			changed += fmt.Sprintf(" and %d more", change.More)
		}
		rows = append(rows, []string{strconv.Itoa(change.Number), showTime(change.Time), change.By, change.String(), changed, change.Reason})
	}
	if len(rows) > 1 {
		out.WriteByte('\n')
		terminal.Table(&out, "", rows)
	}
	return out.String()
}

func showGuard(out *bytes.Buffer, report *release.Report) {
	if report == nil {
		fmt.Fprintln(out, "guard: no report yet; if none comes, start a summarizer, which is where the guard runs")
		return
	}
	fmt.Fprintf(out, "guard: %s\n\n", terminal.Line(cmp.Or(report.Waiting, "nothing speaks against the next step")))
	rows := [][]string{
		{"", "stable", "canary", "evidence of harm"},
		{"users", strconv.Itoa(report.Stable.Users), strconv.Itoa(report.Canary.Users)},
		{"turns", strconv.Itoa(report.Stable.Turns), strconv.Itoa(report.Canary.Turns)},
	}
	for _, c := range report.Comparisons {
		rows = append(rows, []string{c.Subject(), c.Show(c.Stable), c.Show(c.Canary), fmt.Sprintf("%.2f of 1", c.Evidence)})
	}
	terminal.Table(out, "  ", rows)
}
