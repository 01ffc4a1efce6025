package job

import (
	"math"
	"time"
)

// Backoff is a queue's retry policy.
type Backoff struct {
	Base, Max time.Duration
}

// Delay is the wait after a job's latest failure: Base doubled for each earlier
// one, up to Max, plus up to a quarter on top as jitter goes from 0 to 1.
func (b Backoff) Delay(failures int, jitter float64) time.Duration {
	d := b.Max
	if doublings := max(failures, 1) - 1; b.Base <= b.Max>>doublings {
		d = b.Base << doublings
	}
	return d + min(time.Duration(float64(d)*jitter/4), math.MaxInt64-d)
}
