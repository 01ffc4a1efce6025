package worker

import (
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"jobd/internal/queue"
	"jobd/internal/sleep"
)

const (
	// recheckInterval is how often a loop with nothing to say compares its list with what it
	// runs, in case a BLMOVE that it had given up on took an entry.
	recheckInterval = 30 * time.Second

	// A poll is a plain read that looks for what no arrival announces. While jobs are parked,
	// that is a release by another program. In a paused queue it is the resumption, and in one with
	// lanes a lane that another instance filled. In any other it is jobs that another instance parked.
	waitersPoll = 250 * time.Millisecond
	usualPoll   = time.Second
	idlePoll    = 5 * time.Second

	// fullPause is how soon a loop asks again for a share of max_running.
	fullPause      = 500 * time.Millisecond
	cancelInterval = 500 * time.Millisecond

	// A queue that has jobs is read every readInterval, since nothing announces a push to it.
	// Entries that are known to be unread wait for readGap, which gathers them into one call.
	readInterval, readGap = 400 * time.Millisecond, 100 * time.Millisecond
	// readPause follows a read that has failed.
	readPause = 500 * time.Millisecond
)

// Every time in this package is a moment from which something is due. So the zero time
// means "at once", and what is not due at all is due never.
var never = time.Unix(1<<40, 0)

func due(at, now time.Time) bool { return !now.Before(at) }

func earlier(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }

