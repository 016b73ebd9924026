package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"skillbus/internal/clustertest"
)

// How long a program may take to start or to drain, on a busy machine whose cluster is electing leaders.
const processPatience = 3 * time.Minute

// standing is the workers that are there from start to end. "serve" is all five in one process.
var standing = []string{"router", "router", "assembler", "assembler", "executor", "executor", "summarizer", "tracer", "serve"}

// fleet is the workers: real processes, each with its own user and its own link to the cluster.
type fleet struct {
	plan
	cluster *clustertest.Cluster
	environ []string

	mu      sync.Mutex
	members []*member
	// lives holds every process that was started, and mishaps what went wrong with them by no fault's doing.
	lives   []life
	mishaps []string
}

type life struct {
	kind string
	*clustertest.Process
}

// member is a worker's place. Its process comes back whenever it is killed, as under any supervisor.
type member struct {
	name, kind string
	link       *link

	// These are guarded by the fleet's lock. readyFrom is where this life begins in the log.
	process         *clustertest.Process
	readyFrom       int
	doomed, removed bool
	gone            chan struct{}
}

// add starts one more worker, and returns once it is ready.
func (f *fleet) add(ctx context.Context, kind string) (*member, error) {
	t, err := sabotageTap(f.sabotage, f.cluster.CA())
	if err != nil {
		return nil, err
	}
	m := &member{kind: kind, gone: make(chan struct{})}
	if m.link, err = newLink(t, f.cluster.Addresses()...); err != nil {
		return nil, err
	}
	f.mu.Lock()
	m.name = fmt.Sprint(kind, "-", len(f.members)+1)
	if err = f.launch(m); err == nil {
		f.members = append(f.members, m)
		go f.supervise(m)
	}
	f.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return m, f.awaitReady(ctx, m)
}

func (f *fleet) launch(m *member) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	command := exec.Command(self)
	if m.kind == "serve" {
		command.Args = append(command.Args, "serve", "--http", "127.0.0.1:0", "--data", filepath.Join(f.dir, m.name))
	}
	// The model and the tools know a worker by its key.
	command.Env = slices.Concat(f.environ, f.cluster.Environ(m.kind, m.link.addresses...), []string{programVariable + "=" + m.kind, "OPENAI_API_KEY=" + m.name, "WORKER=" + m.name})
	log := filepath.Join(f.dir, m.name+".log")
	before, _ := os.ReadFile(log) // there is none at first
	process, err := clustertest.Run(command, log)
	if err == nil {
		m.process, m.readyFrom, m.doomed = process, len(before), false
		f.lives = append(f.lives, life{m.kind, process})
	}
	return err
}

func (f *fleet) supervise(m *member) {
	defer close(m.gone)
	defer m.link.close()
	for again := true; again; {
		<-f.process(m).Exited
		time.Sleep(f.ackWait / 10)
		f.mu.Lock()
		// One that starts while the broker is down gives up, and is started again. One that was at work has no excuse.
		if !m.doomed && m.wasReady() {
			f.mishaps = append(f.mishaps, fmt.Sprintf("%s ended by itself (%s): %s", m.name, m.process.Ending(), m.process.LastWords()))
		}
		if again = !m.removed; again {
			if err := f.launch(m); err != nil {
				f.mishaps, again = append(f.mishaps, err.Error()), false
			}
		}
		f.mu.Unlock()
	}
}

func (m *member) wasReady() bool {
	log, _ := os.ReadFile(m.process.Log) // an unreadable log is not ready
	return bytes.Contains(log[min(m.readyFrom, len(log)):], []byte(" is ready"))
}

func (f *fleet) awaitReady(ctx context.Context, m *member) error {
	if !until(ctx, processPatience, func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return m.process.Running() && m.wasReady()
	}) {
		return fmt.Errorf("%s did not become ready: %s", m.name, f.process(m).LastWords())
	}
	return nil
}

func (f *fleet) process(m *member) *clustertest.Process {
	f.mu.Lock()
	defer f.mu.Unlock()
	return m.process
}

// doom returns a member's process, whose end will be no mishap.
func (f *fleet) doom(m *member, forGood bool) *clustertest.Process {
	f.mu.Lock()
	defer f.mu.Unlock()
	m.doomed, m.removed = true, m.removed || forGood
	return m.process
}

// current returns the members that have not been removed.
func (f *fleet) current() []*member {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.members), func(m *member) bool { return m.removed })
}

// crash kills the worker of that name.
func (f *fleet) crash(name string) {
	for _, m := range f.current() {
		if m.name == name {
			f.doom(m, false).Kill()
		}
	}
}

// drain asks a worker to stop, and waits until it has.
func (f *fleet) drain(ctx context.Context, m *member, forGood bool) error {
	if err := f.awaitReady(ctx, m); err != nil {
		return err
	}
	process := f.doom(m, forGood)
	process.Signal(syscall.SIGTERM)
	if !until(ctx, processPatience, func() bool { return !process.Running() }) {
		return fmt.Errorf("%s did not stop: %s", m.name, process.LastWords())
	}
	return nil
}

func (f *fleet) stop() {
	for _, m := range f.members {
		f.doom(m, true).Kill()
	}
	for _, m := range f.members {
		<-m.gone
	}
}
