// Package worker serves one queue: it claims jobs, hands them to the handler and
// settles them.
package worker

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"jobd/internal/handler"
	"jobd/internal/lease"
	"jobd/internal/queue"
)

// Observer is told what happens to jobs, on the worker's goroutine.
type Observer interface {
	// Started gives how long a job was ready before its attempt began.
	Started(wait time.Duration)
	// Recorded gives a settlement with an outcome, once Redis has it. Its Took counts if it Ran.
	Recorded(s *queue.Settlement)
}

// NewHandler builds a queue's handler.
type NewHandler func(handler.Listener) (handler.Handler, error)

// Options is what a worker needs.
type Options struct {
	Store   *queue.Store
	Queue   *queue.Queue
	Lease   *lease.Keeper
	Policy  Policy
	Handler NewHandler
	// Scheduled is told when the worker has added an entry that is due after wait.
	Scheduled func(wait time.Duration)
	// Forward is told when the worker has added to the queue's outbox.
	Forward  func()
	Observer Observer
	Log      *zap.Logger

	// Abort ends when a shutdown's grace is over: running jobs are stopped and put back.
	Abort context.Context
	// Quit ends when a shutdown can wait for Redis no longer. What the worker
	// still holds is then left to the reaper.
	Quit context.Context
}

// Worker serves a queue under each of the instance's terms in turn.
type Worker struct {
	Options
	running *running
	change  atomic.Pointer[change]
}

type change struct {
	policy  Policy
	handler NewHandler
}

// New builds the worker and its handler.
func New(o Options) (*Worker, error) {
	w := &Worker{Options: o, running: newRunning()}
	return w, w.running.use(o.Handler)
}

// Reconfigure gives later jobs another policy and, unless it is nil, another
// handler. One goroutine calls it.
func (w *Worker) Reconfigure(policy Policy, handler NewHandler) {
	if unseen := w.change.Swap(nil); unseen != nil && handler == nil {
		handler = unseen.handler
	}
	w.change.Store(&change{policy, handler})
	w.running.RoomGrew()
}

// applyChange runs on the worker's own goroutine, and reports whether there was one.
func (w *Worker) applyChange() bool {
	c := w.change.Swap(nil)
	if c == nil {
		return false
	}
	w.Policy = c.policy
	if c.handler != nil {
		if err := w.running.use(c.handler); err != nil {
			w.Log.Error("cannot use the new handler; the old one stays", zap.Error(err))
		}
	}
	return true
}

// Run serves the queue until ctx ends, and then until its running jobs have ended.
func (w *Worker) Run(ctx context.Context) {
	defer w.running.close()
	defer context.AfterFunc(w.Abort, w.running.withdrawAll)()
	for term := w.Lease.Await(ctx); term != nil; term = w.Lease.Await(ctx) {
		newShift(w, term).run(ctx)
	}
}
