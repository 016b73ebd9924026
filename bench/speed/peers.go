package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// peer is a program under bench/peers, in one or more processes. Each reads a load as a line of JSON, plays its users
// inside its own process, and prints their latencies in nanoseconds. So a peer pays for no front door.
type peer struct {
	running []*process
	inputs  []io.Writer
	outputs []*json.Decoder
}

func (p *peer) add(ctx context.Context, at site, command *exec.Cmd, environ ...string) error {
	command.Env = cleanEnviron(append(environ, "BACKEND="+at.URL)...)
	input, err := command.StdinPipe()
	if err != nil {
		return err
	}
	output, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	started, err := start(ctx, command)
	if err != nil {
		p.stop()
		return err
	}
	p.running, p.inputs, p.outputs = append(p.running, started), append(p.inputs, input), append(p.outputs, json.NewDecoder(output))
	return nil
}

func (p *peer) run(_ context.Context, l load) ([]time.Duration, error) {
	count := min(len(p.inputs), l.AtOnce)
	latencies := make([][]time.Duration, count)
	var group errgroup.Group
	for i := range count {
		group.Go(func() error {
			if err := json.NewEncoder(p.inputs[i]).Encode(load{fmt.Sprintf("%s%d-", l.Prefix, i), l.Users / count, l.Turns, l.AtOnce / count}); err != nil {
				return err
			}
			return p.outputs[i].Decode(&latencies[i])
		})
	}
	err := group.Wait()
	return slices.Concat(latencies...), err
}

func (p *peer) processes() []*process { return p.running }

func (p *peer) stop() {
	for _, started := range slices.Backward(p.running) {
		started.stop()
	}
}

func prepare(dir, program string, args ...string) error {
	command := exec.Command(program, args...)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s in %s: %w: %s", program, dir, err, output)
	}
	return nil
}

func (r *runner) eino(ctx context.Context, at site) (system, error) {
	if err := prepare("bench/peers/eino", "go", "build", "-o", r.bin+"/eino", "."); err != nil {
		return nil, err
	}
	p := &peer{}
	return p, p.add(ctx, at, exec.Command(r.bin+"/eino"))
}

// langGraph runs as fast as it can be made to: a process for each of two cores, and one checkpoint at each turn's end.
func (r *runner) langGraph(ctx context.Context, at site) (system, error) {
	dir := filepath.Join(r.dir, "langgraph")
	if err := os.CopyFS(dir, os.DirFS("bench/peers/langgraph")); err == nil {
		if err := prepare(dir, "npm", "install", "--silent", "--ignore-scripts"); err != nil {
			return nil, err
		}
	}
	database, url, err := r.postgres(ctx)
	if err != nil {
		return nil, err
	}
	p := &peer{running: []*process{database}}
	for range 2 {
		if err := p.add(ctx, at, exec.Command("node", filepath.Join(dir, "main.mjs")), "DATABASE_URL="+url); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// postgres starts a new database with its default settings, fsync among them.
func (r *runner) postgres(ctx context.Context) (_ *process, url string, _ error) {
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // Debian keeps it off the PATH
	initdb, err := exec.LookPath(append(installed, "initdb")[0])
	if err != nil {
		return nil, "", fmt.Errorf("LangGraph needs PostgreSQL: %w", err)
	}
	dir, err := os.MkdirTemp(r.dir, "postgres")
	if err != nil {
		return nil, "", err
	}
	owner := &syscall.SysProcAttr{}
	if nobody, err := user.Lookup("nobody"); err == nil && os.Geteuid() == 0 { // Postgres refuses to run as root
		id, _ := strconv.Atoi(nobody.Uid)
		owner.Credential = &syscall.Credential{Uid: uint32(id), Gid: uint32(id)}
		if err := os.Chown(dir, id, id); err != nil {
			return nil, "", err
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, "", err
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	_ = listener.Close()
	create := exec.Command(initdb, "-D", dir, "-U", "bench", "-A", "trust")
	serve := exec.Command(filepath.Join(filepath.Dir(initdb), "postgres"), "-D", dir, "-h", "127.0.0.1", "-p", port, "-k", dir, "-c", "log_min_messages=log")
	create.SysProcAttr, create.Dir, serve.SysProcAttr, serve.Dir = owner, dir, owner, dir
	if output, err := create.CombinedOutput(); err != nil {
		return nil, "", fmt.Errorf("initdb: %w: %s", err, output)
	}
	database, err := start(ctx, serve)
	return database, "postgres://bench@127.0.0.1:" + port + "/postgres", err
}