func later(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// call is one of the calls that a loop makes to Redis.
type call uint8

const (
	noCall call = iota
	callCancels
	callRate
	callRead
	callExchange
	callPoll
)

// situation is what a loop knows about itself when it asks for its next step.
type situation struct {
	now time.Time
	// room is how many jobs could be started.
	room int
	// competes says that the queue could start jobs if other queues of its pool left it slots.
	competes bool
	// running says that a handler has jobs, and unsent that Redis has to be told something.
	running, unsent bool
	// rateAt is when to ask whether the queue's rate has room again.
	rateAt time.Time
}

// step is what a loop does next. Without a call it sleeps until wakeAt, or until something happens.
type step struct {
	call   call
	wakeAt time.Time
	// listen asks for a wait for the queue's next job, beside the sleep. With take, BLMOVE takes it.
	listen, take bool
}

// planner decides a queue's next call to Redis and its next wake-up. It is told what
// each call found, does no I/O and reads no clock.
type planner struct {
	// keyed says that every job is moved into a lane when it is read, and claimed from there.
	keyed    bool
	draining bool

	exchangeAt time.Time // when to exchange even with nothing to settle or claim
	claimAt    time.Time // when a claim may next yield a job
	pollAt     time.Time
	cancelsAt  time.Time
	readAt     time.Time

	lastRead  time.Time
	readAfter time.Time // No read is made before this, after one has failed.
	justRead  bool      // There has been no exchange since the last read.
	drained   bool      // The queue is empty, so its next job is worth listening for.
	stopped   bool      // The last claim stopped at an entry that was unread.
	mayTake   bool
	faulty    bool // Redis refuses to claim.
	paused    bool
	waiters   bool
	usesLanes bool // Some lane has had jobs, so another instance may fill one again.

	failing bool
	retryAt time.Time
	retries *backoff.ExponentialBackOff
}

func newPlanner() *planner {
	return &planner{claimAt: never, pollAt: never, cancelsAt: never, readAt: never, retries: sleep.Backoff(20*time.Millisecond, time.Second)}
}

func (p *planner) next(s situation) step {
	if !s.running {
		p.cancelsAt = never
	} else if p.cancelsAt.Equal(never) {
		p.cancelsAt = s.now.Add(cancelInterval)
	}
	if !due(p.retryAt, s.now) {
		return step{wakeAt: p.retryAt}
	}
	claimAt, pollAt, rateAt := p.claimAt, p.pollAt, s.rateAt
	if s.room == 0 {
		claimAt = never
	}
	if s.room == 0 && !s.competes {
		pollAt = never
	}
	// Reading goes on while the slots are full or the queue is paused.
	readAt := later(p.readAt, p.readAfter)
	if p.draining {
		rateAt, readAt = never, never
	}
	switch {
	case due(p.cancelsAt, s.now):
		p.cancelsAt = s.now.Add(cancelInterval)
		return step{call: callCancels}
	case due(rateAt, s.now):
		return step{call: callRate}
	case p.waiters && due(pollAt, s.now): // No exchange can do its work, so it must not wait for a lull.
		return step{call: callPoll}
	case due(readAt, s.now) && !p.justRead: // Reads and exchanges alternate while both are due.
		return step{call: callRead}
	case s.unsent, due(p.exchangeAt, s.now), due(claimAt, s.now):
		return step{call: callExchange}
	case due(pollAt, s.now):
		return step{call: callPoll}
	case due(readAt, s.now):
		return step{call: callRead}
	}
	if s.competes && !due(p.claimAt, s.now) {
		claimAt = p.claimAt // That is when to ask the pool for slots.
	}
	next := step{wakeAt: earlier(p.exchangeAt, p.cancelsAt, claimAt, pollAt, rateAt, readAt)}
	next.listen = p.drained && !p.draining && !p.faulty
	next.take = next.listen && p.mayTake && s.room > 0 && !p.keyed && !p.paused
	return next
}

// hasJobs reports whether a claim could yield a job now.
func (p *planner) hasJobs(now time.Time) bool { return due(p.claimAt, now) && !p.failing }

// exchangeBy brings the next exchange forward.
func (p *planner) exchangeBy(at time.Time) { p.exchangeAt = earlier(p.exchangeAt, at) }

// arrived takes the news that the queue may have a job. Even with no room there has to be
// an exchange, to give back what BLMOVE took.
func (p *planner) arrived() {
	p.exchangeAt = time.Time{}
	if p.keyed {
		p.readAt = time.Time{}
	}
}

// drain makes the plan for a shutdown, which starts with an exchange for the last BLMOVE's sake.
func (p *planner) drain() { p.draining, p.exchangeAt = true, time.Time{} }

// finished reports whether a draining loop that has no claims may end.
func (p *planner) finished(s situation) bool {
	return p.draining && (p.failing || !s.unsent && !due(p.exchangeAt, s.now))
}

func (p *planner) failed(now time.Time) {
	p.failing, p.retryAt = true, now.Add(p.retries.NextBackOff())
}

// didRead asks for an exchange if the read may have made a job ready.
func (p *planner) didRead(r *queue.Reading, now time.Time) {
	p.lastRead, p.justRead = now, true
	if r.Changed || p.stopped || r.Drained != p.drained {
		p.exchangeAt = time.Time{}
	}
	switch {
	case r.More:
		p.readAt = now
	case r.Drained:
		p.readAt = never
	default:
		p.readAt = now.Add(readInterval)
	}
}

// readFailed lets the exchanges go on, since the fault may be with a single lane.
func (p *planner) readFailed(now time.Time) {
	p.readAt, p.readAfter, p.exchangeAt = now, now.Add(readPause), time.Time{}
}

// planRead takes what an exchange has seen of the queue.
func (p *planner) planRead(x *queue.Exchange, now time.Time) {
	p.justRead, p.stopped = false, x.Stopped
	switch {
	case x.Drained && !x.Unread:
		p.readAt = never
	case x.Stopped || p.keyed:
		p.readAt = now
	case x.Unread:
		p.readAt = earlier(p.readAt, p.lastRead.Add(readGap))
	default:
		p.readAt = earlier(p.readAt, now.Add(readInterval))
	}
}

func (p *planner) didExchange(x *queue.Exchange, now time.Time) {
	if x.Synced {
		p.exchangeAt = now
		return
	}
	p.failing = false
	p.retries.Reset()
	if !p.waiters || !x.Waiters {
		p.pollAt = never
	}
	p.paused, p.waiters, p.drained, p.mayTake, p.faulty = x.Paused, x.Waiters, x.Drained, x.MayTake, x.Fault != nil
	p.usesLanes = p.usesLanes || !x.Turn.IsZero()
	p.planRead(x, now)
	p.exchangeAt, p.pollAt = now.Add(recheckInterval), earlier(p.pollAt, now.Add(p.pollInterval()))

	local := func(at time.Time) time.Time {
		if at.IsZero() {
			return never
		}
		return now.Add(at.Sub(x.Now))
	}
	p.claimAt = earlier(local(x.Turn), local(x.Expiry))
	if x.MoreWoken || !p.keyed && !x.Drained {
		p.claimAt = now
	}
	switch {
	case x.Paused:
		p.claimAt = never
	case !x.Hold.IsZero(): // An operator may lift the hold sooner.
		p.claimAt = earlier(local(x.Hold), now.Add(usualPoll))
	case x.Fault != nil:
		p.claimAt = now.Add(usualPoll)
	case x.Stopped:
		p.claimAt = later(p.claimAt, p.readAfter)
	case x.Full && p.claimAt.Before(now.Add(fullPause)):
		p.claimAt = now.Add(fullPause)
	}
}

// didPoll takes whether the poll found work, and whether any job is parked.
func (p *planner) didPoll(ready, waiters bool, now time.Time) {
	p.waiters = waiters
	if p.pollAt = now.Add(p.pollInterval()); ready {
		p.exchangeAt = now
	}
}

func (p *planner) pollInterval() time.Duration {
	switch {
	case p.waiters && !p.paused:
		return waitersPoll
	case p.paused || p.keyed || p.usesLanes:
		return usualPoll
	}
	return idlePoll
}
