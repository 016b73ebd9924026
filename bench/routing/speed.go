package main

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"skillbus/internal/classify"
)

// reportSpeed times the set with the most skills, cut or repeated to each size.
func reportSpeed(out *strings.Builder, sets []set) {
	s := slices.MaxFunc(sets, func(a, b set) int { return len(a.classes) - len(b.classes) })
	fmt.Fprintf(out, "Speed, with the skills of %s:\n\n", s.name)
	out.WriteString("| Skills | Training | Decision, mean | Decision, 99th percentile | 64 KiB text | Memory |\n")
	out.WriteString("|--:|--:|--:|--:|--:|--:|\n")
	var long strings.Builder
	for i := 0; long.Len() < 64<<10; i++ {
		long.WriteString(s.rows[i%len(s.rows)].Text + " ")
	}
	for _, size := range []int{150, 2000} {
		classes := resize(s.classes, size)
		before := heapSize()
		start := time.Now()
		model := classify.Train(classes)
		training := time.Since(start)
		memory := heapSize() - before

		decide := func(text string) float64 {
			start := time.Now()
			model.Rank(text, nil, 5)
			return time.Since(start).Seconds() * 1000
		}
		times, total := make([]float64, len(s.rows)), 0.0
		for i, r := range s.rows {
			times[i] = decide(r.Text)
			total += times[i]
		}
		slices.Sort(times)
		fmt.Fprintf(out, "| %d | %.2f s | %.3f ms | %.3f ms | %.1f ms | %.0f MB |\n", size, training.Seconds(),
			total/float64(len(times)), times[len(times)*99/100], decide(long.String()), memory/1e6)
	}
}

// resize repeats classes as needed. Each copy gets a made-up word of its own in every trigger.
func resize(classes []classify.Class, size int) []classify.Class {
	out := make([]classify.Class, size)
	for i := range out {
		out[i] = classes[i%len(classes)]
		if i < len(classes) {
			continue
		}
		word := fmt.Sprintf(" %c%c%cium", 'a'+i%26, 'a'+i/26%26, 'a'+i/676%26)
		out[i].Name += word
		out[i].Triggers = slices.Clone(out[i].Triggers)
		for j := range out[i].Triggers {
			out[i].Triggers[j] += word
		}
	}
	return out
}

func heapSize() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
