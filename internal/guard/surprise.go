package guard

import "math"

// fewestHarmed is how many of the canary's users must have fared worse than the average.
const fewestHarmed = 3

// surprise is -ln of the chance that a random draw of users would put values this high in the canary. It assumes nothing
// of how users differ, or of how one user's turns hang together: only that a hash chose their side.
func surprise(cells []*cell, value func(*cell) float64) float64 {
	scores := make([]float64, len(cells))
	var sum, weight float64
	for i, c := range cells {
		scores[i] = value(c)
		sum, weight = sum+c.weight()*scores[i], weight+c.weight()
	}
	var drawn, harmed, total, squares, largest float64
	for i, c := range cells {
		scores[i] = c.weight() * (scores[i] - sum/weight)
		squares, largest = squares+scores[i]*scores[i], max(largest, math.Abs(scores[i]))
		if c.side == canary {
			if drawn, total = drawn+1, total+scores[i]; scores[i] > 0 {
				harmed++
			}
		}
	}
	share := drawn / float64(len(cells))
	// Within one standard deviation there is nothing to see, and below a billionth there is only rounding.
	if harmed < fewestHarmed || share == 1 || largest < 1e-9 || total <= math.Sqrt(share*(1-share)*squares) {
		return 0
	}
	return tail(scores, share, total, 1/largest)
}

// tail is -ln of the chance that scores, each drawn with the given chance, sum to total or more. It is Chernoff's bound,
// sharpened by the factor of Bahadur and Rao. A normal curve would be far out for rare events and small shares.
func tail(scores []float64, chance, total, step float64) float64 {
	// Jump is the typical size of the scores that the sum varies by.
	var mean, variance, jump float64
	// The best tilt makes the total the mean. Any other only loosens the bound, so a few digits of it will do.
	tilt, low, high := step, 0.0, 256*step
	for ; high-low > tilt/50; tilt = min(2*tilt, (low+high)/2) {
		mean, variance, jump = 0, 0, 0
		for _, score := range scores {
			drawn := chance / (chance + (1-chance)*math.Exp(-tilt*score))
			spread := score * score * drawn * (1 - drawn)
			mean, variance, jump = mean+score*drawn, variance+spread, jump+spread*math.Abs(score)
		}
		if mean < total {
			low = tilt
		} else {
			high = tilt
		}
	}
	bound := tilt * total
	for _, score := range scores {
		bound -= math.Log1p(chance * math.Expm1(tilt*score))
	}
	// The factor is the one for a sum that moves in jumps, as a count of failures does. The smooth one would overstate.
	if jump /= variance; jump > 0 {
		bound += max(0, math.Log(-math.Expm1(-tilt*jump)/jump*math.Sqrt(2*math.Pi*variance)))
	}
	return max(0, bound)
}
