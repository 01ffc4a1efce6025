package process

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"jobd/internal/child"
	"jobd/internal/handler"
)

// keptBuffer bounds the write buffers that a worker holds on to after a large job.
const keptBuffer = 256 << 10

// worker is one process.
type worker struct {
	pool    *Handler
	index   int
	vacate  func(vacancy)
	process *child.Process
	pipes   *child.Pipes
	log     *zap.Logger

	ready   chan struct{} // closed on the ready line
	spent   chan struct{} // closed when a worker that is recycled or retiring has answered its last job
	wake    chan struct{} // tells the writer of new lines
	stopped chan struct{} // closed once the process's group is gone

	// The pool's mutex guards the rest.
	readyAt time.Time
	slots   int
	// controlled says that it speaks protocol 2.
	controlled bool
	pending    map[uint64]attempt
	lastSeq    uint64
	// sharedThrough is the seq up to which the pending jobs have had company in the process.
	sharedThrough uint64
	outbox        []byte
	queued        int64 // bytes ever put in the outbox
	answered      bool
	leaving       bool // it gets no more jobs
	retiring      bool // by its own word
	isSpent       bool
	killed        bool // by Stop
}

// vacancy says that a process needs a successor: whether it showed itself able to work, and what went wrong, if anything.
type vacancy struct {
	sound bool
	err   error
}

var errRetiredAtOnce = errors.New(`it printed {"retiring":true} before it had any job`)

// runWorker lasts as long as one process. It sends one vacancy, when the process ends or retires.
func (h *Handler) runWorker(index, slots int, vacated chan<- vacancy) {
	process, pipes, err := h.opts.Supervisor.StartPiped(child.Spec{Argv: h.opts.Argv, Dir: h.opts.Dir, Env: h.opts.Env})
	if err != nil {
		vacated <- vacancy{err: err}
		return
	}
	defer pipes.Close()
	w := &worker{
		pool: h, index: index, slots: slots, process: process, pipes: pipes,
		log:   h.opts.Log.With(zap.Int("pid", process.Pid())),
		ready: make(chan struct{}), spent: make(chan struct{}), wake: make(chan struct{}, 1), stopped: make(chan struct{}),
		pending: map[uint64]attempt{}, vacate: func(v vacancy) { vacated <- v },
	}
	var (
		streams sync.WaitGroup
		written int64
		stderr  string
		late    bool
		mute    = make(chan struct{})
	)
	streams.Go(func() { written = w.write() })
	streams.Go(func() { w.readStdout(); close(mute) })
	streams.Go(func() { stderr = w.readStderr() })
	streams.Go(func() { late = w.watch(mute) })
	exit := process.Wait()
	w.leave()
	close(w.stopped)
	pipes.Finish()
	streams.Wait()

	sound, err := w.settleRest(exit, stderr, written-pipes.Unread())
	switch {
	case w.retiring && err != nil:
		w.log.Warn("a retiring worker has ended early", zap.Error(err))
	case w.retiring:
	case late:
		w.vacate(vacancy{err: fmt.Errorf(`it did not print {"ready":true} within %s: print that line, and flush stdout after every line`, h.opts.ReadyTimeout)})
	default:
		w.vacate(vacancy{sound, err})
	}
}

// watch ends a process that is of no more use, and reports whether that was for not getting ready.
func (w *worker) watch(mute <-chan struct{}) (late bool) {
	opts := &w.pool.opts
	ready, timeout := w.ready, time.After(opts.ReadyTimeout)
	for {
		select {
		case <-ready:
			ready, timeout = nil, nil
			continue
		case <-timeout:
			w.leave()
			w.process.Stop(opts.KillGrace)
			return true
		case <-w.stopped:
			return false
		case <-mute:
		case <-w.spent:
		case <-w.pool.closing.Done():
		}
		w.leave()
		_ = w.pipes.Stdin.Close()
		select {
		case <-w.stopped:
		case <-time.After(opts.KillGrace):
			w.process.Stop(opts.KillGrace)
		}
		return false
	}
}

func (w *worker) leave() {
	w.pool.mu.Lock()
	defer w.pool.mu.Unlock()
	w.leaving = true
}

// room needs the pool's mutex. A nil worker has none.
func (w *worker) room() int {
	if w == nil || w.leaving {
		return 0
	}
	room := w.slots - len(w.pending)
	if limit := w.pool.opts.RecycleAfter; limit > 0 {
		room = min(room, limit-int(w.lastSeq))
	}
	return room
}

// assign needs the pool's mutex, which keeps the writer waiting until the whole batch is in the outbox.
func (w *worker) assign(task *handler.Task) (seq uint64) {
	if w.lastSeq++; len(w.pending) > 0 {
		w.sharedThrough = w.lastSeq
	}
	w.pending[w.lastSeq] = attempt{task: task, offset: w.queued}
	w.send(handler.Envelope{Queue: task.Queue, Job: task.Job}.AppendLine(w.outbox, w.lastSeq))
	return w.lastSeq
}

// send takes the outbox with a line appended. It needs the pool's mutex.
func (w *worker) send(outbox []byte) {
	if len(w.outbox) == 0 {
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
	w.queued += int64(len(outbox) - len(w.outbox))
	w.outbox = outbox
}

// write sends the outbox until the process ends, and returns how many bytes went into the pipe.
func (w *worker) write() (written int64) {
	var batch []byte
	for {
		select {
		case <-w.wake:
		case <-w.stopped:
			return written
		}
		w.pool.mu.Lock()
		batch, w.outbox = w.outbox, batch[:0]
		w.pool.mu.Unlock()
		n, err := w.pipes.Stdin.Write(batch)
		written += int64(n)
		if err != nil {
			return written
		}
		if cap(batch) > keptBuffer {
			batch = nil
		}
	}
}

// closeIfSpent ends a worker that has answered all the jobs it may have. It needs the pool's mutex.
func (w *worker) closeIfSpent() {
	limit := w.pool.opts.RecycleAfter
	if len(w.pending) == 0 && (w.retiring || limit > 0 && int(w.lastSeq) == limit) && !w.isSpent {
		w.isSpent = true
		close(w.spent)
	}
}
