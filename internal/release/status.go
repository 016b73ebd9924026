package release

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"skillbus/internal/bus"
)

// ReportEvery is how often a guard reports at least. One that has missed three reports is taken to be gone.
const ReportEvery = 10 * time.Second

// Status is what an agent runs, and how it came to.
type Status struct {
	Agent  string  `json:"agent"`
	Stable Version `json:"stable"`
	// Versions gives each of the stable release's skills its own version.
	Versions map[string]string `json:"versions"`
	Rollout  *Rollout          `json:"rollout,omitempty"`
	// Guard is nil with no rollout, and when no guard has reported on it lately.
	Guard *Report `json:"guard,omitempty"`
	// Earlier holds the releases that a rollback can name. It and History have the latest first.
	Earlier []Version `json:"earlier"`
	History []Change  `json:"history"`
}

// Report is what the guard has seen in the current round of a rollout.
type Report struct {
	Format  int       `json:"format"`
	Rollout int       `json:"rollout"`
	Round   int       `json:"round"`
	Updated time.Time `json:"updated"`
	Stable  Sample    `json:"stable"`
	Canary  Sample    `json:"canary"`
	// Waiting says what speaks against the next step. It is empty if nothing does.
	Waiting string `json:"waiting,omitempty"`
	// Comparisons holds each metric overall, and then the segments and skills that look worst.
	Comparisons []Comparison `json:"comparisons"`
}

// Sample is how much one version has been used.
type Sample struct {
	Users int `json:"users"`
	Turns int `json:"turns"`
}

// Comparison sets the two versions side by side on one metric.
type Comparison struct {
	// Metric is a key of the tolerances. For selection, Skill says whose share of the turns it is.
	Metric string `json:"metric"`
	Skill  string `json:"skill,omitempty"`
	// Segment is empty for all turns, or is like language=zh, length=long, source=get_order or skill=refund.
	Segment string `json:"segment,omitempty"`
	// Stable and Canary are in Unit: "%", "ms" or "tokens". Users counts those of the canary.
	Stable float64 `json:"stable"`
	Canary float64 `json:"canary"`
	Unit   string  `json:"unit"`
	Users  int     `json:"users"`
	// Evidence that the canary is worse by more than the tolerance: 0 is none, and 1 or more is enough to roll back.
	Evidence float64 `json:"evidence"`
}

// Subject names the metric and its segment.
func (c Comparison) Subject() string {
	subject := strings.ReplaceAll(c.Metric, "_", " ")
	if c.Skill != "" {
		subject += " of " + c.Skill
	}
	if c.Segment != "" {
		subject += " where " + c.Segment
	}
	return subject
}

// Show writes a value with its unit.
func (c Comparison) Show(value float64) string {
	if c.Unit == "%" {
		return fmt.Sprintf("%.1f%%", value)
	}
	return fmt.Sprintf("%.0f %s", value, c.Unit)
}

func (c Comparison) String() string {
	return fmt.Sprintf("%s went from %s to %s, over %d canary users", c.Subject(), c.Show(c.Stable), c.Show(c.Canary), c.Users)
}

func reportSubject(agent string) string { return "desk.guard." + agent + "." + bus.Nobody + ".report" }

// SaveReport replaces the guard's report. Guards read the same turns, so any one's will do.
func (s *Store) SaveReport(ctx context.Context, agent string, report *Report) error {
	message, err := s.bus.Pack(ctx, reportSubject(agent), report)
	if err == nil {
		_, err = s.bus.JS.PublishMsg(ctx, message)
	}
	return err
}

// Status describes an agent, or fails with ErrUnknownAgent.
func (s *Store) Status(ctx context.Context, agent string) (*Status, error) {
	state, err := s.State(ctx, agent)
	if err != nil {
		return nil, err
	}
	status := &Status{
		Agent: agent, Stable: state.Stable, Versions: map[string]string{}, Rollout: state.Rollout,
		Earlier: append([]Version{}, state.Earlier...), History: state.History,
	}
	if stable, err := s.Load(ctx, state.Stable.Release); err == nil {
		for _, loaded := range stable.Skills {
			status.Versions[loaded.Name] = loaded.Version
		}
	} else if !errors.Is(err, ErrInvalid) {
		return nil, err
	}
	if r := state.Rollout; r != nil {
		var report Report
		if _, err := s.bus.Load(ctx, bus.Desk, reportSubject(agent), &report); err != nil {
			return nil, err
		}
		if report.Rollout == r.ID && report.Round == r.Round && time.Since(report.Updated) < 3*ReportEvery {
			status.Guard = &report
		}
	}
	return status, nil
}
