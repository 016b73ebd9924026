package bus

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATrailKnowsNothingAcrossAGap(t *testing.T) {
	var seen trail
	for _, step := range []struct {
		subject          string
		sequence, before uint64
	}{
		{"ann", 5, 0}, {"bob", 6, 0}, {"ann", 7, 5},
		{"bob", 9, 0}, {"ann", 10, 0}, {"bob", 11, 9}, // another process got 8
		{"ann", 1, 0}, {"bob", 2, 0}, {"ann", 3, 1}, // the stream was made again
	} {
		require.Equal(t, step.before, seen.follow(step.subject, step.sequence), step)
	}
}
