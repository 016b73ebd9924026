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
workers:
	for _, name := range l.workers {
		var waiting, held uint64
		for _, queue := range Queues[name] {
			depth, err := l.bus.Depth(ctx, queue)
			if err != nil {
				continue workers // no figure is better than a wrong one
			}
			waiting, held = waiting+depth.Waiting, held+depth.Held
		}
		out <- prometheus.MustNewConstMetric(lagMetric, prometheus.GaugeValue, float64(waiting), name)
		out <- prometheus.MustNewConstMetric(heldMetric, prometheus.GaugeValue, float64(held), name)
	}
}
