package worker

import (
	"slices"
	"time"

	"jobd/internal/job"
	"jobd/internal/queue"
)

// suspectPause is how long a suspect steps aside when it may not run beside the other suspects.
const suspectPause = 250 * time.Millisecond

// dispatch starts the newly claimed jobs that are fit to run, and settles the others.
func (l *loop) dispatch(x *queue.Exchange, probe bool) {
	l.seat.taken += len(x.Found) + len(x.Claimed)
	starting := l.starting[:0]
	var lost []lostClaim
	for i, claim := range slices.Concat(x.Found, x.Claimed) {
		a := &attempt{claim: claim, probe: probe}
		claim.Data = a
		settlement, stamps, ok := parse(claim, x.Now)
		if a.Job, a.wasParked = settlement.Job, settlement.Job.Place != 0; !ok {
			l.settle(a, settlement)
			continue
		}
		if l.streaming = l.streaming && !needsGate(a.Job); stamps.Lost > 0 {
			lost = append(lost, lostClaim{a, stamps})
			continue
		}
		// A found claim may be old, and a woken job has yet to pass its key's limits.
		if i < len(x.Found) || claim.Woken && l.plan.keyed && a.Job.Key != "" {
			requeue := queue.RequeueJob(a.Job)
			if a.Job.Lock != "" {
				requeue.Place, l.gates.inTransit = a.Job.Place, append(l.gates.inTransit, a.Job)
			}
			l.settle(a, move(a.Job, requeue))
		} else if l.triage(a, x.Now) {
			starting = append(starting, a)
		}
	}
	l.recover(lost, x.Now)
	l.launch(starting, x.Now)
	clear(starting)
	l.starting = starting
}

// triage reports whether a job goes on to the gates. Otherwise it is settled, or lined up.
func (l *loop) triage(a *attempt, now time.Time) bool {
	j := a.Job
	if j.Refusals > 0 && l.breakers.excuses(j, now.Sub(j.LastErrorAt), time.Now()) {
		j.Attempts, j.Refusals = max(0, j.Attempts-j.Refusals), 0
	}
	a.limited = l.Policy.MaxRunning > 0 || l.guard.keysLimited && j.Key != ""
	settlement, run := l.Policy.triage(j, now)
	switch {
	case run && j.Workers.Group > 0 && !l.Policy.Batched:
		l.lineup.add(a, time.Now())
		l.streaming = false // The jobs of an exchange that is out must not start beside it.
		return false
	case run:
		return true
	case settlement.Outcome == "" && queue.ChecksUnique(j):
		a.deferred, a.settlement = true, settlement
		return true
	}
	l.settle(a, settlement)
	return false
}

// lostClaim is a job that a lost instance had claimed.
type lostClaim struct {
	attempt *attempt
	stamps  job.Stamps
}

// recover settles the jobs of a lost instance, in the light of what Redis knows about the crash.
func (l *loop) recover(lost []lostClaim, now time.Time) {
	if len(lost) == 0 {
		return
	}
	tickets := make([]string, len(lost))
	for i, c := range lost {
		tickets[i] = c.stamps.FirstLost
	}
	crash, _ := l.Queue.ReadCrash(l.Quit, tickets) // Without evidence, nobody is blamed.
	for _, c := range lost {
		run := lostRun(c.attempt.Job, c.stamps, now)
		s := l.Policy.recover(c.attempt.Job, c.stamps, crash, now)
		s.Run = run
		l.settle(c.attempt, s)
	}
}

// isolate ends a trial whose time is up and starts the lineup's next group. It returns when
// it should be called again.
func (l *loop) isolate(now time.Time) time.Time {
	if due(l.trialEnds, now) {
		l.owner.Apply(queue.EndTrial(l.trial.claim.Ticket()))
		l.trial, l.trialEnds = nil, never
	}
	if l.plan.draining {
		for _, a := range l.lineup.takeAll() {
			l.settle(a, l.gates.putBack(a))
		}
	}
	for {
		running, room := l.seat.isolate(l.lineup.active(now))
		if len(l.lineup.waiting) == 0 {
			break
		}
		group := l.lineup.next(running, room, now)
		if len(group) == 0 {
			break
		}
		l.launch(group, l.Queue.Now())
	}
	return earlier(l.trialEnds, l.lineup.wakeAt(now))
}

// launch takes jobs through the gates, and starts those that pass.
func (l *loop) launch(attempts []*attempt, now time.Time) {
	// The job that a lost instance started last is the likeliest culprit, so it is let in first.
	for i, a := range slices.Backward(attempts) {
		if !l.admitSuspect(a, now) {
			attempts[i] = nil
		}
	}
	attempts = l.gates.pass(slices.DeleteFunc(attempts, func(a *attempt) bool { return a == nil }), now)

	// The replies may be old, if this process was frozen or began to shut down meanwhile.
	stale := len(attempts) > 0 && (!l.guard.holds() || l.Abort.Err() != nil)
	attempts = slices.DeleteFunc(attempts, func(a *attempt) bool {
		if !stale && (a.lock == nil || a.lock.Left() > l.Policy.StopTime) {
			return false
		}
		l.gates.refund(a)
		l.settle(a, l.gates.putBack(a))
		return true
	})
	if len(attempts) == 0 {
		return
	}
	for _, a := range attempts {
		a.began = now
		l.Observer.Started(now.Sub(a.Job.ReadyAt(now)))
	}
	if attempts[0].probe {
		l.breakers.queue.probeStarted(time.Now())
	}
	l.startSpans(attempts)
	l.executor.start(attempts, &l.Policy)
	if l.Policy.Batched && slices.ContainsFunc(attempts, func(a *attempt) bool { return a.probe || probesKey(a) }) {
		l.executor.flush()
	}
	if l.Abort.Err() != nil {
		l.executor.withdrawAll()
	}
}

// admitSuspect holds back a job that may crash instances while too many others like it run.
func (l *loop) admitSuspect(a *attempt, now time.Time) bool {
	if a.Job.Instances.Crashes < suspectAfter || a.deferred {
		return true
	}
	if a.cohort = l.Shared.probation.enter(l.Policy.Queue, a.Job.Instances, time.Now()); a.cohort == nil {
		l.troubles.noteProbation()
		l.settle(a, move(a.Job, queue.PostponeJob(a.Job, now.Add(suspectPause))))
		return false
	}
	if a.onTrial = a.cohort.trial; a.onTrial {
		l.trial, l.trialEnds = a, a.cohort.until
	}
	return true
}
