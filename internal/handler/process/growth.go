package process

import (
	"runtime"
	"time"

	"jobd/internal/child"
	"jobd/internal/handler"
)

const (
	// lookInterval is how long a busy pool is watched before each decision about its size.
	lookInterval = 25 * time.Millisecond
	// slowJob is the mean time from which jobs get a process for each slot, whatever the cores are doing.
	slowJob = 5 * time.Millisecond
	// spareCores is how much of a core must be idle for more processes to be of use.
	spareCores = 0.6
)

// period is what a pool of processes with one slot each has done between two looks.
type period struct {
	length time.Duration
	// busy is the time that its processes have spent with a job, all together.
	busy    time.Duration
	answers int
	// filled says that slots were left unused for want of room in its backlog.
	filled bool
	// idleCores is how many of the machine's cores have had nothing to do. That is measured too coarsely
	// for one period, so it is a moving average over those since the pool last grew.
	idleCores float64
}

// backlog is how many jobs so many processes get through in a lookInterval, or 0 if the jobs are slow.
func (p period) backlog(processes int) int {
	if p.busy >= slowJob*time.Duration(p.answers) {
		return 0
	}
	return int(lookInterval * time.Duration(processes*p.answers) / max(p.busy, 1))
}

// gainsByMore reports whether quick jobs would get done faster by more than so many processes.
// Once the cores are full, more only take turns on them.
func (p period) gainsByMore(processes, cores int) bool {
	wanted := p.filled || p.busy >= p.length*time.Duration(processes)*3/4
	return wanted && (processes < cores || p.idleCores >= spareCores)
}

// watch measures a period. The handler's mutex guards it.
type watch struct {
	period
	// timer is nil between periods.
	timer          *time.Timer
	began, counted time.Time
	idleBefore     time.Duration
}

// count must precede every change in the number of busy processes.
func (w *watch) count(busy int) {
	if w.timer != nil {
		now := time.Now()
		w.busy, w.counted = w.busy+now.Sub(w.counted)*time.Duration(busy), now
	}
}

// growIfFull needs the mutex. If all workers are busy, it doubles them at once unless their jobs are known to be quick.
func (h *Handler) growIfFull() {
	if len(h.backlog.jobs) > 0 {
		h.beginPeriod()
	}
	if len(h.workers) >= h.maxWorkers && h.backlog.limit == 0 {
		return
	}
	for _, w := range h.workers {
		if w != nil && len(w.pending) < w.slots {
			return
		}
	}
	if h.backlog.limit == 0 {
		h.double()
	}
	h.beginPeriod()
}

// double adds as many workers as there are, as far as the concurrency needs. It waits for any
// worker that is starting, so that one that cannot start is not multiplied.
func (h *Handler) double() {
	lacking, each := h.opts.Concurrency, 1
	for _, w := range h.workers {
		if w == nil {
			return
		}
		lacking, each = lacking-w.slots, w.slots
	}
	if h.closing.Err() == nil {
		h.addWorkers(min(len(h.workers), (lacking+each-1)/each))
	}
}

// singles counts the workers that are ready, or is 0 if one of them has several slots.
func (h *Handler) singles() (n int) {
	for _, w := range h.workers {
		if w != nil && w.slots > 1 {
			return 0
		} else if w != nil {
			n++
		}
	}
	return n
}

func (h *Handler) beginPeriod() {
	if h.watch.timer == nil && h.opts.Backlog && (len(h.backlog.jobs) > 0 || h.singles() > 0) {
		now := time.Now()
		idle, _ := child.IdleTime()
		h.watch = watch{period: period{idleCores: h.watch.idleCores}, began: now, counted: now, idleBefore: idle, timer: time.AfterFunc(lookInterval, h.look)}
	}
}

// look ends a period, and sets the size of the backlog and of the pool by it.
func (h *Handler) look() {
	idle, known := child.IdleTime()
	h.mu.Lock()
	w, processes := &h.watch, h.singles()
	w.count(len(h.running))
	w.length, w.timer = w.counted.Sub(w.began), nil
	switch {
	case processes < len(h.workers):
		w.idleCores = 0
	case known:
		w.idleCores += (float64(idle-w.idleBefore)/float64(w.length) - w.idleCores) / 4
	default:
		w.idleCores = spareCores
	}
	p := w.period
	h.backlog.limit = min(p.backlog(processes), h.opts.Concurrency-processes)
	if h.backlog.limit > 0 && p.gainsByMore(processes, runtime.GOMAXPROCS(0)) {
		h.double()
	}
	var tasks []*handler.Task
	if p.backlog(processes) == 0 || h.backlog.isStale() {
		tasks = h.backlog.giveUp(nil)
	}
	h.growIfFull()
	h.mu.Unlock()
	if len(tasks) > 0 {
		h.listener.Finished(tasks...)
	}
	h.listener.RoomGrew()
}
