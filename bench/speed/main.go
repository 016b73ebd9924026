// This benchmark times skillbus, and its peers, on one workload, and prints the tables of docs/performance.md. It needs
// Linux. Run it from the repository's root:
//
//	go run ./bench/speed [PART...]
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
)

type part struct {
	name string
	run  func(*runner, context.Context) error
}

var parts = []part{
	{"quick", (*runner).quick},
	{"peers", (*runner).peers},
	{"crowd", (*runner).crowd},
	{"doors", (*runner).doors},
	{"scale", (*runner).scale},
	{"growth", (*runner).growth},
	{"tracer", (*runner).tracer},
	{"commands", (*runner).commands},
}

// runner has the folder of one run, and the programs that were built for it.
type runner struct{ dir, bin string }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:])
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "speed:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, names []string) error {
	chosen := parts[1:]
	if len(names) > 0 {
		chosen = slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return !slices.Contains(names, p.name) })
	}
	if len(chosen) < len(names) {
		var known []string
		for _, p := range parts {
			known = append(known, p.name)
		}
		return fmt.Errorf("the parts are %s", strings.Join(known, ", "))
	}
	dir, err := os.MkdirTemp("", "skillbus-speed")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	r := &runner{dir, filepath.Join(dir, "bin")}
	const enterable = 0o755 // for Postgres's user
	if err := errors.Join(os.Chmod(dir, enterable), r.build("skillbus")); err != nil {
		return err
	}
	for _, p := range chosen {
		fmt.Printf("\n## %s\n\n", p.name)
		if err := p.run(r, ctx); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
	}
	return nil
}

func (r *runner) build(programs ...string) error {
	args := []string{"build", "-o", r.bin + "/"}
	for _, program := range programs {
		args = append(args, "./cmd/"+program)
	}
	return prepare(".", "go", args...)
}

func heading(names ...string) {
	row(names...)
	fmt.Println(strings.Repeat("|---", len(names)) + "|")
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func whole(number float64) string { return fmt.Sprintf("%.0f", number) }

func times[T ~int64 | ~float64](a, b T) string { return fmt.Sprintf("%.2f×", float64(a)/float64(b)) }
