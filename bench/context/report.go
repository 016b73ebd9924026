package main

import (
	"fmt"
	"io"

	"skillbus/internal/skill"
)

func ratio(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }

func report(out io.Writer, trials []*trial) {
	fmt.Fprintln(out, "| Conversations, agent | Turns | Routing calls a turn | Switches a turn | Values shown | The rest loaded | Tool on offer |\n|---|--:|--:|--:|--:|--:|--:|")
	for _, t := range trials {
		fmt.Fprintf(out, "| %s | %d | %.3f | %.3f | %.2f%% of %d | %d of %d | %.2f%% of %d |\n", t.name(), t.turns,
			ratio(t.calls["route"], t.turns), ratio(t.switches, t.turns),
			100*ratio(t.visible, t.values), t.values, t.loaded, t.values-t.visible, 100*ratio(t.offered, t.toolCalls), t.toolCalls)
	}
	fmt.Fprintln(out, "\nTokens a turn:\n\n| Conversations, agent | One prompt | Ours | Fewer | Answers and tools | Switches | Recalls | Routing | Summaries | Extraction |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
	for _, t := range trials {
		fmt.Fprintf(out, "| %s | %.0f | %.0f | %.1f%% |", t.name(), ratio(t.baseline, t.turns), ratio(t.total(), t.turns), 100-100*ratio(t.total(), t.baseline))
		for _, purpose := range []string{"execute", skill.ToolSwitch, skill.ToolRecall, "route", "summary", "extract"} {
			fmt.Fprintf(out, " %.0f |", ratio(t.spent[purpose], t.turns))
		}
		fmt.Fprintln(out)
	}
	for i, a := range trials {
		for _, b := range trials[i+1:] {
			if a.label == b.label {
				fmt.Fprintf(out, "\nOver both sets, %s: %.1f%% fewer\n", a.label, 100-100*ratio(a.total()+b.total(), a.baseline+b.baseline))
			}
		}
	}
}
