package gateway

import (
	"net/http"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"skillbus/internal/access"
	"skillbus/internal/mailbox"
)

const (
	// maxOpen is how many turns and streams one user may have open on a gateway.
	maxOpen = 64
	// A caller may save up this many seconds of their rate.
	burstSeconds = 10
	knownCallers = 100_000
)

// limits counts for this gateway alone. Losing the counts loses nothing.
type limits struct {
	tokenRate float64

	mu      sync.Mutex
	buckets *lru.Cache[access.Caller, *rate.Limiter]
	open    map[mailbox.Address]int
}

func newLimits(tokenRate float64) *limits {
	buckets, _ := lru.New[access.Caller, *rate.Limiter](knownCallers) // fails only for a size below 1
	return &limits{tokenRate: tokenRate, buckets: buckets, open: map[mailbox.Address]int{}}
}

func (l *limits) allow(caller access.Caller) error {
	if caller.Admin {
		return nil
	}
	if caller.User != "" {
		caller.Key, caller.Rate = "", l.tokenRate // a fresh token is no fresh allowance
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	bucket, known := l.buckets.Get(caller)
	if !known {
		bucket = rate.NewLimiter(rate.Limit(caller.Rate), max(1, int(caller.Rate*burstSeconds)))
		l.buckets.Add(caller, bucket)
	}
	if !bucket.Allow() {
		return Refuse(http.StatusTooManyRequests, "rate_limited", "too many requests: the limit is %v a second", caller.Rate)
	}
	return nil
}

// enter counts a request that stays open.
func (l *limits) enter(at mailbox.Address) (leave func(), _ error) {
	at.Session = ""
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open[at] >= maxOpen {
		return nil, Refuse(http.StatusTooManyRequests, "rate_limited", "the user has %d requests open, which is the limit", maxOpen)
	}
	l.open[at]++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.open[at]--; l.open[at] == 0 {
			delete(l.open, at)
		}
	}, nil
}
