// Package worker serves queues: it claims jobs, hands them to the handler and settles them.
//
// A queue's loop (loop.go) asks the planner (plan.go) for its next call to Redis, and makes it
// (calls.go). Claimed jobs are dispatched (dispatch.go) through the gates (gates.go) to the
// executor (executor.go). The policy (policy.go) judges those that have finished (outcomes.go).
// The handler and the slots belong to a pool (pool.go), which its queues share by weight (allotment.go).
package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"jobd/internal/fleet"
	"jobd/internal/queue"
	"jobd/internal/store"
	"jobd/internal/tracing"
)

// Observer is told what happens to jobs, on the worker's goroutine.
type Observer interface {
	// Started gives how long a job was ready before its attempt began.
	Started(wait time.Duration)
	// Recorded gives an outcome, once Redis has it. Its Took counts if it Ran.
	Recorded(r *queue.Report)
}

// Options is what a worker needs.
type Options struct {
	Shared *Shared
	Store  *store.Store
	Queue  *queue.Queue
	Lease  *fleet.Keeper
	Policy Policy
	Pool   *Pool
	// Scheduled is told when the worker has added an entry that is due after wait.
	Scheduled func(wait time.Duration)
	// Agenda is told when the queue's workflows have something to do after wait.
	Agenda func(wait time.Duration)
	// Forward is told when the worker has added to the queue's outbox.
	Forward  func()
	Observer Observer
	// Tracer is nil while tracing is off.
	Tracer *tracing.Tracer
	Log    *zap.Logger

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
	memory    memoryWatch
	busiest   busiest
}

// NewShared returns the shared parts for workers on this store.
func NewShared(db *store.Store) *Shared {
	return &Shared{listeners: newListeners(db), errors: errorAllowance{memoryUsed: db.MemoryUsed}, memory: memoryWatch{used: db.MemoryUsed}}
}

// Close ends what the workers have left running, once they have all ended.
func (s *Shared) Close() { s.listeners.close() }

// Worker serves a queue under each of the instance's leases, one after another.
type Worker struct {
	Options
	executor *executor
	breakers *breakers
	troubles troubles
	trimmer  *trimmer
	change   atomic.Pointer[Policy]
}

// New builds the worker. The caller goes on to call Run.
func New(o Options) *Worker {
	w := &Worker{Options: o, executor: newExecutor(o.Pool, o.Policy.Queue, o.Log)}
	w.trimmer = newTrimmer(o.Queue, &o.Shared.memory, o.Policy.Keeping)
	w.breakers = newBreakers(&w.Policy, o.Log)
	w.troubles.keys = map[string]trouble{}
	o.Shared.listeners.count(1)
	return w
}

// Reconfigure gives later jobs another policy.
func (w *Worker) Reconfigure(policy Policy) {
	w.change.Store(&policy)
	w.executor.wake()
}

// applyChange runs on the worker's own goroutine, and reports whether there was one.
func (w *Worker) applyChange() bool {
	policy := w.change.Swap(nil)
	if policy != nil {
		w.Policy = *policy
	}
	return policy != nil
}

// Run serves the queue until ctx ends, and then until its running jobs have ended.
func (w *Worker) Run(ctx context.Context) {
	w.troubles.change(func() { w.troubles.running = true })
	defer w.Shared.listeners.count(-1)
	defer context.AfterFunc(w.Abort, w.executor.withdrawAll)()
	var trimming sync.WaitGroup
	defer trimming.Wait()
	trimming.Go(func() { w.trimmer.run(ctx) })
	for lease := w.Lease.Await(ctx); lease != nil; lease = w.Lease.Await(ctx) {
		newLoop(w, lease).run(ctx)
	}
}
