package worker

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"jobd/internal/handler"
)

// NewHandler builds a pool's handler.
type NewHandler func(handler.Listener) (handler.Handler, error)

var errSuperseded = errors.New("the workers were replaced once more, or stopped, before these were ready")

// Pool is one handler and its slots, for the queues that share them. A queue that is in no pool has one to itself.
type Pool struct {
	// shares has one for each loop. The slice is replaced and never changed, so it can be read without the mutex.
	shares  atomic.Pointer[[]*share]
	closing sync.WaitGroup

	mu sync.Mutex
	allotment
	// current takes new attempts. One that it has replaced closes after its last.
	current *handlerInUse
	// abandon ends the wait for a handler that is starting.
	abandon context.CancelCauseFunc
	closed  bool
}

// handlerInUse is a handler and how many attempts it has.
type handlerInUse struct {
	handler.Handler
	pool *Pool
	busy int // guarded by the pool's mutex
	// changed gets a signal whenever the handler's room may have grown.
	changed chan struct{}
}

// NewPool builds the handler of a pool with so many slots. The caller closes it once its workers have ended.
func NewPool(size int, build NewHandler) (*Pool, error) {
	p := &Pool{allotment: allotment{size: size}, abandon: func(error) {}}
	p.shares.Store(new([]*share))
	h, err := p.build(build)
	p.current = h
	return p, err
}

func (p *Pool) build(build NewHandler) (*handlerInUse, error) {
	h := &handlerInUse{pool: p, changed: make(chan struct{}, 1)}
	var err error
	h.Handler, err = build(h)
	return h, err
}

// Resize leaves the jobs alone that no longer fit.
func (p *Pool) Resize(size int) {
	p.mu.Lock()
	p.size = size
	p.mu.Unlock()
	p.wakeAll()
}

// Replace builds another handler, and returns a function that puts it in the present one's place once it can
// take a job. If it fails to start, the present one stays, unless that cannot take a job either. Running jobs
// finish where they are. The caller has to call the function.
func (p *Pool) Replace(ctx context.Context, build NewHandler) (takeOver func() error, err error) {
	h, err := p.build(build)
	if err != nil {
		return nil, err
	}
	ctx, abandon := context.WithCancelCause(ctx)
	p.mu.Lock()
	p.abandon(errSuperseded)
	if p.abandon = abandon; p.closed {
		abandon(errSuperseded)
	}
	p.mu.Unlock()

	return func() error {
		defer abandon(nil)
		err := h.awaitRoom(ctx)
		p.mu.Lock()
		unused, old := h, p.current
		if ctx.Err() == nil && (err == nil || old.busy == 0 && old.Room() == 0) {
			p.current, unused = h, old
		} else if err == nil {
			err = context.Cause(ctx)
		}
		idle := unused.busy == 0
		if idle && unused == old {
			p.closing.Go(old.Close)
		}
		p.mu.Unlock()
		if unused == h {
			h.Close()
		} else if gatherer, ok := old.Handler.(handler.Gatherer); ok {
			gatherer.Flush()
		}
		p.wakeAll()
		return err
	}, nil
}

func (h *handlerInUse) awaitRoom(ctx context.Context) error {
	starter, starts := h.Handler.(handler.Starter)
	for starts && h.Room() == 0 {
		if err := starter.StartError(); err != nil {
			return err
		}
		select {
		case <-h.changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Close waits until the pool's handlers have ended.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	p.abandon(errSuperseded)
	h := p.current
	p.mu.Unlock()
	h.Close()
	p.closing.Wait()
}

// use returns the handler for so many new attempts.
func (p *Pool) use(attempts int) *handlerInUse {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current.busy, p.running = p.current.busy+attempts, p.running+attempts
	return p.current
}

// release takes attempts that their handlers have finished.
func (p *Pool) release(finished []*attempt) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running -= len(finished); p.isolating != nil {
		p.isolating.wake()
	}
	for _, a := range finished {
		if a.handler.busy--; a.handler.busy == 0 && a.handler != p.current {
			p.closing.Go(a.handler.Close)
		}
	}
}

func (p *Pool) wakeAll() {
	for _, s := range *p.shares.Load() {
		s.wake()
	}
}

// Finished implements handler.Listener. It passes each run of one queue's tasks on together.
func (h *handlerInUse) Finished(tasks ...*handler.Task) {
	executorOf := func(task *handler.Task) *executor { return task.Reporter.(*attempt).executor }
	for len(tasks) > 0 {
		e, n := executorOf(tasks[0]), 1
		for n < len(tasks) && executorOf(tasks[n]) == e {
			n++
		}
		e.finish(tasks[:n])
		tasks = tasks[n:]
	}
}

// RoomGrew implements handler.Listener.
func (h *handlerInUse) RoomGrew() {
	signal(h.changed)
	h.pool.wakeAll()
}

func signal(to chan struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}
