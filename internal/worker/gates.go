package worker

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"jobd/internal/handler"
	"jobd/internal/job"
	"jobd/internal/limit/lock"
	"jobd/internal/queue"
)

// gatePause is how long a job steps aside when Redis could not say whether it may run.
const gatePause = 500 * time.Millisecond

// priorityLead is how much earlier a place in a wait list is for each step of priority.
const priorityLead = 100 * 24 * time.Hour

// gates stand between a claim and its start. There are four: debounce names, unique values and
// the cache; the job's children; its lock; and the queue's rate, which is last so that only jobs that start use it.
// Each takes a whole batch in one round trip, and none costs a job that has no need of it.
type gates struct {
	ctx    context.Context
	queue  *queue.Queue
	owner  *queue.Owner
	policy *Policy
	loop   gatekeeper

	// waiters says that the queue may have parked jobs, which a newcomer must not overtake.
	waiters   bool
	lastPlace int64

	keeper *lock.Keeper
	locked map[string]bool // the locks that this queue's jobs hold
	// inTransit has this batch's woken jobs that are on the way to their lanes. No later job may take their locks.
	inTransit []*job.Job
	releases  []lock.Release
	// passedSince is when each lock that has waiters was last left free.
	passedSince *simplelru.LRU[string, time.Time]

	rate rateGate
}

// gatekeeper is what the gates need of their loop.
type gatekeeper interface {
	// settle takes a job that a gate has turned away.
	settle(*attempt, queue.Settlement)
	// lockLost is called on another goroutine.
	lockLost(*attempt)
	later(func(context.Context) error)
	blocked(message string, err error)
	expectChores()
}

func newGates(ctx context.Context, q *queue.Queue, owner *queue.Owner, policy *Policy, loop gatekeeper) *gates {
	return &gates{
		ctx: ctx, queue: q, owner: owner, policy: policy, loop: loop,
		keeper: lock.NewKeeper(ctx).RenewingOn(q.Store().RenewalClient()), locked: map[string]bool{}, passedSince: newLockTimes(),
	}
}

func newLockTimes() *simplelru.LRU[string, time.Time] {
	times, _ := simplelru.NewLRU[string, time.Time](trackedLocks, nil) // It fails only for a size below 1.
	return times
}

func (g *gates) close() { g.keeper.Close() }

// pass returns the jobs that may start, and settles the others.
func (g *gates) pass(attempts []*attempt, now time.Time) []*attempt {
	for _, a := range attempts {
		if j := a.Job; j.Place == 0 && !a.deferred && (j.Lock != "" || j.Cache != "" || j.Debounce != "" || j.Revived && j.Unique != "") {
			g.lastPlace = max(g.lastPlace+1, now.UnixMicro())
			j.Place = g.lastPlace - int64(j.Priority)*priorityLead.Microseconds()
		}
	}
	return g.takeRate(g.takeLocks(g.gather(g.admit(attempts, now), now)))
}

func (g *gates) admit(attempts []*attempt, now time.Time) []*attempt {
	var asked []*queue.Admission
	for _, a := range attempts {
		j := a.Job
		queued := j.Lock != "" && g.waiters && !a.claim.Woken && !a.deferred && !g.locked[j.Lock]
		if !queue.ChecksUnique(j) && j.Cache == "" && j.Debounce == "" && !queued && !a.onTrial {
			continue
		}
		a.admission = &queue.Admission{Claim: a.claim, Job: j, Trial: a.onTrial}
		if !a.deferred {
			a.admission.RunFor = g.policy.timeout(j)
		}
		// A job that was woken for a result or a debounce name has yet to queue up for its lock.
		if queued || j.Lock != "" && (j.Cache != "" || j.Debounce != "") && !a.deferred {
			a.admission.Place = j.Place
		}
		asked = append(asked, a.admission)
	}
	if len(asked) == 0 {
		return attempts
	}
	g.failed(g.owner.Admit(g.ctx, asked))

	return slices.DeleteFunc(attempts, func(a *attempt) bool {
		if a.admission == nil || a.admission.Answer == queue.Run && !a.deferred {
			return false
		}
		g.loop.settle(a, g.turnAway(a, now))
		return true
	})
}

