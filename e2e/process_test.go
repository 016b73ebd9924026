package e2e

import (
	"bytes"
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"skillbus/internal/cli"
	"skillbus/internal/daemon"
	"skillbus/internal/engine"
	"skillbus/internal/front"
	"skillbus/internal/warehouse/warehousetest"
	"skillbus/internal/worker"
)

// programVariable makes the test binary one of the programs in cmd/, which saves linking each.
const programVariable = "SKILLBUS_E2E_PROGRAM"

func TestMain(m *testing.M) {
	engine.RunIfChild()
	switch name := os.Getenv(programVariable); name {
	case "":
		// These tests mostly wait for deadlines, so more of them run at once than there are cores.
		_ = flag.Set("test.parallel", "8")
		warehousetest.Main(m)
	case "skillbus":
		daemon.Main(cli.Root)
	case "gateway":
		daemon.Main(front.Program)
	case "mcp":
		_ = newMCPServer().Run(context.Background(), &mcp.StdioTransport{}) // it ends with its input
	default:
		daemon.Main(daemon.Worker(name, "is under test"))
	}
}

// process is a running program.
type process struct {
	*exec.Cmd
	ready, exited chan struct{}

	mu  sync.Mutex
	log bytes.Buffer
}

// machineEnviron is what a program needs of this machine to find the engine. It holds no model's address or key.
func machineEnviron() []string {
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "OPENAI_") || strings.HasPrefix(pair, "SKILLBUS_")
	})
}

// spawn starts a program, which is killed when the test ends.
func spawn(t *testing.T, program string, environ []string, args ...string) *process {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	p := &process{Cmd: exec.CommandContext(t.Context(), self, args...), ready: make(chan struct{}), exited: make(chan struct{})}
	p.Env, p.Stderr = slices.Concat(machineEnviron(), environ, []string{programVariable + "=" + program}), p
	require.NoError(t, p.Start())
	go func() {
		_ = p.Wait() // tests read ProcessState
		close(p.exited)
	}()
	t.Cleanup(func() {
		if <-p.exited; t.Failed() {
			t.Logf("%s said:\n%s", program, p.said())
		}
	})
	return p
}

// Write gathers the program's log.
func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wasReady := bytes.Contains(p.log.Bytes(), []byte(" is ready"))
	if p.log.Write(data); !wasReady && bytes.Contains(p.log.Bytes(), []byte(" is ready")) {
		close(p.ready)
	}
	return len(data), nil
}

func (p *process) kill() {
	_ = p.Process.Kill() // it may be dead already
	<-p.exited
}

func (p *process) said() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// site waits for a gateway, and returns its address.
func (p *process) site(t *testing.T) string {
	t.Helper()
	await(t, p.ready)
	return regexp.MustCompile(`http://[0-9.:]+`).FindString(p.said())
}

// result is what a command printed, and its exit status.
type result struct {
	stdout, stderr string
	status         int
}

// command runs the skillbus command line in this process.
func command(t *testing.T, environ []string, stdin string, args ...string) result {
	t.Helper()
	var stdout bytes.Buffer
	stderr := &process{ready: make(chan struct{})}
	status := daemon.Run(t.Context(), cli.Root, daemon.Process{Args: args, Environ: environ, Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: stderr})
	return result{stdout.String(), stderr.said(), status}
}

// run runs a command against the world, and returns its output. It must succeed.
func (w *world) run(args ...string) string {
	w.Helper()
	got := command(w.T, w.environ, "", args...)
	require.Zero(w, got.status, got.stderr)
	return got.stdout
}

// sql asks ClickHouse, once the tracer has caught up.
func (w *world) sql(query string) string {
	w.Helper()
	require.NoError(w, worker.Flush(w.deadline(), w.Bus))
	return strings.TrimSpace(w.run("sql", query))
}

// writeFolder puts an agent on disk, in a folder named bot.
func writeFolder(t *testing.T, f files) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "bot")
	require.NoError(t, os.CopyFS(dir, f.fs()))
	return dir
}

// sharedData returns the path of public data that is not part of the project, or skips the test.
func sharedData(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join("..", "..", "shared", "data", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("the public data set %s is not beside the checkout", name)
	}
	return path
}
