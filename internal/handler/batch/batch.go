// Package batch gathers jobs into calls, for a command or a URL that takes many at once.
package batch

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"jobd/internal/handler"
	"jobd/internal/job"
)

// MaxBytes bounds the job lines of one call. A larger job has a call to itself.
const MaxBytes = 4 << 20

// Limits is how jobs are gathered. A Size of 0 means that they are not.
type Limits struct {
	Size int
	// Wait is how long the first job of a call waits for others.
	Wait time.Duration
	// Calls is how many may be under way at once.
	Calls int
	// Caps has the queues of a pool that may have fewer calls than that. Each has calls of its own.
	Caps map[string]int
}

// Options configures a Handler.
type Options struct {
	Limits
	// Send makes one call, and returns what the exit code or the status stands for. It ends the call when ctx ends.
	Send func(ctx context.Context, c *Call) handler.Result
	// Abandons says that ending a call does not end its work, so that one job is as well given up while the call goes on.
	Abandons bool
	// Hide, if it is set, removes secrets from the errors in answers.
	Hide func(string) string
	Log  *zap.Logger
}

// Handler is the handler.Handler that makes the calls.
type Handler struct {
	opts     Options
	listener handler.Listener
	wg       sync.WaitGroup

	// mu also guards every Call and member.
	mu      sync.Mutex
	members map[*handler.Task]*member
	// pending is the calls that have not begun, oldest first. New jobs join one of open, which are among them.
	pending []*Call
	running map[*Call]bool
	// These go by Call.capped.
	open      map[string]*Call
	runningOf map[string]int
	// down says that the last call met an outage. The next job is then a probe, which no other would join.
	down bool
	// finished is the tasks of which the listener has yet to hear.
	finished []*handler.Task
}

// New returns the handler.
func New(opts Options, l handler.Listener) *Handler {
	opts.Log = cmp.Or(opts.Log, zap.NewNop())
	return &Handler{
		opts: opts, listener: l, members: map[*handler.Task]*member{}, running: map[*Call]bool{},
		open: map[string]*Call{}, runningOf: map[string]int{},
	}
}

// unlock releases the mutex, and then hands over the tasks that have finished.
func (h *Handler) unlock() {
	finished := h.finished
	h.finished = nil
	h.mu.Unlock()
	if len(finished) > 0 {
		h.listener.Finished(finished...)
	}
}

// Room implements handler.Handler. It counts only calls that are free, so that jobs wait
// for a busy one in Redis, where they take no memory and another instance can have them.
func (h *Handler) Room() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	room := (h.opts.Calls - len(h.running)) * h.opts.Size
	for _, c := range h.pending {
		switch {
		case h.atCap(c): // It waits for its own queue's calls, and takes nothing from the others.
		case c == h.open[c.capped]:
			room -= len(c.members)
		default:
			room -= h.opts.Size
		}
	}
	return max(0, room)
}

func (h *Handler) atCap(c *Call) bool {
	return c.capped != "" && h.runningOf[c.capped] >= h.opts.Caps[c.capped]
}

// Start implements handler.Handler.
func (h *Handler) Start(tasks []*handler.Task) {
	h.mu.Lock()
	defer h.mu.Unlock()
	// Suspects share a call only with each other, and wait for no more.
	var suspects *Call
	members := make([]member, len(tasks))
	for i, task := range tasks {
		m, capped := &members[i], ""
		if _, has := h.opts.Caps[task.Queue]; has {
			capped = task.Queue
		}
		task.Gathered, m.task, h.members[task] = true, task, m
		m.bytes = handler.Envelope{Queue: task.Queue, Job: task.Job}.Size()
		if group := groupOf(task.Job); group > 0 {
			suspects = h.join(suspects, m, min(group, h.opts.Size), capped)
			suspects.due = true
		} else if c := h.join(h.open[capped], m, h.opts.Size, capped); c.due {
			delete(h.open, capped)
		} else {
			h.open[capped] = c
		}
	}
	for capped, c := range h.open {
		if c.timer == nil && !h.down && h.opts.Wait > 0 {
			c.timer = time.AfterFunc(h.opts.Wait, func() { h.hurry(c) })
		} else if c.timer == nil {
			c.due = true
			delete(h.open, capped)
		}
	}
	h.dispatch()
}

