package scheduler

import (
	"context"
	"sync/atomic"

	"jobd/internal/admin"
	"jobd/internal/queue"
)

// agendaPolls is how many polls pass between two looks at a queue's agenda. An instance knows of
// what it has put there itself, so such a look only finds what another instance or a command has left.
const agendaPolls = 3

// agenda resumes a queue's suspended jobs when their time has come, and finds its workflows' unfinished work.
type agenda struct {
	timedTask
	queue *queue.Queue
	mover *Mover
	// chores may take long, and so is a task of its own.
	chores task

	// idle says that the agenda was empty.
	idle                 atomic.Bool
	failed, choresFailed bool
}

func newAgenda(m *Mover, q *queue.Queue) *agenda {
	a := &agenda{queue: q, mover: m}
	a.chores = task{pool: &m.scheduler.pool, run: func() {
		err := admin.DoChores(m.scheduler.ctx, q)
		m.complain("cannot cancel or retry the children of a job; will keep trying", err, a.choresFailed)
		a.choresFailed = err != nil
	}}
	a.task = task{pool: &m.scheduler.pool, run: func() {
		err := a.pass(m.scheduler.ctx)
		m.complain("cannot resume suspended jobs; will keep trying", err, a.failed)
		if a.failed = err != nil; a.failed {
			a.idle.Store(false)
		}
	}}
	return a
}

func (a *agenda) pass(ctx context.Context) error {
	expected := a.takeDue()
	found, err := a.queue.ReadAgenda(ctx, a.idle.Load() && !expected)
	if err != nil {
		return err
	}
	a.idle.Store(found == queue.Agenda{})
	if found.Work {
		a.mover.Forward()
		a.chores.wake()
	}
	more, wait := !found.Next.IsZero(), found.Next.Sub(a.queue.Now())
	if found.Work || more && wait <= 0 {
		if more, wait, err = a.queue.Resume(ctx); err != nil {
			return err
		}
	}
	if more {
		a.expectBatch(wait)
	}
	return nil
}
