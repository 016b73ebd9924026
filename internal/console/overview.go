package console

import (
	"context"
	"net/http"

	"golang.org/x/sync/errgroup"

	"skillbus/internal/gateway"
	"skillbus/internal/warehouse"
	"skillbus/internal/worker"
)

type overviewPage struct {
	window
	// Before has the totals of the same length of time before the window.
	Totals []warehouse.Figures `json:"totals"`
	Before []warehouse.Figures `json:"before"`
	Series []warehouse.Figures `json:"series"`
	Names  []warehouse.Figures `json:"names"`
}

func (c *console) overview(ctx context.Context, v *view) (overviewPage, error) {
	p, kinds := overviewPage{window: v.window}, of(warehouse.Turns, warehouse.Tools, warehouse.Models, warehouse.Ratings)
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error {
		lists, err := v.figures(ctx, nil, kinds, by(), by(warehouse.ByTime), by(warehouse.ByName))
		if err == nil {
			p.Totals, p.Series, p.Names = lists[0], lists[1], lists[2]
		}
		return err
	})
	both.Go(func() error {
		earlier := *v
		earlier.Span = warehouse.Span{From: v.From.Add(-v.To.Sub(v.From)), To: v.From}
		lists, err := earlier.figures(ctx, nil, kinds, by())
		if err == nil {
			p.Before = lists[0]
		}
		return err
	})
	err := both.Wait()
	return p, err
}

type queue struct {
	Worker  string `json:"worker"`
	Waiting uint64 `json:"waiting"`
	Held    uint64 `json:"held"`
}

// queues says how far behind each kind of worker is now, over all agents.
func (c *console) queues(w http.ResponseWriter, r *http.Request) error {
	queues := []queue{}
	for _, name := range worker.Names {
		if depth, err := worker.Depth(r.Context(), c.Bus, name); err == nil && len(worker.Queues[name]) > 0 {
			queues = append(queues, queue{name, depth.Waiting, depth.Held})
		}
	}
	return gateway.JSON(w, map[string][]queue{"queues": queues})
}
