package scheduler

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"jobd/internal/queue"
	"jobd/internal/sleep"
	"jobd/internal/store"
)

const (
	// minPause gathers jobs that fall due close together into one call.
	minPause = 5 * time.Millisecond
	// After a pass with so many ends or jobs, a pause lets the next gather more, which costs Redis less for each.
	busyPass, pauseAfterEnds, pauseAfterJobs = 32, 15 * time.Millisecond, 3 * time.Millisecond
	// lastRelay is how long a mover that closes tries to empty its outbox.
	lastRelay = time.Second
)

// Mover promotes the entries of one scheduled set, and empties one outbox whenever this
// instance has added to it. What a dead instance left in an outbox is the reaper's.
type Mover struct {
	scheduler *Scheduler
	set       *queue.ScheduledSet
	outbox    queue.Outbox
	log       *zap.Logger

	promoting timedTask
	relaying  task
	agenda    *agenda // nil for scheduled:jobs
	// idle says that the scheduled set was empty, and that nothing is left to do for it.
	idle        atomic.Bool
	relayFailed atomic.Bool
	steps       atomic.Int64 // of Redis's clock, as far as they have been dealt with

	// These belong to the task that promotes.
	failed  bool
	repairs []time.Time // when the repairs after a step back are due
	retimed int
}

func (s *Scheduler) newMover(set *queue.ScheduledSet, outbox queue.Outbox, log *zap.Logger) *Mover {
	m := &Mover{scheduler: s, set: set, outbox: outbox, log: log}
	m.promoting.task = task{pool: &s.pool, run: func() {
		err := m.pass(s.ctx)
		m.complain("cannot move due jobs; will keep trying", err, m.failed)
		m.failed = err != nil
		m.idle.Store(err == nil && set.Empty() && len(m.repairs) == 0)
	}}
	m.relaying = task{pool: &s.pool, run: func() {
		p, err := outbox.Pass(s.ctx)
		switch {
		case p.More && err == nil:
			m.Forward()
		case p.Ends >= busyPass:
			sleep.For(s.ctx, pauseAfterEnds)
		case p.Jobs >= busyPass:
			sleep.For(s.ctx, pauseAfterJobs)
		}
		m.complain("cannot pass jobs on to their queue; will keep trying", err, m.relayFailed.Swap(err != nil))
	}}
	return m
}

// complain logs the first of a run of failures. The lease reports outages for everyone.
func (m *Mover) complain(message string, err error, failedBefore bool) {
	if err != nil && !failedBefore && m.scheduler.ctx.Err() == nil && !store.Transient(err) {
		m.log.Error(message, zap.Error(err))
	}
}

// Forward says that the outbox has a new batch.
func (m *Mover) Forward() { m.relaying.wake() }

// Expect says that an entry is due after the wait, which may be sooner than a poll would notice.
func (m *Mover) Expect(wait time.Duration) { m.promoting.expect(wait) }

// ExpectAgenda is Expect for the queue's workflows.
func (m *Mover) ExpectAgenda(wait time.Duration) { m.agenda.expect(wait) }

// pass promotes one batch. Unless something is known to be due, it first asks with a plain read.
func (m *Mover) pass(ctx context.Context) error {
	// A call that failed may have filled the outbox before its reply was lost.
	due := m.promoting.takeDue() || m.failed
	if err := m.repair(ctx); err != nil {
		return err
	}
	if !due {
		if due, err := m.set.DueWithin(ctx, horizon); err != nil || !due {
			return err
		}
	}
	p, err := m.set.Promote(ctx, horizon)
	if err != nil {
		return err
	}
	if p.More {
		m.promoting.expectBatch(p.Wait)
	}
	if m.set.Shared() {
		m.Forward()
	}
	return nil
}

// Close stops the mover, and delivers the batches that came last.
func (m *Mover) Close() {
	s := m.scheduler
	s.mu.Lock()
	delete(s.movers, m)
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), lastRelay)
	defer cancel()
	_ = m.outbox.Relay(ctx) // Otherwise the reaper does.
	// A call that Redis leaves unanswered must not hold up a shutdown. It is safe to let it run.
	m.promoting.stop(ctx)
	m.relaying.stop(ctx)
	if m.agenda != nil {
		m.agenda.stop(ctx)
		m.agenda.chores.stop(ctx)
	}
}
