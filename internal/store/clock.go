package store

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// StepThreshold is how far Redis's clock has to jump for that to count as a step.
	StepThreshold = 2 * time.Second
	// confirmAfter is the least time between two readings that prove a step back.
	// Replies that were delayed together arrive closer than this.
	confirmAfter = 250 * time.Millisecond
)

// Step is a jump of Redis's clock, as when it is set or a failover leads to another host.
type Step struct {
	// By is negative for a step back.
	By time.Duration
	// Seen is when this process noticed, by the host's clock.
	Seen time.Time
	// Corrects says that the step undoes the one before it.
	Corrects bool
}

// clock tells Redis's time between the replies that carry it. It uses the host's
// clock only to measure what has elapsed, and runs behind by half a round trip.
type clock struct {
	last  atomic.Pointer[reading]
	steps atomic.Int64
	// fallback is used while this clock has no recent reading. Cluster nodes
	// have a clock each, and some key groups are seldom heard from.
	fallback *clock

	mu      sync.Mutex
	behind  *reading // either a late reply or the first sign of a step back
	step    Step
	stepped chan struct{}
	report  func(Step)
}

type reading struct{ redis, local time.Time }

// aheadOf is how far r is ahead of what an earlier reading predicts.
func (r *reading) aheadOf(earlier *reading) time.Duration {
	return r.redis.Sub(earlier.redis) - r.local.Sub(earlier.local)
}

// observe takes the time from a reply. A reply that was delayed looks like a step
// back, so the clock follows one only when a later reply agrees.
func (c *clock) observe(now time.Time) time.Time { return c.measure(time.Time{}, now) }

// measure is observe for a call that was sent at a known time, which tells a late
// reply from a step at once.
func (c *clock) measure(sent, now time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	r, last := &reading{now, time.Now()}, c.last.Load()
	var by time.Duration
	if last != nil {
		by = r.aheadOf(last)
	}
	if by < -StepThreshold && !c.provesStepBack(r, sent, by) {
		return now
	}
	c.behind = nil
	if by.Abs() <= StepThreshold {
		c.last.Store(r)
		return now
	}
	c.step = Step{By: by, Seen: r.local, Corrects: !c.step.Corrects && c.step.By != 0 && (c.step.By+by).Abs() <= StepThreshold}
	c.last.Store(r)
	c.steps.Add(1)
	if c.stepped != nil {
		close(c.stepped)
		c.stepped = nil
	}
	if c.report != nil {
		c.report(c.step)
	}
	return now
}

func (c *clock) provesStepBack(r *reading, sent time.Time, by time.Duration) bool {
	if !sent.IsZero() && by+r.local.Sub(sent) < -StepThreshold {
		return true
	}
	if c.behind == nil || r.aheadOf(c.behind).Abs() > confirmAfter/2 {
		c.behind = r
	}
	return r.local.Sub(c.behind.local) >= confirmAfter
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

func (c *clock) lastStep() Step {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.step
}

// Steps counts the steps of the clock that holds these keys. Reading it costs nothing.
func (g *KeyGroup) Steps() int64 { return g.clock.steps.Load() }

// LastStep is the latest of those steps, or zero if there was none.
func (g *KeyGroup) LastStep() Step { return g.clock.lastStep() }

// Stepped returns a channel that is closed at the next step.
func (g *KeyGroup) Stepped() <-chan struct{} {
	g.clock.mu.Lock()
	defer g.clock.mu.Unlock()
	if g.clock.stepped == nil {
		g.clock.stepped = make(chan struct{})
	}
	return g.clock.stepped
}

// LastStep is the latest step of the clock that times the leases, or zero if there was none.
func (s *Store) LastStep() Step { return s.clock.lastStep() }

// OnStep has report called for each step of Redis's clock. On Cluster, where the key groups of
// a node notice one by one, it is called once for them all. Call it before any other use.
func (s *Store) OnStep(report func(Step)) {
	var mu sync.Mutex
	var last Step
	s.clock.report = func(step Step) {
		mu.Lock()
		defer mu.Unlock()
		if (step.By-last.By).Abs() > StepThreshold || step.Seen.Sub(last.Seen) > time.Minute {
			report(step)
		}
		last = step
	}
	s.work.shared.clock.report = s.clock.report
}

// Now is the time by the clock of the Redis that holds these keys.
func (g *KeyGroup) Now() time.Time { return g.clock.now() }

// Observe corrects that clock by the time in a reply, and returns that time.
func (g *KeyGroup) Observe(now time.Time) time.Time { return g.clock.observe(now) }

// Measure is Observe for a call that was sent at a known time, by the host's clock.
func (g *KeyGroup) Measure(sent, now time.Time) time.Time { return g.clock.measure(sent, now) }

// Measure is KeyGroup.Measure for the clock that times the leases.
func (s *Store) Measure(sent, now time.Time) time.Time { return s.clock.measure(sent, now) }
