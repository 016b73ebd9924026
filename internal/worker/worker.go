// Package worker runs the stages on the bus, each as a handler on a Watermill Router.
package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/components/metrics"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"skillbus/internal/bus"
	"skillbus/internal/config"
	"skillbus/internal/execute"
	"skillbus/internal/guard"
	"skillbus/internal/mailbox"
	"skillbus/internal/model"
	"skillbus/internal/quota"
	"skillbus/internal/release"
	"skillbus/internal/task"
	"skillbus/internal/tool"
)

// Names lists the workers, in the order of the pipeline.
var Names = []string{"router", "assembler", "executor", "summarizer", "tracer"}

// The workers' queues.
var (
	InputQueue     = bus.Queue{Stream: bus.Input, Name: "router"}
	RouteQueue     = bus.Queue{Stream: bus.Stages, Name: "router", Filter: "turn.route.>"}
	AssembleQueue  = bus.Queue{Stream: bus.Stages, Name: "assembler", Filter: "turn.assemble.>"}
	ExecuteQueue   = bus.Queue{Stream: bus.Stages, Name: "executor", Filter: "turn.execute.>"}
	SummarizeQueue = bus.Queue{Stream: bus.Turns, Name: "summarizer", Filter: "turn.done.>", HeadersOnly: true, OnlyWith: mailbox.DueHeader}
	TraceQueue     = bus.Queue{Stream: bus.Turns, Name: "tracer", Batch: &traceBatch}
	HookQueue      = bus.Queue{Stream: bus.Hooks, Name: "executor"}
)

// Pool is the workers of one process.
type Pool struct {
	config    *config.Config
	bus       *bus.Bus
	mailboxes *mailbox.Mailboxes
	releases  *release.Store
	tools     *tool.Box
	executor  *execute.Executor
	tracer    *tracer
	sessions  keyedLocks
	lanes     lanes
	stopGuard func()
	// whole says that the process has the router, the assembler and the executor. executing counts the executor's turns.
	whole     bool
	executing *semaphore.Weighted
	// running holds each *runningTurn.
	running sync.Map

	router      *message.Router
	subscribers []*bus.Subscriber
	stopped     chan error
}

// CheckNames says which of the names is no worker's.
func CheckNames(names []string) error {
	for _, name := range names {
		if !slices.Contains(Names, name) {
			return fmt.Errorf("there is no worker named %q; choose among %s, or none", name, strings.Join(Names, ", "))
		}
	}
	return nil
}

// Start runs the named workers until Stop, and returns once they are pulling.
func Start(b *bus.Bus, releases *release.Store, c *config.Config, names []string, registry prometheus.Registerer) (*Pool, error) {
	board := newBoard(b)
	p := &Pool{config: c, bus: b, mailboxes: mailbox.New(b, c.InputDeadline), releases: releases, lanes: newLanes(), stopped: make(chan error, 1)}
	p.tools = tool.NewBox(c.Tools(board))
	gate := excuser{quota.New(b, c.AckWait), p.mailboxes, c.AckWait / 2}
	p.executor = &execute.Executor{Services: task.Services{Tools: p.tools, Archive: p.mailboxes}, Models: model.New(c.Models(), board).Behind(gate)}
	p.whole = slices.Contains(names, "router") && slices.Contains(names, "assembler") && slices.Contains(names, "executor")
	p.executing = semaphore.NewWeighted(int64(c.Concurrency))
	p.mailboxes.MaxBacklog, p.mailboxes.KeepRecent = c.MaxBacklog, p.whole
	var err error
	logger := watermill.NewSlogLoggerWithLevelMapping(nil, map[slog.Level]slog.Level{slog.LevelInfo: slog.LevelDebug})
	if p.router, err = message.NewRouter(message.RouterConfig{CloseTimeout: time.Second}, logger); err != nil {
		return nil, err
	}
	measures := metrics.PrometheusMetricsBuilder{PrometheusRegistry: registry, Namespace: "skillbus", HandlerBuckets: prometheus.ExponentialBuckets(0.0005, 3, 13)}
	p.router.AddMiddleware(measures.NewRouterMiddleware().Middleware, middleware.Recoverer, p.fence)

	for _, name := range Names {
		if slices.Contains(names, name) {
			p.add(name)
		}
	}
	go func() {
		ctx, stop := context.WithCancel(context.Background())
		defer stop()
		go p.watchErasures(ctx)
		p.stopped <- p.router.Run(ctx)
	}()
	select {
	case <-p.router.Running():
		// The guard runs off the reply path, in the worker that needs no ClickHouse.
		if slices.Contains(names, "summarizer") {
			p.stopGuard = guard.Start(b, releases, p.mailboxes)
		}
		return p, nil
	case err := <-p.stopped:
		return nil, fmt.Errorf("start the workers: %w", err)
	}
}

func (p *Pool) add(name string) {
	handle := func(label string, queue bus.Queue, slots int, handler message.HandlerFunc) {
		subscriber := p.bus.NewSubscriber(queue, slots, p.config.AckWait)
		p.subscribers = append(p.subscribers, subscriber)
		p.router.AddHandler(label, queue.Stream, subscriber, bus.Stages, bus.Publisher{Bus: p.bus}, handler)
	}
	switch slots := p.config.Concurrency; name {
	case "router":
		// A user with work has one input unacked, so this bounds what is in memory. Other users' turns wait on disk.
		inputs := InputQueue
		inputs.MaxPending = p.config.MaxActiveUsers
		inputSlots := slots
		if p.whole {
			inputSlots *= 2 // while its own executor is full, it still routes for the others
		}
		handle("input", inputs, inputSlots, persist(p.routeInput))
		handle("route", RouteQueue, slots, persist(p.routeNext))
	case "assembler":
		handle("assemble", AssembleQueue, slots, persist(p.assembleHanded))
	case "executor":
		handle("execute", ExecuteQueue, slots, persist(p.executeHanded))
		handle("notify", HookQueue, 64, p.notify)
	case "summarizer":
		handle("summarize", SummarizeQueue, slots, p.summarize)
	case "tracer":
		p.tracer = newTracer(p.config, p.bus)
		handle("trace", TraceQueue, traceBatches, p.trace)
	}
}

// Stop lets the turns in hand finish, for as long as the drain time, and gives back any that have not.
func (p *Pool) Stop() error {
	if p.stopGuard != nil {
		defer p.stopGuard()
	}
	if p.tracer != nil {
		p.tracer.hurry()
	}
	// Closing the router cancels its handlers, so they are drained first.
	var draining sync.WaitGroup
	for _, subscriber := range p.subscribers {
		draining.Go(subscriber.Drain)
	}
	drained := make(chan struct{})
	go func() {
		draining.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-time.After(p.config.Drain):
		slog.Warn("some turns did not finish in time, and are left to other workers")
	}
	_ = p.router.Close() // it fails only over handlers that outlast the drain
	err := errors.Join(<-p.stopped, p.tools.Close())
	if p.tracer != nil {
		p.tracer.close()
	}
	return err
}
