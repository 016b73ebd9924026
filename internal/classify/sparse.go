package classify

import "math"

// An entry is one component of a sparse vector.
type entry struct {
	id    int32
	value float32
}

type sparse []entry

func (s sparse) dot(dense []float32) float32 {
	var sum float32
	for _, e := range s {
		sum += e.value * dense[e.id]
	}
	return sum
}

func (s sparse) addTo(dense []float32, scale float32) {
	for _, e := range s {
		dense[e.id] += scale * e.value
	}
}

// normalize scales s to unit length, counting extra as the squares of components that s leaves out.
func (s sparse) normalize(extra float32) {
	for _, e := range s {
		extra += e.value * e.value
	}
	length := sqrt(extra)
	for i := range s {
		s[i].value /= length
	}
}

// transpose turns rows into columns, of which there are width.
func transpose(rows []sparse, width int) []sparse {
	counts, total := make([]int32, width), 0
	for _, row := range rows {
		total += len(row)
		for _, e := range row {
			counts[e.id]++
		}
	}
	store, columns := make(sparse, total), make([]sparse, width)
	for id, n := range counts {
		columns[id], store = store[:0:n], store[n:]
	}
	for i, row := range rows {
		for _, e := range row {
			columns[e.id] = append(columns[e.id], entry{int32(i), e.value})
		}
	}
	return columns
}

// multiply adds to out the dot product of s with each row of a matrix, which is given by columns.
func (s sparse) multiply(columns []sparse, out []float32) {
	for _, e := range s {
		columns[e.id].addTo(out, e.value)
	}
}

// top returns the positions of the k highest scores above floor, best first. Ties go to the earlier.
func top(scores []float32, k int, floor float32) []int {
	best := make([]int, 0, k)
	for i, score := range scores {
		if score <= floor {
			continue
		}
		if len(best) < k {
			best = append(best, i)
		}
		at := len(best) - 1
		for ; at > 0 && scores[best[at-1]] < score; at-- {
			best[at] = best[at-1]
		}
		best[at] = i
		if len(best) == k {
			floor = scores[best[k-1]]
		}
	}
	return best
}

func sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }
