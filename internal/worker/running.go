package worker

import (
	"sync"
	"time"

	"jobd/internal/handler"
	"jobd/internal/lock"
	"jobd/internal/queue"
)

// cause is why jobd stopped an attempt.
type cause uint8

const (
	notStopped cause = iota
	timedOut
	cancelled
	// withdrawn is for reasons that are not the job's: a shutdown, or a lease that ended.
	withdrawn
)

// attempt is a claim on its way through the worker.
type attempt struct {
	handler.Task
	claim      *queue.Claim
	handler    *crew
	settlement queue.Settlement

	admission   *queue.Admission
	slotted     bool // it holds a slot of a fleet-wide limit
	lock        *lock.Lock
	stopKeeping func()

	started  time.Time
	took     time.Duration
	timer    *time.Timer
	stopped  cause // guarded by running.mu
	unwanted bool  // guarded by running.handover
}

// crew is a handler and how many attempts it has.
type crew struct {
	handler.Handler
	busy int
}

// running is the attempts that a handler has. It has a lock of its own, so that
// work can finish, time out and be stopped while the worker's loop waits for Redis.
type running struct {
	// handler takes new attempts. One that it replaced closes after its last.
	handler *crew
	closing sync.WaitGroup
	// news gets a signal when an attempt has finished or the handler has more room.
	news chan struct{}
	// handover is held while attempts are active but not yet the handler's, which
	// would ignore the one Stop that each of them gets.
	handover sync.Mutex

	mu       sync.Mutex
	active   map[*handler.Task]*attempt
	finished []*attempt
	tasks    []*handler.Task // scratch for start
}

func newRunning() *running {
	return &running{news: make(chan struct{}, 1), active: map[*handler.Task]*attempt{}}
}

func (r *running) use(build NewHandler) error {
	h, err := build(r)
	if err != nil {
		return err
	}
	old := r.handler
	r.handler = &crew{Handler: h}
	if old != nil {
		r.closeIfSpent(old)
	}
	return nil
}

func (r *running) closeIfSpent(c *crew) {
	if c != r.handler && c.busy == 0 {
		r.closing.Go(c.Close)
	}
}

func (r *running) close() {
	r.handler.Close()
	r.closing.Wait()
}

func (r *running) start(attempts []*attempt, policy *Policy) {
	r.handover.Lock()
	defer r.handover.Unlock()
	now := time.Now()
	r.tasks = r.tasks[:0]
	r.mu.Lock()
	for _, a := range attempts {
		a.started, a.handler, r.active[&a.Task] = now, r.handler, a
		a.Deadline = now.Add(policy.timeout(a.Job))
		r.tasks = append(r.tasks, &a.Task)
	}
	r.mu.Unlock()
	r.handler.busy += len(attempts)
	r.handler.Start(r.tasks)
	clear(r.tasks)
	for _, a := range attempts {
		a.timer = time.AfterFunc(policy.timeout(a.Job), func() { r.stop(a, timedOut) })
		if a.unwanted {
			r.stop(a, withdrawn)
		}
	}
}

// Finished implements handler.Listener.
func (r *running) Finished(tasks ...*handler.Task) {
	now := time.Now()
	r.mu.Lock()
	for _, task := range tasks {
		a := r.active[task]
		delete(r.active, task)
		a.took = now.Sub(a.started)
		r.finished = append(r.finished, a)
	}
	r.mu.Unlock()
	r.RoomGrew()
}

// RoomGrew implements handler.Listener.
func (r *running) RoomGrew() {
	select {
	case r.news <- struct{}{}:
	default:
	}
}

// collect takes the attempts that have finished. It reuses the slice that it last returned.
func (r *running) collect(spent []*attempt) []*attempt {
	clear(spent)
	r.mu.Lock()
	finished := r.finished
	r.finished = spent[:0]
	r.mu.Unlock()
	for _, a := range finished {
		a.timer.Stop()
		a.handler.busy--
		r.closeIfSpent(a.handler)
	}
	return finished
}

// stop ends an attempt early. The first cause stands.
func (r *running) stop(a *attempt, why cause) {
	r.mu.Lock()
	first := r.active[&a.Task] != nil && a.stopped == notStopped
	if first {
		a.stopped = why
	}
	r.mu.Unlock()
	if first {
		a.handler.Stop(&a.Task)
	}
}

// withdraw stops an attempt. One that has yet to start is stopped when it does.
func (r *running) withdraw(a *attempt) {
	r.handover.Lock()
	defer r.handover.Unlock()
	a.unwanted = true
	r.stop(a, withdrawn)
}

func (r *running) withdrawAll() { r.stopIf(withdrawn, func(*attempt) bool { return true }) }

func (r *running) stopIf(why cause, chosen func(*attempt) bool) {
	r.handover.Lock()
	defer r.handover.Unlock()
	var some []*attempt
	r.mu.Lock()
	for _, a := range r.active {
		if chosen(a) {
			some = append(some, a)
		}
	}
	r.mu.Unlock()
	for _, a := range some {
		r.stop(a, why)
	}
}
