package queue

import (
	"sync/atomic"
	"time"
)

// clock tells Redis's time between the replies that carry it. It uses the host's
// clock only to measure what has elapsed, and runs behind by half a round trip.
type clock struct {
	last atomic.Pointer[reading]
	// fallback stands in while this clock has no recent reading. Cluster nodes
	// have a clock each, and some slots are seldom heard from.
	fallback *clock
}

type reading struct{ redis, local time.Time }

func (c *clock) observe(now time.Time) time.Time {
	c.last.Store(&reading{now, time.Now()})
	return now
}

func (c *clock) now() time.Time {
	r := c.last.Load()
	if c.fallback != nil && (r == nil || time.Since(r.local) > time.Minute) {
		return c.fallback.now()
	}
	if r == nil {
		return time.Now()
	}
	return r.redis.Add(time.Since(r.local))
}
