package scheduler

import (
	"context"
	"sync"
	"time"
)

const (
	poolSize = 4
	// slowAfter is when a task stops counting against poolSize, so that a Cluster
	// node that does not answer holds up only its own queues.
	slowAfter = 50 * time.Millisecond
)

// pool runs tasks a few at a time. It has no goroutine while it has no work.
type pool struct {
	mu      sync.Mutex
	waiting []*task
	workers int
}

// task is a function that runs after each wake, and never beside itself.
type task struct {
	pool *pool
	run  func()

	// These are guarded by the pool's mutex.
	active, again bool
	stopped       chan struct{} // made by stop, and closed once the task is not active
}

func (t *task) wake() {
	p := t.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if t.again = t.stopped == nil; t.again && !t.active {
		t.active = true
		p.waiting = append(p.waiting, t)
		p.addWorker()
	}
}

// stop prevents further runs, and waits for one that has begun until ctx ends.
func (t *task) stop(ctx context.Context) {
	t.pool.mu.Lock()
	active := t.active
	t.stopped, t.again = make(chan struct{}), false
	t.pool.mu.Unlock()
	if active {
		select {
		case <-t.stopped:
		case <-ctx.Done():
		}
	}
}

// addWorker needs the mutex.
func (p *pool) addWorker() {
	if p.workers < poolSize && len(p.waiting) > 0 {
		p.workers++
		go p.work()
	}
}

func (p *pool) work() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.waiting) > 0 {
		t := p.waiting[0]
		p.waiting = p.waiting[1:]
		replaced := t.again && p.runUnlocked(t)
		if t.active = t.again; t.active {
			p.waiting = append(p.waiting, t)
		} else if t.stopped != nil {
			close(t.stopped)
		}
		if replaced {
			p.addWorker()
			return
		}
	}
	p.workers--
}

// runUnlocked reports whether the task was so slow that its worker lost its place.
func (p *pool) runUnlocked(t *task) (replaced bool) {
	t.again = false
	p.mu.Unlock()
	defer p.mu.Lock()
	slow := time.AfterFunc(slowAfter, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.workers--
		p.addWorker()
	})
	t.run()
	return !slow.Stop()
}
