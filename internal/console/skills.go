package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"skillbus/internal/gateway"
	"skillbus/internal/skill"
	"skillbus/internal/warehouse"
	"skillbus/pkg/events"
)

const (
	chartedSkills = 8
	shownFailures = 6
)

// declared is a skill as the running release has it.
type declared struct {
	Name        string      `json:"name"`
	Version     string      `json:"version"`
	Description string      `json:"description"`
	Owner       string      `json:"owner"`
	Layer       skill.Layer `json:"layer"`
	Routed      bool        `json:"routed"`
	Uses        []string    `json:"uses"`
	// Triggers has a few, for the playground to suggest.
	Triggers []string `json:"triggers"`
}

func (c *console) declared(ctx context.Context, name string) ([]declared, error) {
	skills := []declared{}
	release, err := c.Releases.Current(ctx, name)
	if release == "" {
		return skills, err
	}
	agent, err := c.Releases.Load(ctx, release)
	if err != nil {
		return nil, err
	}
	for _, s := range agent.Skills {
		d := declared{s.Name, s.Version, s.Description, s.Owner, s.Layer, agent.Routes(s.Name), []string{}, []string{}}
		for _, used := range s.Uses {
			d.Uses = append(d.Uses, used.Name)
		}
		if n := len(s.Triggers); n > 0 {
			d.Triggers = slices.Compact([]string{s.Triggers[0], s.Triggers[n-1]})
		}
		skills = append(skills, d)
	}
	return skills, nil
}

func (c *console) getDeclared(w http.ResponseWriter, r *http.Request) error {
	skills, err := c.declared(r.Context(), r.PathValue("agent"))
	if err != nil {
		return err
	}
	return gateway.JSON(w, map[string][]declared{"skills": skills})
}

type skillsPage struct {
	window
	Skills   []warehouse.Figures `json:"skills"`
	Versions []warehouse.Figures `json:"versions"`
	// Series has only the busiest skills.
	Series []warehouse.Figures `json:"series"`
}

func (c *console) skills(ctx context.Context, v *view) (skillsPage, error) {
	lists, err := v.figures(ctx, nil, of(warehouse.Turns, warehouse.Tools, warehouse.Ratings),
		by(warehouse.BySkill), by(warehouse.BySkill, warehouse.ByVersion), by(warehouse.BySkill, warehouse.ByTime))
	if err != nil {
		return skillsPage{}, err
	}
	busiest := top(lists[0], chartedSkills, func(f *warehouse.Figures) bool { return f.Kind == string(warehouse.Turns) })
	series := slices.DeleteFunc(lists[2], func(f warehouse.Figures) bool {
		return !slices.ContainsFunc(busiest, func(b warehouse.Figures) bool { return b.Kind == f.Kind && b.Skill == f.Skill })
	})
	return skillsPage{v.window, lists[0], lists[1], series}, nil
}

// top returns the n largest of the chosen groups.
func top(list []warehouse.Figures, n int, chosen func(*warehouse.Figures) bool) []warehouse.Figures {
	list = slices.DeleteFunc(slices.Clone(list), func(f warehouse.Figures) bool { return !chosen(&f) })
	slices.SortStableFunc(list, func(a, b warehouse.Figures) int { return cmp.Compare(b.Count, a.Count) })
	return list[:min(len(list), n)]
}

type skillPage struct {
	window
	// All has the turns of every skill, which the selection rate is a share of.
	All      []warehouse.Figures `json:"all"`
	Totals   []warehouse.Figures `json:"totals"`
	Versions []warehouse.Figures `json:"versions"`
	// Overall is over time, and Series by version too.
	Overall  []warehouse.Figures `json:"overall"`
	Series   []warehouse.Figures `json:"series"`
	Names    []warehouse.Figures `json:"names"`
	Details  []warehouse.Figures `json:"details"`
	Failures []warehouse.Figures `json:"failures"`
}

func (c *console) skill(ctx context.Context, v *view) (skillPage, error) {
	name := v.query.Get("name")
	var own, all [][]warehouse.Figures
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		own, err = v.figures(ctx, &name, of(warehouse.Turns, warehouse.Routes, warehouse.Tools, warehouse.Ratings),
			by(), by(warehouse.ByVersion), by(warehouse.ByTime), by(warehouse.ByVersion, warehouse.ByTime), by(warehouse.ByName), by(warehouse.ByDetail),
			by(warehouse.ByVersion, warehouse.ByName, warehouse.ByDetail))
		return err
	})
	both.Go(func() (err error) {
		all, err = v.figures(ctx, nil, of(warehouse.Turns), by())
		return err
	})
	if err := both.Wait(); err != nil {
		return skillPage{}, err
	}
	notTurns := func(f warehouse.Figures) bool { return f.Kind != string(warehouse.Turns) }
	return skillPage{
		window: v.window, All: all[0], Totals: own[0], Versions: own[1],
		Overall: slices.DeleteFunc(own[2], notTurns), Series: slices.DeleteFunc(own[3], notTurns), Names: own[4], Details: own[5],
		Failures: top(own[6], shownFailures, func(f *warehouse.Figures) bool {
			// The call that failed a turn says more than the turn does.
			return f.Kind != string(warehouse.Ratings) && f.Errors+f.Handoffs > 0 && f.Detail != string(events.CodeToolFailed)
		}),
	}, nil
}

type graphPage struct {
	window
	// Edges have the skill that came before as their name.
	Edges []warehouse.Figures `json:"edges"`
}

func (c *console) graph(ctx context.Context, v *view) (graphPage, error) {
	lists, err := v.figures(ctx, nil, of(warehouse.Routes), by(warehouse.BySkill, warehouse.ByName))
	if err != nil {
		return graphPage{}, err
	}
	return graphPage{v.window, lists[0]}, nil
}
