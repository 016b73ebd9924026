package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"time"

	"skillbus/internal/gateway"
	"skillbus/internal/warehouse"
)

const (
	day       = 24 * time.Hour
	maxPoints = 100
	longest   = 3660 * day
)

var (
	steps     = []time.Duration{time.Minute, 5 * time.Minute, time.Hour, 3 * time.Hour, 6 * time.Hour, day, 7 * day, 91 * day}
	rangeForm = regexp.MustCompile(`^([1-9]\d{0,3})([mhd])$`)
	units     = map[string]time.Duration{"m": time.Minute, "h": time.Hour, "d": day}
)

// window is the time that a page shows, widened to whole steps.
type window struct {
	warehouse.Span
	Step time.Duration `json:"step_ns"`
}

// view is a request for a page.
type view struct {
	window
	agent  string
	query  url.Values
	filter warehouse.Search
	store  *warehouse.Warehouse
}

func newView(r *http.Request, now time.Time) (v *view, err error) {
	v = &view{agent: r.PathValue("agent"), query: r.URL.Query()}
	if v.window, err = windowOf(v.query, now); err != nil {
		return nil, err
	}
	v.filter, err = filterOf(v.query)
	return v, err
}

// windowOf reads range, or from and to. Steps start at the reader's midnight, which zone gives in minutes east of UTC.
func windowOf(query url.Values, now time.Time) (window, error) {
	from, to := now, now
	if query.Has("from") || query.Has("to") {
		first, badFrom := strconv.ParseUint(query.Get("from"), 10, 32)
		last, badTo := strconv.ParseUint(query.Get("to"), 10, 32)
		if badFrom != nil || badTo != nil {
			return window{}, gateway.Invalid("from and to must both be seconds since 1970")
		}
		from, to = time.Unix(int64(first), 0), time.Unix(int64(last), 0)
	} else if parts := rangeForm.FindStringSubmatch(cmp.Or(query.Get("range"), "24h")); parts != nil {
		n, _ := strconv.Atoi(parts[1])
		from = now.Add(-time.Duration(n) * units[parts[2]])
	} else {
		return window{}, gateway.Invalid("write the range like 30m, 24h or 7d")
	}
	length := to.Sub(from)
	if length <= 0 || length > longest || from.Year() < 2000 || to.Year() > 2100 {
		return window{}, gateway.Invalid("the time must end after it starts, last at most ten years, and lie between 2000 and 2100")
	}
	zone, err := strconv.ParseInt(cmp.Or(query.Get("zone"), "0"), 10, 11)
	if err != nil {
		return window{}, gateway.Invalid("zone must be minutes east of UTC")
	}
	step := steps[slices.IndexFunc(steps, func(step time.Duration) bool { return length/step <= maxPoints })]
	// Tallies are for whole hours of UTC.
	offset, unit := (time.Duration(zone) * time.Minute).Truncate(time.Hour), min(step, day)
	floor := func(t time.Time) time.Time { return t.Add(offset).Truncate(unit).Add(-offset).UTC() }
	return window{warehouse.Span{From: floor(from), To: floor(to.Add(unit - 1))}, step}, nil
}

// figures sums up the view's agent, or one of its skills.
func (v *view) figures(ctx context.Context, skill *string, kinds []warehouse.Kind, groupings ...[]warehouse.Key) ([][]warehouse.Figures, error) {
	return v.store.Figures(ctx, warehouse.FiguresQuery{Agent: v.agent, Skill: skill, Kinds: kinds, Span: v.Span, Step: v.Step}, groupings...)
}

func by(keys ...warehouse.Key) []warehouse.Key { return keys }

func of(kinds ...warehouse.Kind) []warehouse.Kind { return kinds }
