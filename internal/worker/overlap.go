package worker

import (
	"sync"
	"time"

	"jobd/internal/job"
	"jobd/internal/queue"
)

// With one call at a time, Redis idles while jobd works, and the reverse. So a loop whose jobs are quick enough to come
// back together splits its slots in two halves, and has an exchange out for each. Smaller calls cost Redis more for each
// job, so it does that only while nothing else would keep Redis busy.

const (
	// overlapSlots is the fewest slots for which the halves gain more than their further calls cost.
	overlapSlots = 8
	// aloneAfter is how long a loop has to be the only one of its instance that claims many jobs at once.
	aloneAfter = 20 * time.Millisecond
)

// mayOverlap reports whether the next exchange may be sent before the last has been answered.
// A handler that takes batches is left out, since its calls would be half full.
func (l *loop) mayOverlap() bool {
	p, breaker := &l.Policy, l.breakers.queue
	return l.streaming && p.Concurrency >= overlapSlots && !p.Batched && p.Rate.Limit == 0 && p.MaxRunning == 0 && p.PerKey == nil &&
		!l.plan.draining && !breaker.open && !breaker.ramping && len(l.errands) == 0 && !l.gates.hasReleases() && !l.seat.isShared()
}

// needsGate reports whether a job has to wait for a call of its own before it starts.
func needsGate(j *job.Job) bool {
	return j.Lock != "" || j.Unique != "" || j.Cache != "" || j.Debounce != "" || j.Wait != nil && j.Wait.Family != ""
}

// overlap begins an exchange for half of the slots, if there is room for most of that.
func (l *loop) overlap(room int, now time.Time) (begun bool) {
	half := (min(l.Policy.Concurrency, queue.MaxBatch) + 1) / 2
	if room < half*2/3 || !l.mayOverlap() || !l.Shared.busiest.isAlone(l.Worker, now) || !l.owner.MayBegin() {
		return false
	}
	l.owner.Begin(l.Quit, min(room, half), l.executor.wake)
	return true
}

// finishOverlapped takes the exchanges that have been answered. It waits for the others if no more may be begun.
func (l *loop) finishOverlapped() {
	for out, _ := l.owner.Out(); out > 0 && (l.owner.Replied() || !l.mayOverlap()); out-- {
		x, err := l.owner.Finish()
		x.Waiters = x.Waiters || l.gates.waiters // It does not know of a job that was parked while it was out,
		if l.exchanged(&x, err, false); !l.mayOverlap() {
			l.plan.exchangeBy(time.Time{}) // nor of anything else that has called for an exchange since.
		}
	}
}

// busiest is the worker that has last claimed many jobs at once.
type busiest struct {
	mu     sync.Mutex
	worker *Worker
	since  time.Time
}

// isAlone notes that a worker is about to do that, and reports whether no other has for a while.
func (b *busiest) isAlone(w *Worker, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.worker != w {
		b.worker, b.since = w, now
	}
	return now.Sub(b.since) >= aloneAfter
}
