package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"skillbus/internal/classify"
)

type baseline struct{ bm25, top1, top5, sure string }

// baselines are percentages on the test rows, from the same examples: BM25 top-1, then top-1, top-5
// and sure share of scikit-learn's LinearSVC over TF-IDF of word and character n-grams. Its sure
// share is what it accepts at 97% precision, with the margin chosen on the test rows themselves.
var baselines = map[string]baseline{
	"banking77":  {"70.4", "74.9", "92.7", "40"},
	"clinc150":   {"76.8", "81.4", "94.6", "32"},
	"crosswoz":   {"95.0", "96.7", "100", "99"},
	"massive-zh": {"58.5", "59.3", "83.0", "1"},
	"sgd":        {"81.0", "87.6", "98.0", "69"},
}

// A result is in percent. Top-1 and top-5 are of the rows in scope, and the rest of all rows.
type result struct {
	top1, top5, sure, sureRight, calibrationError float64
}

// measure trains on classes, which stand in the same order as the set's own.
func measure(s set, classes []classify.Class) result {
	model := classify.Train(classes)
	var inScope, top1, top5, sure, sureRight float64
	var gaps [10]float64 // by tenth of probability, expected hits less real ones
	for _, r := range s.rows {
		ranking := model.Rank(r.Text, nil, 5)
		if r.vector != nil && !ranking.Sure { // as the router does
			ranking = model.Rank(r.Text, r.vector, 5)
		}
		place := slices.IndexFunc(ranking.Candidates, func(c classify.Candidate) bool {
			return s.classes[c.Index].Name == r.Skill
		})
		inScope += count(r.Skill != "")
		top1 += count(place == 0)
		top5 += count(place >= 0)
		sure += count(ranking.Sure)
		sureRight += count(ranking.Sure && place == 0)
		p := ranking.Candidates[0].Probability
		gaps[min(int(p*10), 9)] += p - count(place == 0)
	}
	var gap float64
	for _, g := range gaps {
		gap += math.Abs(g)
	}
	all := float64(len(s.rows))
	return result{100 * top1 / inScope, 100 * top5 / inScope, 100 * sure / all, 100 * sureRight / sure, 100 * gap / all}
}

func count(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func reportAccuracy(out *strings.Builder, sets []set, split string) {
	for _, named := range []bool{true, false} {
		title := "From the triggers and the skill's name"
		if !named {
			title = "From the triggers alone"
		}
		fmt.Fprintf(out, "%s, on the %s rows, in percent:\n\n", title, split)
		out.WriteString("| Set | Skills | Top-1 | SVM | BM25 | Top-5 | SVM | Sure | SVM | Right when sure | Calibration error |\n")
		out.WriteString("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n")
		for _, s := range sets {
			classes := slices.Clone(s.classes)
			if !named {
				for i := range classes {
					classes[i].Name = ""
				}
			}
			r, b := measure(s, classes), baselines[s.name]
			if split != "test" {
				b = baseline{}
			}
			fmt.Fprintf(out, "| %s | %d | %.1f | %s | %s | %.1f | %s | %.1f | %s | %.1f | %.1f |\n",
				s.name, len(classes), r.top1, b.top1, b.bm25, r.top5, b.top5, r.sure, b.sure, r.sureRight, r.calibrationError)
		}
		out.WriteString("\n")
	}
}
