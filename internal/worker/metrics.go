package worker

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"skillbus/internal/bus"
)

// Queues gives each worker the queues that more of it would shorten.
var Queues = map[string][]bus.Queue{
	"router": {InputQueue, RouteQueue}, "assembler": {AssembleQueue}, "executor": {ExecuteQueue},
	"summarizer": {SummarizeQueue}, "tracer": {TraceQueue},
}

var (
	lagMetric  = prometheus.NewDesc("skillbus_queue_lag", "Messages that no worker of this kind has taken yet.", []string{"worker"}, nil)
	heldMetric = prometheus.NewDesc("skillbus_queue_held", "Messages that workers of this kind have taken, and not finished.", []string{"worker"}, nil)
)

type lag struct {
	bus     *bus.Bus
	workers []string
}

// Lag reports the queues of some workers. It asks the broker at each scrape, so it counts for all processes.
func Lag(b *bus.Bus, workers ...string) prometheus.Collector { return lag{b, workers} }

func (lag) Describe(out chan<- *prometheus.Desc) {
	out <- lagMetric
	out <- heldMetric
}

func (l lag) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	for _, name := range l.workers {
		depth, err := Depth(ctx, l.bus, name)
		if err != nil {
			continue // no figure is better than a wrong one
		}
		out <- prometheus.MustNewConstMetric(lagMetric, prometheus.GaugeValue, float64(depth.Waiting), name)
		out <- prometheus.MustNewConstMetric(heldMetric, prometheus.GaugeValue, float64(depth.Held), name)
	}
}

// Depth sums up the queues of one kind of worker.
func Depth(ctx context.Context, b *bus.Bus, worker string) (total bus.Depth, _ error) {
	for _, queue := range Queues[worker] {
		depth, err := b.Depth(ctx, queue)
		if err != nil {
			return total, err
		}
		total.Waiting, total.Held = total.Waiting+depth.Waiting, total.Held+depth.Held
	}
	return total, nil
}
