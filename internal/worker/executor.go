package worker

import (
	"sync"
	"time"

	"go.uber.org/zap"

	"jobd/internal/handler"
)

// executor hands attempts to the handler, times them out and stops them. It has a lock
// of its own, so that work can finish, time out and be stopped while the loop waits for Redis.
type executor struct {
	pool *Pool
	// running counts the attempts that were started and not yet collected. Only the loop uses it.
	running int
	// changed gets a signal when an attempt has finished or the handler has more room.
	changed chan struct{}
	// handover is held while attempts are active but not yet the handler's, which
	// would ignore the one Stop that each of them gets.
	handover sync.Mutex
	reports  reports
	logs     dueLogs

	mu       sync.Mutex
	active   []*attempt // in no order
	finished []*attempt
	alarm    *time.Timer
	alarmAt  time.Time
	tasks    []*handler.Task // scratch for start
}

func newExecutor(pool *Pool, queue string, log *zap.Logger) *executor {
	e := &executor{pool: pool, changed: make(chan struct{}, 1), alarmAt: never}
	e.reports = reports{queue: queue, log: log, wake: e.wake}
	e.reports.caughtUp.L = &e.reports.mu
	return e
}

func (e *executor) start(attempts []*attempt, policy *Policy) {
	e.handover.Lock()
	defer e.handover.Unlock()
	h, now := e.pool.use(len(attempts)), time.Now()
	e.tasks = e.tasks[:0]
	e.mu.Lock()
	for _, a := range attempts {
		e.active = append(e.active, a)
		a.started, a.handler, a.number, a.timesOut = now, h, len(e.active), never
		a.Queue, a.Reporter, a.Clock, a.executor = policy.Queue, a, a, e
		a.Deadline = now.Add(policy.timeout(a.Job))
		e.tasks = append(e.tasks, &a.Task)
	}
	e.mu.Unlock()
	e.running += len(attempts)
	h.Start(e.tasks)
	clear(e.tasks)
	e.mu.Lock()
	for _, a := range attempts {
		if !a.Gathered {
			e.timeOutAt(a, a.Deadline)
		}
	}
	e.mu.Unlock()
	for _, a := range attempts {
		if a.unwanted {
			e.stop(a, withdrawn)
		}
	}
}

// Begin implements handler.Clock.
func (a *attempt) Begin() {
	e, now := a.executor, time.Now()
	e.mu.Lock()
	defer e.mu.Unlock()
	timeout := a.Deadline.Sub(a.started)
	a.began, a.started, a.Deadline = a.began.Add(now.Sub(a.started)), now, now.Add(timeout)
	e.timeOutAt(a, a.Deadline)
}

// flush has the handlers begin the attempts that they are still gathering.
func (e *executor) flush() {
	gatherers := map[handler.Gatherer]bool{}
	e.mu.Lock()
	for _, a := range e.active {
		if g, ok := a.handler.Handler.(handler.Gatherer); ok {
			gatherers[g] = true
		}
	}
	e.mu.Unlock()
	for g := range gatherers {
		g.Flush()
	}
}

// finish takes tasks whose handler is done with them, on any goroutine.
func (e *executor) finish(tasks []*handler.Task) {
	now := time.Now()
	e.mu.Lock()
	for _, task := range tasks {
		a, last := task.Reporter.(*attempt), len(e.active)-1
		e.active[a.number-1], e.active[last].number = e.active[last], a.number
		e.active[last], e.active, a.number = nil, e.active[:last], 0
		a.took = now.Sub(a.started)
		e.finished = append(e.finished, a)
	}
	e.mu.Unlock()
	e.wake()
}

func (e *executor) wake() { signal(e.changed) }

// collect takes the attempts that have finished. It reuses the slice that it last returned.
func (e *executor) collect(reused []*attempt) []*attempt {
	clear(reused)
	e.mu.Lock()
	finished := e.finished
	e.finished = reused[:0]
	e.mu.Unlock()
	e.running -= len(finished)
	for _, a := range finished {
		if a.Result.Until.After(a.Deadline) {
			a.Deadline = a.Result.Until
		}
		if a.report != nil {
			e.reports.finish(a)
		}
	}
	if len(finished) > 0 {
		e.pool.release(finished)
	}
	return finished
}

// stop ends an attempt early. The first cause stands, but a withdrawal hurries an earlier stop.
func (e *executor) stop(a *attempt, why cause) {
	e.mu.Lock()
	active, earlier := a.number > 0, a.stopped
	if active && earlier == notStopped {
		a.stopped = why
	}
	e.mu.Unlock()
	if active {
		e.reports.release(a)
	}
	switch {
	case active && why == withdrawn && earlier != withdrawn:
		a.handler.Stop(&a.Task, handler.Urgent)
	case active && earlier == notStopped:
		a.handler.Stop(&a.Task, handler.Patient)
	}
}

// withdraw stops an attempt. One that has yet to start is stopped when it does.
func (e *executor) withdraw(a *attempt) {
	e.handover.Lock()
	defer e.handover.Unlock()
	a.unwanted = true
	e.stop(a, withdrawn)
}

func (e *executor) withdrawAll() { e.stopIf(withdrawn, func(*attempt) bool { return true }) }

func (e *executor) stopIf(why cause, chosen func(*attempt) bool) {
	e.handover.Lock()
	defer e.handover.Unlock()
	var some []*attempt
	e.mu.Lock()
	for _, a := range e.active {
		if chosen(a) {
			some = append(some, a)
		}
	}
	e.mu.Unlock()
	for _, a := range some {
		e.stop(a, why)
	}
}
