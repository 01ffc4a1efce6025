package handler

import (
	"context"
	"math"
	"sync"
	"time"
)

// reuseTime is how long a goroutine goes on to take further tasks. A new one would have to grow its stack again.
const reuseTime = time.Second

// Each is the Handler for work that takes a goroutine for each task.
type Each struct {
	run      func(context.Context, *Task) Result
	listener Listener
	wg       sync.WaitGroup
	// next reaches a goroutine that has finished its task.
	next    chan work
	closing context.Context
	close   context.CancelFunc

	mu      sync.Mutex
	running map[*Task]context.CancelFunc
}

type work struct {
	ctx  context.Context
	task *Task
}

// NewEach returns a handler that calls run for each task. Stop cancels run's context.
func NewEach(run func(context.Context, *Task) Result, l Listener) *Each {
	e := &Each{run: run, listener: l, next: make(chan work), running: map[*Task]context.CancelFunc{}}
	e.closing, e.close = context.WithCancel(context.Background())
	return e
}

// Room implements Handler.
func (e *Each) Room() int { return math.MaxInt }

// Start implements Handler.
func (e *Each) Start(tasks []*Task) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, task := range tasks {
		ctx, cancel := context.WithCancel(context.Background())
		e.running[task] = cancel
		select {
		case e.next <- work{ctx, task}:
		default:
			e.wg.Go(func() { e.serve(work{ctx, task}) })
		}
	}
}

func (e *Each) serve(w work) {
	lifetime, end := context.WithTimeout(e.closing, reuseTime)
	defer end()
	for {
		w.task.Result = e.run(w.ctx, w.task)
		e.mu.Lock()
		cancel := e.running[w.task]
		delete(e.running, w.task)
		e.mu.Unlock()
		cancel()
		e.listener.Finished(w.task)
		select {
		case w = <-e.next:
		case <-lifetime.Done():
			return
		}
	}
}

// Stop implements Handler.
func (e *Each) Stop(task *Task, _ Urgency) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if cancel, ok := e.running[task]; ok {
		cancel()
	}
}

// Flush implements Gatherer. No task is ever kept back.
func (e *Each) Flush() {}

// Close implements Handler.
func (e *Each) Close() {
	e.close()
	e.wg.Wait()
}
