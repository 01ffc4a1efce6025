package worker

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"jobd/internal/queue"
	"jobd/internal/store"
)

// exchange settles the jobs that have finished, and starts up to want new ones.
func (l *loop) exchange(want int) {
	request := queue.Request{Want: want}
	if want > 0 {
		request.Probe = l.breakers.queue.nextProbe()
	}
	x, err := l.send(l.Quit, request)
	l.exchanged(&x, err, request.Probe != nil)
}

// exchanged takes what an exchange has done.
func (l *loop) exchanged(x *queue.Exchange, err error, probe bool) {
	l.streaming = err == nil && x.Alone && !x.Drained && !x.Waiters
	if errors.Is(err, queue.ErrFenced) {
		l.lease.End()
		return
	}
	now := time.Now()
	if err != nil {
		l.blocked("Redis refuses to settle or claim jobs; will keep trying", err)
		l.plan.failed(now)
		return
	}
	l.plan.didExchange(x, now)
	if len(l.errands) > 0 || l.gates.hasReleases() {
		l.plan.exchangeBy(now.Add(usualPoll))
	}
	if x.Fault != nil {
		l.blocked("Redis refuses to claim jobs; will keep trying", x.Fault)
	}
	if !x.Synced {
		l.gates.waiters = x.Waiters
	}
	l.logBuried(x.Buried)
	l.dispatch(x, probe)
	l.account(x)
}

// send makes an exchange, after the errands and the release of locks that the next jobs may want.
func (l *loop) send(ctx context.Context, request queue.Request) (queue.Exchange, error) {
	for len(l.errands) > 0 {
		if err := l.errands[0](ctx); store.Transient(err) {
			break
		} else if err != nil {
			l.refused("Redis refuses a change to the queue's limits", err)
		}
		l.errands = l.errands[1:]
	}
	releases := l.gates.takeReleases()
	request.Before = releases.Calls
	x, err := l.owner.Exchange(ctx, request)
	l.gates.finishReleases(releases)
	return x, err
}

// later adds an errand.
func (l *loop) later(errand func(context.Context) error) {
	l.errands = append(l.errands, errand)
	l.plan.exchangeBy(time.Time{})
}

// read lets the fields of newly arrived jobs take effect.
func (l *loop) read() {
	r, err := l.owner.Read(l.Quit)
	if err != nil {
		l.blocked("Redis refuses to read new jobs; will keep trying", err)
		l.plan.readFailed(time.Now())
		return
	}
	l.plan.didRead(&r, time.Now())
	if r.Fault != nil {
		l.refused("cannot apply the fields of new jobs; they take effect when the jobs are claimed", r.Fault)
	}
	if !r.Due.IsZero() {
		l.Scheduled(r.Due.Sub(l.Queue.Now()))
	}
	l.logBuried(r.Buried)
	for _, report := range r.Ended {
		if l.recorded(report) {
			l.Forward()
		}
	}
	if len(r.Ended) > 0 && l.Policy.Keeping.For > 0 {
		signal(l.trimmer.changed)
	}
	if r.Signals {
		l.Agenda(0)
	}
}

// poll leaves errors to the next exchange, which reports them.
func (l *loop) poll() {
	if l.plan.paused {
		paused, err := l.Queue.Paused(l.Quit)
		l.plan.didPoll(err == nil && !paused, false, time.Now())
		return
	}
	if !l.plan.waiters {
		// One command does for a queue with no held jobs, which is the usual case.
		if held, _ := l.Queue.HasLanes(l.Quit); !held {
			l.plan.didPoll(false, false, time.Now())
			return
		}
	}
	waits, err := l.Queue.CheckWaits(l.Quit, l.waitsOffset)
	l.waitsOffset = waits.Next
	l.owner.Apply(waits.Wakes...)
	ready := waits.Woken
	// Even without per_key there may be lanes, for priorities or from when the queue had it.
	if !ready && (l.plan.keyed || l.plan.usesLanes || !waits.Any) {
		ready, _ = l.Queue.LaneReady(l.Quit)
	}
	l.plan.didPoll(ready, waits.Any || err != nil && l.plan.waiters, time.Now())
}

// stopCancelled stops the running jobs that an operator has cancelled or requeued.
func (l *loop) stopCancelled() {
	requests, _ := l.Queue.CancelRequests(l.Quit) // The next exchange reports errors.
	if len(requests) == 0 {
		return
	}
	asked := func(a *attempt, request string) bool {
		by, found := requests[request]
		if found && a.stopped == notStopped {
			a.stoppedBy = by
		}
		return found
	}
	l.executor.stopIf(cancelled, func(a *attempt) bool { return asked(a, a.claim.Ticket()) })
	l.executor.stopIf(requeued, func(a *attempt) bool { return asked(a, queue.RequeueRequest(a.claim.Ticket())) })
}

// refused logs an error that is this queue's own. An outage is the lease's to report.
func (l *loop) refused(message string, err error) {
	if !store.Transient(err) && l.Quit.Err() == nil {
		l.refusals.Do(func() { l.Log.Error(message, zap.Error(err)) })
	}
}

// blocked is refused for an error that keeps jobs from starting, which operators are shown as well.
func (l *loop) blocked(message string, err error) {
	if l.refused(message, err); !store.Transient(err) && l.Quit.Err() == nil {
		l.troubles.noteRefusal(err)
	}
}
