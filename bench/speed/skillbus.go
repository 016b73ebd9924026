package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing/fstest"
	"time"

	"golang.org/x/sync/errgroup"

	"skillbus/internal/bus"
	"skillbus/internal/config"
	"skillbus/internal/daemon"
	"skillbus/internal/worker"
)

const adminKey = "benchmark"

// site is a running backend.
type site struct {
	*backend
	*httptest.Server
}

func newSite(l language, delay time.Duration) site {
	b := &backend{language: l, delay: delay, resultBytes: 1000}
	return site{b, httptest.NewServer(b.handler())}
}

// readOverHTTP is the workload's kind of tool.
const readOverHTTP = `"effect": "read", "http": {"method": "POST", "url": "${BACKEND}/tool"}`

// agentFiles is the workload as an agent of one skill.
func agentFiles(w workload, toolKind string) fstest.MapFS {
	var tools []string
	for _, tool := range w.Tools {
		spec, _ := json.Marshal(tool) // it is valid JSON
		tools = append(tools, strings.TrimSuffix(string(spec), "}")+", "+toolKind+"}")
	}
	return fstest.MapFS{
		"agent.yaml":               {Data: []byte("name: bench\nenv: [BACKEND]\n")},
		"skills/orders/SKILL.md":   {Data: []byte("---\nname: orders\ndescription: Says where an order is, and when it will arrive.\n---\n" + w.Instructions)},
		"skills/orders/skill.yaml": {Data: fmt.Appendf(nil, "triggers: [%q]\ntools: [%s]\n", fmt.Sprintf(w.Question, 1), strings.Join(tools, ", "))},
	}
}

// ours is "skillbus serve", and any workers that run beside it.
type ours struct {
	site
	bin, dir string
	running  []*process
	environ  []string
	bus      *bus.Bus
	local    config.Server
	// door is the interface that turns come through.
	door door
	// ready is how long serve took to say so.
	ready time.Duration
}

// plan says how a server differs from the usual.
type plan struct {
	// files is the agent, if it is not the workload's.
	files          fstest.MapFS
	flags, environ []string
}

// serve starts a server on a new data folder.
func (r *runner) serve(ctx context.Context, at site, p plan) (_ *ours, err error) {
	o := &ours{site: at, bin: r.bin, door: overNATS, environ: p.environ}
	if o.dir, err = os.MkdirTemp(r.dir, "server"); err != nil {
		return nil, err
	}
	if p.files == nil {
		p.files = agentFiles(at.workload(), readOverHTTP)
	}
	if err := os.CopyFS(filepath.Join(o.dir, "agent"), p.files); err != nil {
		return nil, err
	}
	return o, o.boot(ctx, p.flags...)
}

// with lends a server, and then closes it and its site.
func (r *runner) with(ctx context.Context, at site, p plan, use func(*ours) error) error {
	defer at.Close()
	o, err := r.serve(ctx, at, p)
	if err != nil {
		return err
	}
	defer o.stop()
	return use(o)
}

func (o *ours) boot(ctx context.Context, flags ...string) (err error) {
	began := time.Now()
	if err := o.add(ctx, "skillbus", nil, append([]string{"serve", "agent", "--http", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0"}, flags...)...); err != nil {
		return err
	}
	o.ready = time.Since(began)
	c := config.Config{DataDir: filepath.Join(o.dir, config.DefaultDataDir)}
	for o.local.EngineStarting = true; o.local.EngineStarting && ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		o.local, _ = c.Local()
	}
	if o.local.ClickHouseDSN == "" {
		err = errors.New("the server has no ClickHouse")
	} else {
		o.bus, err = o.connect(ctx, c.DataDir)
	}
	if err != nil {
		o.stop()
	}
	return err
}

func (o *ours) connect(ctx context.Context, dataDir string) (*bus.Bus, error) {
	c, err := config.FromEnviron(o.environ)
	if err != nil {
		return nil, err
	}
	c.DataDir = dataDir
	return daemon.Connect(ctx, c, "bench")
}

// command prepares one of the project's programs, to run beside the server.
func (o *ours) command(program string, environ []string, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(o.bin, program), args...)
	command.Dir = o.dir
	command.Env = cleanEnviron(append(slices.Concat(o.environ, environ), "OPENAI_BASE_URL="+o.URL+"/v1", "SKILLBUS_MODEL=main", "BACKEND="+o.URL, "SKILLBUS_ADMIN_KEY="+adminKey)...)
	return command
}

func (o *ours) add(ctx context.Context, program string, environ []string, args ...string) error {
	p, err := start(ctx, o.command(program, environ, args...))
	if err == nil {
		o.running = append(o.running, p)
	}
	return err
}

func (o *ours) processes() []*process { return o.running }

func (o *ours) halt() {
	if o.bus != nil {
		o.bus.Close()
	}
	for _, p := range slices.Backward(o.running) {
		p.stop()
	}
	o.bus, o.running = nil, nil
}

func (o *ours) stop() {
	o.halt()
	_ = os.RemoveAll(o.dir) // the run's own folder goes at the end anyway
}

func (o *ours) run(ctx context.Context, l load) (latencies []time.Duration, _ error) {
	var mu sync.Mutex
	users, running := errgroup.WithContext(ctx)
	users.SetLimit(l.AtOnce)
	for user := range l.Users {
		users.Go(func() error {
			say, leave, err := o.door(o, l.Prefix+strconv.Itoa(user))
			if err != nil {
				return err
			}
			defer leave()
			for range l.Turns {
				order, began := newOrder(), time.Now()
				answer, err := say(running, order)
				if err != nil {
					return err
				} else if answer != fmt.Sprintf(o.answer, order) {
					return fmt.Errorf("a turn got the answer %q", answer)
				}
				mu.Lock()
				latencies = append(latencies, time.Since(began))
				mu.Unlock()
			}
			return nil
		})
	}
	if err := users.Wait(); err != nil {
		return nil, err
	}
	if err := o.bus.CatchUp(ctx, worker.SummarizeQueue); err != nil || !o.local.Tracing {
		return latencies, err
	}
	return latencies, worker.Flush(ctx, o.bus)
}
