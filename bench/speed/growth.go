package main

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"skillbus/internal/bus"
	"skillbus/internal/config"
	"skillbus/internal/worker"
)

// growth compares a turn's processor time early and late: in a conversation, in a store's life, and in an agent's.
func (r *runner) growth(ctx context.Context) error {
	heading("CPU ms a turn", "small", "large", "ratio")
	compare := func(name string, small, large result) {
		row(name, ms(small.cpu), ms(large.cpu), times(large.cpu, small.cpu))
	}
	var small, large result
	err := r.with(ctx, newSite(english, 0), plan{}, func(o *ours) (err error) {
		if small, err = window(ctx, o, 5*atOnce, 15, 10); err == nil {
			large, err = window(ctx, o, atOnce/2, 950, 100)
		}
		return err
	})
	if err != nil {
		return err
	}
	compare("turns 16–25, and 951–1,050", small, large)

	var stored string
	err = r.with(ctx, newSite(english, 0), plan{}, func(o *ours) (err error) {
		if small, err = typical(ctx, o, o.site, atOnce); err != nil {
			return err
		}
		if stored, err = storedBytes(o, (1+rounds)*atOnce*turnsEach); err != nil {
			return err
		}
		if _, err = o.run(ctx, fresh(100_000, 1, 4*atOnce)); err == nil {
			large, err = typical(ctx, o, o.site, atOnce)
		}
		return err
	})
	if err != nil {
		return err
	}
	compare("some hundred users stored, and 100,000", small, large)

	if small, err = r.withSkills(ctx, 10); err == nil {
		large, err = r.withSkills(ctx, 1000)
	}
	if err != nil {
		return err
	}
	compare("10 skills, and 1,000", small, large)
	fmt.Println("\n" + stored)
	return nil
}

// window times some turns of conversations that are already under way.
func window(ctx context.Context, o *ours, users, before, turns int) (result, error) {
	l := fresh(users, before, atOnce/2)
	if _, err := o.run(ctx, l); err != nil {
		return result{}, err
	}
	l.Turns = turns
	return measure(ctx, o, o.backend, l)
}

func (r *runner) withSkills(ctx context.Context, count int) (got result, err error) {
	at := newSite(english, 0)
	err = r.with(ctx, at, plan{files: manySkills(english, count)}, func(o *ours) error {
		got, err = typical(ctx, o, at, atOnce)
		return err
	})
	return got, err
}

func storedBytes(o *ours, turns int) (string, error) {
	text := "Bytes stored for a turn:"
	for _, name := range []string{bus.Input, bus.Turns, bus.Replies} {
		size, err := folderBytes(filepath.Join(o.dir, config.DefaultDataDir, "nats", "jetstream", "$G", "streams", name))
		if err != nil {
			return "", err
		}
		text += fmt.Sprintf(" %s %d,", name, size/turns)
	}
	output, err := o.command("skillbus", nil, "sql", fmt.Sprintf("SELECT intDiv(sum(bytes_on_disk), %d) FROM system.parts WHERE active AND database = currentDatabase()", turns)).Output()
	return fmt.Sprintf("%s ClickHouse %s.", text, strings.TrimSpace(string(output))), err
}

func folderBytes(dir string) (total int, _ error) {
	err := filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += int(info.Size())
		}
		return err
	})
	return total, err
}

// tracer times the tracer on a backlog, and then a restart of serve, and serve with nothing to do.
func (r *runner) tracer(ctx context.Context) error {
	const users, idle = 25 * atOnce, 15 * time.Second
	if err := r.build("tracer"); err != nil {
		return err
	}
	at := newSite(english, 0)
	defer at.Close()
	o, err := r.serve(ctx, at, plan{flags: []string{"--workers", "router,assembler,executor,summarizer"}})
	if err != nil {
		return err
	}
	defer o.stop()
	if _, err := o.run(ctx, fresh(users, turnsEach, atOnce)); err != nil {
		return err
	}
	began := time.Now()
	if err = o.add(ctx, "tracer", nil); err == nil {
		err = worker.Flush(ctx, o.bus)
	}
	if err != nil {
		return err
	}
	fmt.Printf("The tracer takes %s turns a second from a backlog of %d.\n", whole(users*turnsEach/time.Since(began).Seconds()), users*turnsEach)

	o.halt()
	began = time.Now()
	if err := o.boot(ctx); err != nil {
		return err
	}
	fmt.Printf("On that data, serve is ready in %.2f s, and its ClickHouse in %.2f s.\n", o.ready.Seconds(), time.Since(began).Seconds())
	time.Sleep(idle) // ClickHouse merges its parts
	before, err := costOf(o.running)
	if err != nil {
		return err
	}
	time.Sleep(idle)
	after, err := costOf(o.running)
	fmt.Printf("It idles at %.1f%% of a core, of which ClickHouse takes %.1f.\n", 100*(after.cpu-before.cpu).Seconds()/idle.Seconds(), 100*(after.childCPU-before.childCPU).Seconds()/idle.Seconds())
	return err
}
