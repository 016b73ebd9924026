package release

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSharesAreTrueAndOnlyGrow(t *testing.T) {
	t.Parallel()
	const users = 20_000
	small, large, other := &Rollout{Share: 5, Salt: "a"}, &Rollout{Share: 30, Salt: "a"}, &Rollout{Share: 30, Salt: "b"}
	counts := map[*Rollout]int{}
	both := 0
	for i := range users {
		user := fmt.Sprint("user-", i)
		for _, r := range []*Rollout{small, large, other} {
			if r.Includes(user) {
				counts[r]++
			}
		}
		if require.True(t, !small.Includes(user) || large.Includes(user)); large.Includes(user) && other.Includes(user) {
			both++
		}
	}
	require.InEpsilon(t, 0.05*users, counts[small], 0.1)
	require.InEpsilon(t, 0.3*users, counts[large], 0.05)
	require.InEpsilon(t, 0.3*0.3*users, both, 0.1, "each version draws its own users")
}

func BenchmarkChoosingARelease(b *testing.B) {
	serving := &Serving{Rollout: &Rollout{Share: 5, Salt: "0123456789abcdef"}}
	for b.Loop() {
		serving.For("ann@example.com")
	}
}
