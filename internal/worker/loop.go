package worker

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"jobd/internal/events"
	"jobd/internal/fleet"
	"jobd/internal/queue"
)

// leaseCheck is how often a loop looks at a lease that is too short to start jobs under.
const leaseCheck = 100 * time.Millisecond

// loop serves one queue under one lease. One goroutine runs it, with one call to Redis in
// flight: each exchange settles what has finished and claims as many jobs as there are free
// slots, so the batches grow with the load. Under the highest load there are two: see overlap.go.
type loop struct {
	*Worker
	lease    *fleet.Lease
	owner    *queue.Owner
	plan     *planner
	seat     *seat
	gates    *gates
	listener *listener
	lineup   lineup
	guard    leaseGuard

	// errands are calls that precede the next exchange. They are kept while Redis is away.
	errands []func(context.Context) error
	// trial is the attempt on trial until trialEnds, if it is this queue's.
	trial     *attempt
	trialEnds time.Time

	// streaming says that the last exchange has found a backlog of jobs that need no gate, and that no other instance takes.
	streaming bool

	clockSteps  int64
	waitsOffset int64
	// These limit the logging of Redis's refusals, and of handlers' likely mistakes.
	refusals, mistakes rate.Sometimes

	finished, starting []*attempt // reused
}

func newLoop(w *Worker, lease *fleet.Lease) *loop {
	l := &loop{
		Worker: w, lease: lease, owner: w.Queue.Owner(lease.Name), plan: newPlanner(), seat: w.Pool.join(w.executor.wake),
		listener:   w.Shared.listeners.add(w.Queue, lease.Name),
		clockSteps: w.Queue.Steps(), trialEnds: never, refusals: rate.Sometimes{Interval: logInterval}, mistakes: rate.Sometimes{Interval: logInterval},
	}
	l.gates = newGates(w.Quit, w.Queue, l.owner, &w.Policy, l)
	l.guard = leaseGuard{lease: lease, executor: w.executor}
	l.applyPolicy()
	return l
}

func (l *loop) applyPolicy() {
	p := &l.Policy
	l.owner.Limit(p.MaxRunning, p.PerKey)
	l.seat.setWeight(p.Weight)
	l.gates.applyPolicy()
	l.guard.applyPolicy(p)
	l.plan.keyed = p.PerKey != nil
	l.owner.Keep(p.Keeping)
	l.trimmer.set(p.Keeping)
	l.later(l.Queue.ReopenLanes)
	l.later(func(ctx context.Context) error { return l.Queue.ShareKeeping(ctx, p.Keeping) })
	l.later(func(ctx context.Context) error { return events.SetHistory(ctx, l.Queue, p.History) })
}

// run serves the queue until ctx ends and its jobs have, or until the lease is lost.
func (l *loop) run(ctx context.Context) {
	defer l.leave()
	defer context.AfterFunc(l.lease.Context(), l.executor.withdrawAll)()
	alarm := time.NewTimer(0)
	defer alarm.Stop()

	for l.lease.Context().Err() == nil && l.Quit.Err() == nil {
		if !l.plan.draining && ctx.Err() != nil {
			l.listener.close()
			l.plan.drain()
			l.executor.flush()
		}
		if l.applyChange() {
			l.applyPolicy()
		}
		if steps := l.Queue.Steps(); steps != l.clockSteps {
			l.clockSteps = steps
			l.later(l.Queue.ReopenLanes) // Their turns are times on Redis's clock.
		}
		l.finishOverlapped()
		l.collect()
		l.storeReports()
		l.storeLogs()
		now := time.Now()
		isolationAt := l.isolate(now)
		own, roomAt := l.room(now)
		l.troubles.followBreaker(l.breakers.queue)
		out, coming := l.owner.Out()
		asked := need{room: own, held: l.owner.Claims() + coming, hasJobs: l.plan.hasJobs(now)}
		s := situation{now: now, room: l.seat.ask(asked), competes: own > 0 && l.seat.isShared(), running: l.executor.running > 0, unsent: l.owner.Busy(), rateAt: l.gates.rateAt()}
		s.room = max(0, s.room-coming)
		if !s.running && l.owner.Claims() == 0 && l.plan.finished(s) {
			return
		}

		switch next := l.plan.next(s); next.call {
		case callExchange:
			if l.overlap(s.room, now) {
				break
			}
			if out > 0 {
				<-l.executor.changed // Its reply sends a signal too.
				break
			}
			if asked.reserves = true; s.competes {
				s.room = l.seat.ask(asked)
			}
			l.exchange(s.room)
		case callRead:
			l.read()
		case callPoll:
			l.poll()
		case callCancels:
			l.stopCancelled()
		case callRate:
			l.gates.askRate()
		case noCall:
			if next.listen {
				l.listener.start(!next.take)
			}
			alarm.Reset(time.Until(earlier(next.wakeAt, roomAt, isolationAt)))
			l.sleep(ctx, alarm)
		}
	}
}

// room is how many jobs the queue's own limits let it claim now, and when that may grow with no event to say so.
func (l *loop) room(now time.Time) (int, time.Time) {
	switch {
	case l.plan.draining || l.lineup.active(now):
		return 0, never
	case !l.guard.holds():
		return 0, now.Add(leaseCheck)
	}
	room, at := l.breakers.queue.room(l.executor.running, now)
	return min(room, max(0, l.Policy.Concurrency-l.seat.taken), l.gates.rateLeft(), queue.MaxBatch), at
}

func (l *loop) sleep(ctx context.Context, alarm *time.Timer) {
	stopping := ctx.Done()
	if l.plan.draining {
		stopping = l.Quit.Done()
	}
	select {
	case <-l.executor.changed:
	case arrived := <-l.listener.ended:
		if l.listener.stopped(arrived); arrived {
			l.plan.arrived()
		}
	case <-alarm.C:
	case <-stopping:
	case <-l.lease.Context().Done():
	}
}

// leave waits for the handler to let go of every job, and then gives up the processing list.
func (l *loop) leave() {
	defer l.seat.leave()
	defer l.executor.close()
	defer l.gates.close()
	defer l.guard.close()
	l.listener.close()
	l.plan.drain()
	l.finishOverlapped()
	l.isolate(time.Now())
	l.seat.ask(need{held: l.owner.Claims()})
	l.executor.withdrawAll()
	for l.collect(); l.executor.running > 0; l.collect() {
		<-l.executor.changed
	}

	ctx, cancel := context.WithTimeout(l.Quit, time.Second)
	defer cancel()
	// The lease may have ended before this queue was fenced, and then what has finished still counts.
	for more := true; more; more = l.owner.Busy() {
		x, err := l.send(ctx, queue.Request{})
		if errors.Is(err, queue.ErrFenced) {
			break
		}
		if err != nil {
			if claims := l.owner.Claims(); claims > 0 {
				l.Log.Warn("leaving jobs unsettled; the reaper will recover them", zap.Int("jobs", claims))
			}
			return
		}
		l.dispatch(&x, false)
		l.account(&x)
	}
	_, _ = l.Queue.Reap(ctx, l.lease.Name) // Otherwise the reaper does the same later.
}