// turnAway is what becomes of a job that Admit has not let start.
func (g *gates) turnAway(a *attempt, now time.Time) queue.Settlement {
	j := a.Job
	switch answer := a.admission.Answer; {
	case answer == queue.Replaced:
		return end(j, job.Replaced)
	case answer == queue.Duplicate && !j.Revived:
		return end(j, job.Duplicate)
	case a.deferred && answer != "":
		return a.settlement
	case answer == queue.Duplicate:
		// An operator has asked for this run, so it waits for its twin to end.
		return g.parkAside(a, queue.UniqueList(j))
	case answer == queue.NameKept:
		return g.parkAside(a, queue.DebounceList(j))
	case answer == queue.Cached:
		return g.policy.succeed(j, handler.Result{Output: a.admission.Result}, now)
	case answer == queue.Computing:
		return g.park(a, queue.CacheList(j))
	case answer == queue.Debouncing:
		return g.park(a, queue.DebounceList(j))
	case answer == queue.Behind:
		return g.park(a, queue.LockList(j))
	}
	return move(j, queue.PostponeJob(j, now.Add(gatePause)))
}

func (g *gates) park(a *attempt, list queue.WaitList) queue.Settlement {
	g.waiters = true
	return move(a.Job, queue.ParkJob(a.Job, list, a.wasParked))
}

// parkAside is park for a job that waits for another which may be behind it in its own lane.
func (g *gates) parkAside(a *attempt, list queue.WaitList) queue.Settlement {
	park := queue.ParkJob(a.Job, list, a.wasParked)
	g.waiters, park.LeavesLane = true, true
	return move(a.Job, park)
}

// putBack returns a job that has not had its run to the place that it came from.
func (g *gates) putBack(a *attempt) queue.Settlement {
	j := a.Job
	if j.Lock != "" && j.Place != 0 && (a.wasParked || g.waiters) && a.claim.Probe == nil {
		a.wasParked = true // From the front of the queue, it would be overtaken by the next waiter.
		return g.park(a, queue.LockList(j))
	}
	if !a.wasParked {
		j.Place = 0
	}
	requeue := queue.RequeueJob(j)
	if probe := a.claim.Probe; probe != nil {
		requeue.Index = &probe.Index
	}
	return move(j, requeue)
}

// release gives up what a settled attempt holds, and wakes the jobs that wait behind it.
func (g *gates) release(a *attempt) {
	j, s := a.Job, &a.settlement
	if a.lock != nil {
		g.releaseLock(a)
	}
	list, stays := nextWait(s)
	if !a.wasParked || stays && list == "" {
		return
	}
	// The job was woken, and the next waiter may have what this one has not taken.
	if j.Lock != "" && a.lock == nil && !g.locked[j.Lock] && list != queue.LockList(j) {
		s.Add(queue.Wake{List: queue.LockList(j)})
	}
	if j.Cache != "" && list != queue.CacheList(j) {
		s.Add(queue.Wake{List: queue.CacheList(j)})
	}
	if j.Debounce != "" && list != queue.DebounceList(j) {
		s.Add(queue.Wake{List: queue.DebounceList(j)})
	}
}

// nextWait reports whether a settled job keeps its place, and the wait list that it goes to, if any.
func nextWait(s *queue.Settlement) (list queue.WaitList, stays bool) {
	for _, effect := range s.Effects {
		switch effect := effect.(type) {
		case queue.Park:
			return effect.List, true
		case queue.Requeue, queue.Postpone:
			return "", true
		}
	}
	return "", false
}

func (g *gates) failed(err error) {
	if err != nil {
		g.loop.blocked("cannot check a limit, a lock or a marker; the jobs that need it wait", err)
	}
}
