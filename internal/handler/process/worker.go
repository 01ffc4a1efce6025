package process

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"jobd/internal/handler"
)

// worker is the session of one process.
type worker struct {
	pool   *Handler
	peer   Peer
	vacate func(Vacancy)
	log    *zap.Logger
	// It is a guest, or else has a fixed index among the pool's workers.
	guest *Guest
	index int

	stderr stderr

	ready   chan struct{} // closed on the ready line
	spent   chan struct{} // closed when a worker that is recycled or retiring has answered its last job
	wake    chan struct{} // tells the writer of new lines
	stopped chan struct{} // closed once the peer's Wait has returned

	// writing is held for each write to the peer, and is taken before the pool's mutex. It guards
	// the batch that was last taken from the outbox, and the end of that which has yet to be written.
	writing          sync.Mutex
	batch, unwritten []byte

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
	served        bool  // a call of writeNow is to come
	answered      bool
	leaving       bool // it gets no more jobs
	retiring      bool // it has vacated its place, and keeps its jobs
	isSpent       bool
	killed        bool // by Stop
	stalled       bool // a guest that is slow to take its input
	permit        permit
	// interruption, if it is set, is why it was killed for something other than a job.
	interruption string
}

var errRetiredAtOnce = errors.New(`it printed {"retiring":true} before it had any job`)

func (h *Handler) newWorker(peer Peer, slots int, log *zap.Logger, vacate func(Vacancy)) *worker {
	w := &worker{
		pool: h, peer: peer, slots: slots, log: log, vacate: vacate, pending: map[uint64]attempt{},
		ready: make(chan struct{}), spent: make(chan struct{}), wake: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	w.stderr.lines.Take = w.takeStderr
	return w
}

// run lasts as long as the process. It vacates once, when the process ends or retires.
func (w *worker) run() {
	var (
		streams sync.WaitGroup
		late    bool
		mute    = make(chan struct{})
	)
	w.noteBegin()
	streams.Go(w.write)
	streams.Go(func() { w.readStdout(); close(mute) })
	streams.Go(func() { late = w.watch(mute) })
	end := w.peer.Wait()
	w.leave()
	close(w.stopped)
	streams.Wait()
	w.stderr.end()

	h := w.pool
	h.mu.Lock()
	vacated, busy := w.retiring, len(w.pending) > 0
	if !vacated {
		w.retiring = true
		w.unseat()
	}
	h.mu.Unlock()
	if busy {
		time.Sleep(time.Until(end.GoneBy)) // No stop can hurry this, since it cannot get there.
	}
	sound, err := w.settleRest(end, w.taken())
	v := Vacancy{sound, err}
	switch {
	case vacated && err != nil:
		w.log.Warn("a retiring worker has ended early", zap.Error(err))
	case late:
		v = Vacancy{Err: fmt.Errorf(`it did not print {"ready":true} within %s: print that line, and flush stdout after every line`, h.opts.ReadyTimeout)}
	}
	if vacated {
		w.noteEnd(Vacancy{})
		return
	}
	w.noteEnd(v)
	w.vacate(v)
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
			w.peer.Stop(w.leave())
			return true
		case <-w.stopped:
			return false
		case <-mute:
		case <-w.spent:
		case <-w.pool.closing.Done():
		}
		grace := w.leave()
		w.peer.EndInput()
		select {
		case <-w.stopped:
		case <-time.After(grace):
			w.peer.Stop(grace)
		}
		return false
	}
}

// leave gives the worker no more jobs, and returns the time that it has to end.
func (w *worker) leave() (grace time.Duration) {
	w.pool.mu.Lock()
	defer w.pool.mu.Unlock()
	w.leaving = true
	return w.pool.opts.KillGrace
}

// room needs the pool's mutex. A nil worker has none.
func (w *worker) room() int {
	if w == nil || w.leaving || w.stalled || w.guest != nil && w.guest.Paused() {
		return 0
	}
	room := w.slots - len(w.pending)
	if limit := w.pool.opts.RecycleAfter; limit > 0 {
		room = min(room, limit-int(w.lastSeq))
	}
	if w.guest != nil {
		room = min(room, w.guest.Share.Limit-w.guest.Share.running)
	}
	return room
}

// assign needs the pool's mutex, which keeps the writer waiting until the whole batch is in the outbox.
func (w *worker) assign(task *handler.Task) (seq uint64) {
	if w.lastSeq++; len(w.pending) > 0 {
		w.sharedThrough = w.lastSeq
	}
	if w.guest != nil {
		w.guest.Share.running++
	}
	w.pending[w.lastSeq] = attempt{task: task, offset: w.queued}
	w.send(handler.Envelope{Queue: task.Queue, Job: task.Job}.AppendLine(w.outbox, w.lastSeq))
	return w.lastSeq
}

// forget undoes assign. It needs the pool's mutex.
func (w *worker) forget(seq uint64, task *handler.Task) {
	delete(w.pending, seq)
	delete(w.pool.running, task)
	if w.guest != nil {
		w.guest.Share.running--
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
