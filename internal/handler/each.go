package handler

import (
	"context"
	"math"
	"sync"
)

// Each is the Handler for work that takes a goroutine for each task.
type Each struct {
	run      func(context.Context, *Task) Result
	listener Listener
	wg       sync.WaitGroup

	mu      sync.Mutex
	running map[*Task]context.CancelFunc
}

// NewEach returns a handler that calls run for each task. Stop cancels run's context.
func NewEach(run func(context.Context, *Task) Result, l Listener) *Each {
	return &Each{run: run, listener: l, running: map[*Task]context.CancelFunc{}}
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
		e.wg.Go(func() {
			defer cancel()
			task.Result = e.run(ctx, task)
			e.mu.Lock()
			delete(e.running, task)
			e.mu.Unlock()
			e.listener.Finished(task)
		})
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
func (e *Each) Close() { e.wg.Wait() }
