package main

import (
	"bytes"
	"math"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	runIfChild()
	os.Exit(m.Run())
}

// broken makes a short run, and returns the rules that it broke and its report.
func broken(t *testing.T, p plan) (found []rule, report string) {
	t.Helper()
	p.seed, p.users, p.rate, p.ackWait, p.dir = 1, 50, 30, 2*time.Second, t.TempDir()
	var out bytes.Buffer
	violations, err := soak(t.Context(), p, &out)
	require.NoError(t, err, out.String())
	for _, v := range violations {
		found = append(found, v.rule)
	}
	t.Log(out.String())
	return found, out.String()
}

func TestAShortSoak(t *testing.T) {
	t.Parallel()
	only := []string{
		"kill-executor", "kill-tracer", "pause-serve", "cut-router", "storage-full", "broker-restart", "clickhouse-down",
		"model-hangs", "model-nonsense", "tool-hangs", "tool-floods",
	}
	found, report := broken(t, plan{turns: 100, faults: len(only), together: math.MaxInt32, only: only})
	require.Empty(t, found)
	for _, name := range only {
		require.Contains(t, report, name+" 1")
	}
}

func TestTheSoakFailsWithoutTheCommitLock(t *testing.T) {
	t.Parallel()
	found, _ := broken(t, plan{faults: 2, together: 1, only: []string{"pause-executor"}, sabotage: "commit-lock"})
	require.Contains(t, found, doubled)
}
