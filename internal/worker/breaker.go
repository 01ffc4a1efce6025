package worker

import (
	"math"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"jobd/internal/sleep"
)

const (
	firstProbePause = 100 * time.Millisecond
	// maxRetryAfter is the longest that one answer can pause all probes.
	maxRetryAfter = time.Minute
	// probeWait is when another probe follows one that has not been answered.
	probeWait = 5 * time.Second
	// rampStep is how often the number of running jobs doubles after a breaker has closed.
	rampStep = 250 * time.Millisecond
	// outageGrace is how long after a refusal an outage may still come to light.
	outageGrace = 2 * time.Second

	// A breaker that closes without any refused job succeeding was a false alarm. After
	// maxFalseAlarms of them it takes the refused jobs themselves to be at fault.
	maxFalseAlarms   = 4
	falseAlarmMemory = 5 * time.Minute
	keptOutages      = 8
)

// breaker tells an outage from the failure of single jobs, and paces the probes while it lasts.
// It does no I/O and reads no clock.
type breaker struct {
	// threshold is how many different jobs, or keys, have to be refused in a row.
	threshold int
	run       map[string]bool
	// runJobs has the first few jobs of the run, where that counts keys.
	runJobs  map[string]bool
	runSince time.Time

	open     bool
	openedAt time.Time
	probes   int
	probeAt  time.Time
	pauses   *backoff.ExponentialBackOff
	// A probe that has gone unanswered for this long is taken to be at work, which closes the breaker.
	patience time.Duration
	closeAt  time.Time

	ramping     bool
	closedAt    time.Time
	falseAlarms int
	outages     []outage
}

type outage struct{ from, to time.Time }

// refusal is an "unavailable" answer, or a failure to reach the handler.
type refusal struct {
	// who is what the breaker counts: the job, or its key.
	who, job string
	// probe says that it answers a probe, and again that the job had been refused before.
	probe, again bool
	// certain opens the breaker at once.
	certain    bool
	retryAfter time.Duration
	patience   time.Duration
	maxPause   time.Duration
}

func newBreaker(threshold int) *breaker {
	return &breaker{threshold: threshold, run: map[string]bool{}, runJobs: map[string]bool{}, pauses: sleep.Backoff(firstProbePause, time.Second)}
}

// refused takes a refusal, and reports whether the breaker is open.
func (b *breaker) refused(r refusal, now time.Time) bool {
	if !b.open {
		if !b.completesRun(r, now) {
			return false
		}
		b.open, b.openedAt, b.probes, r.probe = true, now, 0, true
		b.outages = append(b.outages[max(0, len(b.outages)-keptOutages+1):], outage{b.runSince.Add(-outageGrace), never})
		b.pauses.Reset()
	}
	if r.probe {
		b.pauses.MaxInterval = r.maxPause
		b.probeAt, b.closeAt, b.patience = now.Add(b.pauses.NextBackOff()), never, r.patience
	}
	if at := now.Add(min(r.retryAfter, maxRetryAfter)); at.After(b.probeAt) {
		b.probeAt = at
	}
	return true
}

func (b *breaker) completesRun(r refusal, now time.Time) bool {
	if now.Sub(b.closedAt) > falseAlarmMemory {
		b.falseAlarms = 0
	}
	if r.again && b.distrustful() && !r.certain {
		return false
	}
	if len(b.run) == 0 {
		b.runSince = now
	}
	if b.run[r.who] = true; len(b.runJobs) < jobsToOpen {
		b.runJobs[r.job] = true
	}
	return r.certain || len(b.run) >= b.threshold<<min(max(0, b.falseAlarms-maxFalseAlarms+1), 4) ||
		b.spansKeys() && now.Sub(b.runSince) >= outageGrace/2
}

// spansKeys reports whether the run has enough jobs, though too few keys. If nothing breaks
// it for a while, no key is getting any other answer.
func (b *breaker) spansKeys() bool {
	return b.threshold == keysToOpen && len(b.run) > 1 && len(b.runJobs) >= jobsToOpen && !b.distrustful()
}

func (b *breaker) distrustful() bool { return b.falseAlarms >= maxFalseAlarms }

// answered takes any other answer. A request that was under way when the breaker opened says
// nothing about now, so only a probe closes it. Cleared says that a job that had been refused has succeeded.
func (b *breaker) answered(probe, cleared bool, now time.Time) {
	if b.open && probe {
		b.close(now)
		b.falseAlarms++
	}
	if cleared {
		b.falseAlarms = 0
	}
	b.breakRun()
}

func (b *breaker) close(now time.Time) {
	b.open, b.ramping, b.closedAt = false, true, now
	b.outages[len(b.outages)-1].to = now
	b.breakRun()
}

func (b *breaker) breakRun() {
	if len(b.run) > 0 {
		clear(b.run)
		clear(b.runJobs)
	}
}

// excuses reports whether a refusal at that time belonged to an outage.
func (b *breaker) excuses(at time.Time) bool {
	if b.spansKeys() && due(b.runSince.Add(-outageGrace), at) {
		return true
	}
	return !b.distrustful() && slices.ContainsFunc(b.outages, func(o outage) bool { return due(o.from, at) && at.Before(o.to) })
}

// room is how many more jobs may start while so many run, and when that may change.
func (b *breaker) room(running int, now time.Time) (int, time.Time) {
	if b.open && due(b.closeAt, now) {
		b.close(now)
	}
	switch {
	case b.open && due(b.probeAt, now):
		return 1, b.closeAt
	case b.open:
		return 0, earlier(b.probeAt, b.closeAt)
	case b.ramping:
		if steps := now.Sub(b.closedAt) / rampStep; steps < 16 {
			return max(0, 2<<steps-running), b.closedAt.Add((steps + 1) * rampStep)
		}
		b.ramping = false
	}
	return math.MaxInt, never
}

// nextProbe numbers the next claim if the breaker is open, and is nil otherwise.
func (b *breaker) nextProbe() *int {
	if !b.open {
		return nil
	}
	b.probes++
	return new(b.probes - 1)
}

func (b *breaker) probeStarted(now time.Time) {
	b.probeAt, b.closeAt = now.Add(probeWait), earlier(b.closeAt, now.Add(b.patience))
}
