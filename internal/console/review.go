package console

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"skillbus/internal/gateway"
	"skillbus/internal/review"
)

const (
	reviewTime = 10 * time.Minute
	// A review is kept for so many times as long as it took, within bounds, so that readers cannot keep ClickHouse busy.
	reviewRest                = 10
	shortestKept, longestKept = 3 * time.Second, 5 * time.Minute
)

type reviewKey struct {
	release string
	days    uint64
}

// reviewing is a review under way, or lately done. It reads customers' words, which no tally has, so it can take a while.
type reviewing struct {
	done   chan struct{}
	report *review.Report
	err    error
}

// review answers with no report until there is one, and the page asks again.
func (c *console) review(w http.ResponseWriter, r *http.Request) error {
	days, err := strconv.ParseUint(cmp.Or(r.URL.Query().Get("days"), "7"), 10, 12)
	if err != nil || days == 0 {
		return gateway.Invalid("days must be a number from 1 to 4095")
	}
	job, err := c.startReview(r.Context(), r.PathValue("agent"), days)
	if err != nil {
		return err
	}
	var answer struct {
		Report *review.Report `json:"report"`
	}
	select {
	case <-job.done:
		if answer.Report = job.report; job.err != nil {
			return unreadable(job.err)
		}
	case <-time.After(patience):
	}
	return gateway.JSON(w, answer)
}

func (c *console) startReview(ctx context.Context, name string, days uint64) (*reviewing, error) {
	store, err := c.warehouse()
	if err != nil {
		return nil, err
	}
	state, err := c.Releases.State(ctx, name)
	if err != nil {
		return nil, gateway.ReleaseError(err)
	}
	agent, err := c.Releases.Load(ctx, state.Stable.Release)
	if err != nil {
		return nil, gateway.ReleaseError(err)
	}
	key := reviewKey{state.Stable.Release, days}
	stored, begun := c.reviews.LoadOrStore(key, &reviewing{done: make(chan struct{})})
	job, _ := stored.(*reviewing)
	if !begun {
		go func() {
			defer close(job.done)
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTime)
			defer cancel()
			start := time.Now()
			job.report, job.err = review.Run(ctx, store, agent, start.Add(-time.Duration(days)*day))
			time.AfterFunc(min(max(reviewRest*time.Since(start), shortestKept), longestKept), func() { c.reviews.Delete(key) })
		}()
	}
	return job, nil
}
