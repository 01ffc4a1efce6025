package process

import (
	"slices"
	"time"

	"jobd/internal/handler"
)

const (
	// maxBacklogWait is the wait in a backlog after which the next look sends its jobs back to their queues.
	maxBacklogWait = 2 * lookInterval
	// maxSuccessWait is how long a success may wait for others.
	maxSuccessWait = time.Millisecond
)

// backlog has the quick jobs that wait in jobd for the first process to answer. It lets a few processes use
// all the slots. Each still has one job at a time, so a crash or a timeout concerns no other.
// The handler's mutex guards it.
type backlog struct {
	jobs []backlogged
	// limit is 0 unless the latest jobs were quick.
	limit int
	// successes are reported together, since a call to Redis costs as much as several quick jobs. The timer ends their wait.
	successes []*handler.Task
	timer     *time.Timer
}

type backlogged struct {
	task  *handler.Task
	since time.Time
}

func (b *backlog) room() int { return max(0, b.limit-len(b.jobs)) }

// add takes tasks that no process has room for. Their timeouts do not count yet.
func (b *backlog) add(tasks []*handler.Task) {
	now := time.Now()
	for _, task := range tasks {
		task.Gathered, b.jobs = true, append(b.jobs, backlogged{task, now})
	}
}

func (b *backlog) isStale() bool {
	return len(b.jobs) > 0 && time.Since(b.jobs[0].since) > maxBacklogWait
}

// giveUp empties the backlog, and appends its tasks for the caller to finish.
func (b *backlog) giveUp(tasks []*handler.Task) []*handler.Task {
	for _, j := range b.jobs {
		tasks = append(tasks, unsent(j.task))
	}
	b.jobs = nil
	return tasks
}

// remove reports whether the task was in the backlog.
func (b *backlog) remove(task *handler.Task) bool {
	before := len(b.jobs)
	b.jobs = slices.DeleteFunc(b.jobs, func(j backlogged) bool { return j.task == task })
	return len(b.jobs) < before
}

func unsent(task *handler.Task) *handler.Task {
	task.Result = handler.Failure(handler.Unsent, "no worker process had room", "")
	return task
}

// takeBacklog gives the worker the oldest jobs that it has room for. It needs the pool's mutex.
func (w *worker) takeBacklog() {
	for b := &w.pool.backlog; len(b.jobs) > 0 && w.room() > 0; {
		task := b.jobs[0].task
		b.jobs[0], b.jobs = backlogged{}, b.jobs[1:]
		task.Clock.Begin()
		w.pool.running[task] = assignment{w, w.assign(task)}
	}
}

// followAnswers is for a worker that has just finished these tasks, and returns those to report now. The worker takes
// its next job, unless an answer says that others should not start. It needs the pool's mutex.
func (w *worker) followAnswers(tasks []*handler.Task) []*handler.Task {
	b := &w.pool.backlog
	if len(b.jobs) > 0 && slices.ContainsFunc(tasks, holdsOthers) {
		tasks = b.giveUp(tasks)
	}
	w.takeBacklog()
	// Half of the slots keep the processes busy while Redis fills the other half.
	gathers := b.limit > 0 && len(w.pool.running) > 0 && len(b.successes)+1 < w.pool.opts.Concurrency/2
	if !gathers || len(tasks) != 1 || tasks[0].Result.Status != handler.Succeeded {
		return b.takeSuccesses(tasks)
	}
	if b.successes = append(b.successes, tasks[0]); len(b.successes) == 1 {
		b.timer = time.AfterFunc(maxSuccessWait, w.pool.reportSuccesses)
	}
	return tasks[:0]
}

// takeSuccesses puts the successes that wait in front of the tasks.
func (b *backlog) takeSuccesses(tasks []*handler.Task) []*handler.Task {
	if len(b.successes) > 0 {
		b.timer.Stop()
		tasks, b.successes = append(b.successes, tasks...), nil
	}
	return tasks
}

func (h *Handler) reportSuccesses() {
	h.mu.Lock()
	tasks := h.backlog.takeSuccesses(nil)
	h.mu.Unlock()
	if len(tasks) > 0 {
		h.listener.Finished(tasks...)
	}
}

func holdsOthers(task *handler.Task) bool {
	r := &task.Result
	return r.Status == handler.Unavailable || r.Status == handler.Waiting && r.Wait.Hold != ""
}
