// Package process feeds jobs to long-lived workers, one JSON object a line.
package process

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"jobd/internal/child"
	"jobd/internal/handler"
)

// Options configures a Handler.
type Options struct {
	// Argv is `sh -c STRING` for a worker given as a string. A relative program starts at Dir.
	Argv []string
	Dir  string
	// Env is the whole environment.
	Env         []string
	Concurrency int
	// Processes share the concurrency. With 0 they start as needed, and each has one slot, or as many as it asks for.
	Processes int
	// Backlog lets quick jobs wait a moment for one of a few processes, where those start as needed.
	Backlog bool
	// RecycleAfter, if positive, is how many jobs a process gets before it is replaced.
	RecycleAfter int
	// KillGrace is the time from the end of stdin to TERM, and from TERM to KILL.
	KillGrace time.Duration
	// CancelPatience is how long a worker has to answer the cancel line of a patient stop. It is 10 s by default.
	CancelPatience time.Duration
	// ReadyTimeout is a minute by default.
	ReadyTimeout time.Duration
	Supervisor   *child.Supervisor
	Log          *zap.Logger
}

// Handler is the handler.Handler for a queue's workers. For each element of workers,
// a goroutine keeps one process running, unless they are guests.
type Handler struct {
	opts     Options
	listener handler.Listener
	closing  context.Context
	close    context.CancelFunc
	wg       sync.WaitGroup
	// startError needs no mutex, since a worker may hold that when it vacates.
	startError atomic.Pointer[error]

	mu         sync.Mutex // also guards the workers' state
	workers    []*worker  // an element is nil until its process is ready
	maxWorkers int
	next       int    // the index at which the search for room starts
	starts     uint64 // counts the calls of Start
	running    map[*handler.Task]assignment
	startups   startups
	backlog    backlog
	watch      watch
}

// assignment is where a task runs.
type assignment struct {
	worker *worker
	seq    uint64
}

// New starts the first workers, and does not wait for them to be ready.
func New(opts Options, l handler.Listener) *Handler {
	opts.Env = child.Environ(opts.Env)
	h := newHandler(opts, l)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.maxWorkers = min(cmp.Or(opts.Processes, h.opts.Concurrency), h.opts.Concurrency)
	h.addWorkers(max(opts.Processes, 1))
	return h
}

func newHandler(opts Options, l handler.Listener) *Handler {
	opts.Concurrency = max(opts.Concurrency, 1)
	opts.ReadyTimeout = cmp.Or(opts.ReadyTimeout, time.Minute)
	opts.CancelPatience = cmp.Or(opts.CancelPatience, 10*time.Second)
	opts.Log = cmp.Or(opts.Log, zap.NewNop())
	h := &Handler{opts: opts, listener: l, running: map[*handler.Task]assignment{}}
	h.startups.unready = map[*worker]time.Time{}
	h.closing, h.close = context.WithCancel(context.Background())
	return h
}

// Room implements handler.Handler. It counts only workers that are ready.
func (h *Handler) Room() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.resetShares(func(s *Share) int { return s.Limit - s.running })
	room, ahead := 0, 0
	for _, w := range h.workers {
		if room += w.withinShare(w.room()); w != nil && !w.leaving {
			ahead = h.backlog.room()
		}
	}
	return min(room+ahead, max(h.opts.Concurrency-len(h.running)-len(h.backlog.jobs), 0))
}

// StartError implements handler.Starter.
func (h *Handler) StartError() error {
	if err := h.startError.Load(); err != nil {
		return *err
	}
	return nil
}

// Start implements handler.Handler.
func (h *Handler) Start(tasks []*handler.Task) {
	h.mu.Lock()
	h.starts++
	h.watch.count(len(h.running))
	var served *worker // The first gets its jobs from this goroutine, and the others meanwhile from their own.
	for len(tasks) > 0 {
		w := h.roomiest()
		if w == nil {
			break
		}
		if !w.mayRun(tasks[0].Queue) {
			continue
		}
		if served == nil && w.serve() {
			served = w
		}
		h.running[tasks[0]] = assignment{w, w.assign(tasks[0])}
		tasks = tasks[1:]
	}
	if h.backlog.limit > 0 {
		h.backlog.add(tasks)
		tasks = nil
	}
	h.growIfFull()
	h.watch.filled = h.watch.filled || h.backlog.limit > 0 && h.backlog.room() == 0 && len(h.running)+len(h.backlog.jobs) < h.opts.Concurrency
	h.mu.Unlock()
	if served != nil {
		served.writeNow()
	}

	if len(tasks) > 0 {
		for _, task := range tasks {
			unsent(task)
		}
		h.listener.Finished(tasks...)
	}
}

// Stop implements handler.Handler.
func (h *Handler) Stop(task *handler.Task, urgency handler.Urgency) {
	h.mu.Lock()
	a, running := h.running[task]
	if running {
		a.worker.stopFor(a.seq, urgency)
	}
	waited := !running && h.backlog.remove(task)
	h.mu.Unlock()
	if waited {
		h.listener.Finished(unsent(task))
	}
}

// Close implements handler.Handler.
func (h *Handler) Close() {
	h.mu.Lock()
	h.close()
	if h.watch.timer != nil {
		h.watch.timer.Stop()
	}
	h.mu.Unlock()
	h.wg.Wait()
}

// roomiest is the worker with room that has the fewest jobs, or nil. Ties go round-robin.
func (h *Handler) roomiest() *worker {
	var best *worker
	start := h.next
	for i := range h.workers {
		index := (start + i) % len(h.workers)
		if w := h.workers[index]; w.room() > 0 && (best == nil || len(w.pending) < len(best.pending)) {
			best, h.next = w, index+1
			if len(w.pending) == 0 {
				break
			}
		}
	}
	return best
}

func (h *Handler) addWorkers(n int) {
	for range min(n, h.maxWorkers-len(h.workers)) {
		index := len(h.workers)
		h.workers = append(h.workers, nil)
		h.wg.Go(func() { h.keepRunning(index) })
	}
}

func (h *Handler) keepRunning(index int) {
	slots := h.opts.Concurrency / h.maxWorkers
	if index < h.opts.Concurrency%h.maxWorkers {
		slots++
	}
	KeepRunning(h.closing, h.opts.Log, func(next func(Vacancy)) {
		vacate := func(v Vacancy) {
			if v.Err != nil && h.closing.Err() == nil {
				h.startError.Store(&v.Err)
				h.listener.RoomGrew()
			}
			next(v)
		}
		c, err := StartChild(h.opts.Supervisor, child.Spec{Argv: h.opts.Argv, Dir: h.opts.Dir, Env: h.opts.Env}, h.opts.Log)
		if err != nil {
			h.mu.Lock()
			h.startups.failed(err, false)
			h.mu.Unlock()
			vacate(Vacancy{Err: err})
			return
		}
		defer c.Close()
		w := h.newWorker(c, slots, c.Log, vacate)
		w.index = index
		c.FollowStderr(w.hearStderr)
		w.run()
	})
}
