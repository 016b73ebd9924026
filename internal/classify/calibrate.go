package classify

import (
	"math"
	"slices"
)

const (
	// The odds that Sure asks for: see sureFrom.
	caution     = 17
	minSureOdds = 1.5
	maxSureOdds = 200
	// Classes that miss fewer of their own triggers than usual are well apart, and need less caution.
	usualMissRate = 0.15
)

const (
	// strayShare is the assumed number of out-of-scope texts for each one in scope.
	strayShare = 0.1

	// What a calibration is with no trials, and how far a few trials can move it.
	usualSharpness  = 14.0
	sharpnessSpread = 0.25 // of the logarithm
	usualNone       = 0.2
	noneSpread      = 0.05
	usualShare      = 0.5
	shareSpread     = 0.2
)

// A calibration turns scores into probabilities: a softmax in which "none of these" competes too.
type calibration struct {
	sharpness float64
	none      float64 // the score of "none of these"
	share     float32 // of the embeddings in the score
	sureFrom  float64 // the probability from which no model need be asked
}

func (c calibration) odds(score float32) float64 { return math.Exp(c.sharpness * float64(score)) }

func (c calibration) total(scores []float32) float64 {
	total := math.Exp(c.sharpness * c.none)
	for _, score := range scores {
		total += c.odds(score)
	}
	return total
}

// calibrateBlend also chooses how much the embeddings count.
func calibrateBlend(trials []trial, classes int) calibration {
	var embedded []trial
	for _, t := range trials {
		if t.semantic != nil {
			embedded = append(embedded, t)
		}
	}
	var best calibration
	lowest := math.Inf(1)
	for _, share := range []float32{0, 0.25, 0.5, 0.75} {
		c, loss := calibrate(embedded, classes, share)
		if loss += penalty(float64(share)-usualShare, shareSpread); loss < lowest {
			best, lowest = c, loss
		}
	}
	return best
}

// calibrate finds the likeliest calibration on a grid, and its negative log posterior. Each trial
// counts twice: as it is, and without its own class, as a stand-in for an out-of-scope text.
func calibrate(trials []trial, classes int, share float32) (best calibration, lowest float64) {
	scores := make([][]float32, len(trials))
	for i, t := range trials {
		scores[i] = blend(t.lexical, t.semantic, share)
	}
	right, wrong := make([]float64, len(trials)), make([]float64, len(trials))
	lowest = math.Inf(1)
	for step := -10; step <= 10; step++ {
		shift := float64(step) * 0.06
		c := calibration{sharpness: usualSharpness * math.Exp(shift), share: share}
		for i, t := range trials {
			right[i], wrong[i] = c.odds(scores[i][t.class]), 0
			for class, score := range scores[i] {
				if class != t.class {
					wrong[i] += c.odds(score)
				}
			}
		}
		for c.none = 0; c.none < 0.7; c.none += 0.02 {
			none := math.Exp(c.sharpness * c.none)
			loss := penalty(shift, sharpnessSpread) + penalty(c.none-usualNone, noneSpread)
			for i := range trials {
				loss += math.Log1p((wrong[i]+none)/right[i]) + strayShare*math.Log1p(wrong[i]/none)
			}
			if loss < lowest {
				best, lowest = c, loss
			}
		}
	}
	best.sureFrom = sureFrom(trials, scores, classes)
	return best, lowest
}

// sureFrom sets the bar for being sure. Triggers are tidier than what users type, so confident
// mistakes are commoner than trials show, and the more so the more classes there are for a stray
// text to resemble and the more they overlap. The odds asked for grow with both.
func sureFrom(trials []trial, scores [][]float32, classes int) float64 {
	misses := 1.0 // in five imagined trials, so that having none is not taken for having no misses
	for i, t := range trials {
		if scores[i][t.class] < slices.Max(scores[i]) {
			misses++
		}
	}
	rate := misses / float64(len(trials)+5)
	odds := caution * rate * min(1, rate/usualMissRate) * math.Sqrt(float64(classes))
	odds = min(max(odds, minSureOdds), maxSureOdds)
	return odds / (1 + odds)
}

func penalty(distance, spread float64) float64 { return distance * distance / (2 * spread * spread) }