// groupOf is the most jobs that may be in a call with one that may have made a call fail, or 0 for any other job.
func groupOf(j *job.Job) int {
	if j.Refusals > 0 {
		return 1 // It was refused, and no outage explains that.
	}
	return j.Workers.Group
}

// join adds a member to a call of at most size jobs: c if it has room, or else a new one.
func (h *Handler) join(c *Call, m *member, size int, capped string) *Call {
	if c != nil && (c.capped != capped || len(c.members) >= min(c.size, size) || c.bytes+m.bytes > MaxBytes) {
		c.due, c = true, nil
	}
	if c == nil {
		c = &Call{handler: h, size: size, capped: capped}
		h.pending = append(h.pending, c)
	}
	m.call, c.members, c.bytes, c.size = c, append(c.members, m), c.bytes+m.bytes, min(c.size, size)
	c.due = c.due || len(c.members) == c.size || c.bytes >= MaxBytes
	return c
}

// hurry ends a call's wait for more jobs.
func (h *Handler) hurry(c *Call) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if c == h.open[c.capped] {
		c.due = true
		delete(h.open, c.capped)
		h.dispatch()
	}
}

// Flush implements handler.Gatherer.
func (h *Handler) Flush() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range h.open {
		c.due = true
	}
	clear(h.open)
	h.dispatch()
}

// dispatch begins the calls that are due, as far as there is room. It needs the mutex.
func (h *Handler) dispatch() {
	h.pending = slices.DeleteFunc(h.pending, func(c *Call) bool {
		if len(c.members) > 0 && (!c.due || len(h.running) >= h.opts.Calls || h.atCap(c)) {
			return false
		}
		if c.stopTimer(); c == h.open[c.capped] {
			delete(h.open, c.capped)
		}
		if len(c.members) > 0 {
			var ctx context.Context
			ctx, c.cancel = context.WithCancel(context.Background())
			c.unfinished, c.wanted, c.unanswered, h.running[c] = len(c.members), len(c.members), len(c.members), true
			h.runningOf[c.capped]++
			h.wg.Go(func() { h.run(ctx, c) })
		}
		return true
	})
}

func (h *Handler) run(ctx context.Context, c *Call) {
	c.begin()
	result := h.opts.Send(ctx, c)
	h.mu.Lock()
	c.conclude(result)
	h.down = result.Status == handler.Unavailable || result.Status == handler.Unreachable
	delete(h.running, c)
	h.runningOf[c.capped]--
	h.dispatch()
	h.unlock()
	h.listener.RoomGrew()
}

// Stop implements handler.Handler.
func (h *Handler) Stop(task *handler.Task, urgency handler.Urgency) {
	h.mu.Lock()
	defer h.unlock()
	switch m := h.members[task]; {
	case m == nil:
	case h.running[m.call]:
		m.call.stop(m, urgency)
	default:
		c := m.call
		c.members, c.bytes = slices.DeleteFunc(c.members, func(other *member) bool { return other == m }), c.bytes-m.bytes
		h.finish(m, handler.Result{Status: handler.Unsent})
		h.dispatch()
	}
}

// finish needs the mutex. The member lets go of its task, which is the worker's again.
func (h *Handler) finish(m *member, result handler.Result) {
	m.task.Result = result
	delete(h.members, m.task)
	h.finished, m.task = append(h.finished, m.task), nil
}

// Close implements handler.Handler. The calls that are left have answered all their jobs.
func (h *Handler) Close() {
	h.mu.Lock()
	for c := range h.running {
		c.endWithin(endGrace)
	}
	h.mu.Unlock()
	h.wg.Wait()
}
