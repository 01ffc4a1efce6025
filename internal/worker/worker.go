// Package worker serves queues: it claims jobs, hands them to the handler and settles them.
//
// A queue's loop (loop.go) asks the planner (plan.go) for its next call to Redis, and makes it
// (calls.go). Claimed jobs are dispatched (dispatch.go) through the gates (gates.go) to the
// executor (executor.go). The policy (policy.go) judges those that have finished (outcomes.go).
package worker

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"jobd/internal/fleet"
	"jobd/internal/handler"
	"jobd/internal/queue"
	"jobd/internal/store"
)

// Observer is told what happens to jobs, on the worker's goroutine.
type Observer interface {
	// Started gives how long a job was ready before its attempt began.
	Started(wait time.Duration)
	// Recorded gives an outcome, once Redis has it. Its Took counts if it Ran.
	Recorded(r *queue.Report)
}

// NewHandler builds a queue's handler.
type NewHandler func(handler.Listener) (handler.Handler, error)

// Options is what a worker needs.
type Options struct {
	Shared  *Shared
	Store   *store.Store
	Queue   *queue.Queue
	Lease   *fleet.Keeper
	Policy  Policy
	Handler NewHandler
	// Scheduled is told when the worker has added an entry that is due after wait.
	Scheduled func(wait time.Duration)
	// Agenda is told when the queue's workflows have something to do after wait.
	Agenda func(wait time.Duration)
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

// Shared is what the workers of one instance have in common.
type Shared struct {
	listeners *listeners
	probation probation
	errors    errorAllowance
}

// NewShared returns the shared parts for workers on this store.
func NewShared(db *store.Store) *Shared {
	return &Shared{listeners: newListeners(db), errors: errorAllowance{memoryUsed: db.MemoryUsed}}
}

// Close ends what the workers have left running, once they have all ended.
func (s *Shared) Close() { s.listeners.close() }

// Worker serves a queue under each of the instance's leases, one after another.
type Worker struct {
	Options
	slots    slots
	executor *executor
	breakers *breakers
	change   atomic.Pointer[change]
}

type change struct {
	policy  Policy
	handler NewHandler
}

// New builds the worker and its handler. The caller goes on to call Run.
func New(o Options) (*Worker, error) {
	w := &Worker{Options: o, executor: newExecutor(o.Policy.Queue, o.Log)}
	w.breakers = newBreakers(&w.Policy, o.Log)
	if err := w.executor.use(o.Handler); err != nil {
		return nil, err
	}
	o.Shared.listeners.count(1)
	return w, nil
}

// Reconfigure gives later jobs another policy and, unless it is nil, another
// handler. One goroutine calls it.
func (w *Worker) Reconfigure(policy Policy, handler NewHandler) {
	if unseen := w.change.Swap(nil); unseen != nil && handler == nil {
		handler = unseen.handler
	}
	w.change.Store(&change{policy, handler})
	w.executor.RoomGrew()
}

// applyChange runs on the worker's own goroutine, and reports whether there was one.
func (w *Worker) applyChange() bool {
	c := w.change.Swap(nil)
	if c == nil {
		return false
	}
	w.Policy = c.policy
	if c.handler != nil {
		if err := w.executor.use(c.handler); err != nil {
			w.Log.Error("cannot use the new handler; the old one stays", zap.Error(err))
		}
	}
	return true
}

// Run serves the queue until ctx ends, and then until its running jobs have ended.
func (w *Worker) Run(ctx context.Context) {
	defer w.Shared.listeners.count(-1)
	defer w.executor.close()
	defer context.AfterFunc(w.Abort, w.executor.withdrawAll)()
	for lease := w.Lease.Await(ctx); lease != nil; lease = w.Lease.Await(ctx) {
		newLoop(w, lease).run(ctx)
	}
}
