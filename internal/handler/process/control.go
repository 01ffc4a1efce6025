package process

import (
	"fmt"
	"time"

	"go.uber.org/zap"

	"jobd/internal/handler"
)

// attempt is a task that a worker has been given.
type attempt struct {
	task *handler.Task
	// offset is where its line starts in the worker's input.
	offset int64
	// savedEnd is where its last saved line ends there.
	savedEnd int64
	// verdict is set if the result is known while the job may still be running: after
	// a bad line, or an answer from a process that is being killed. It gets no more reports.
	verdict *handler.Result
	// stopped says that Stop has been called for it, and cancelled that the worker has been sent its cancel line.
	stopped, cancelled bool
	// kill, if it is set, ends the process unless the worker answers first.
	kill *killTimer
}

type killTimer struct {
	*time.Timer
	at time.Time
}

// stands reports whether an answer counts even though its job has been asked to stop.
func stands(status handler.Status) bool {
	return status == handler.Succeeded || status == handler.Waiting
}

// finish sets the task's result, given the worker's answer.
func (a *attempt) finish(answer *handler.Result) {
	a.disarm()
	switch {
	case a.verdict != nil:
		a.task.Result = *a.verdict
	case a.stopped && !stands(answer.Status):
		a.task.Result = handler.Result{Status: handler.Stopped, Error: answer.Error, State: answer.State}
	default:
		a.task.Result = *answer
	}
}

func (a *attempt) disarm() {
	if a.kill != nil {
		a.kill.Stop()
	}
}

// stopFor ends one job. Only a worker that speaks protocol 2 can do that and go on with its others.
// It needs the pool's mutex.
func (w *worker) stopFor(seq uint64, urgency handler.Urgency) {
	a, opts := w.pending[seq], &w.pool.opts
	a.stopped = true
	patience, grace := opts.CancelPatience, opts.KillGrace
	if urgency == handler.Urgent {
		// The job is gone as soon as one in any other worker would be.
		patience, grace = opts.KillGrace/2, opts.KillGrace/2
	}
	if at := time.Now().Add(patience); !w.controlled {
		w.kill(opts.KillGrace)
	} else if a.kill == nil || at.Before(a.kill.at) {
		w.cancel(seq, &a)
		a.disarm()
		a.kill = &killTimer{time.AfterFunc(patience, func() { w.killIfUnanswered(seq, grace) }), at}
	}
	w.pending[seq] = a
}

func (w *worker) killIfUnanswered(seq uint64, grace time.Duration) {
	w.pool.mu.Lock()
	_, unanswered := w.pending[seq]
	if unanswered = unanswered && !w.killed; unanswered {
		w.kill(grace)
	}
	w.pool.mu.Unlock()
	if unanswered {
		w.log.Warn("killing a worker that has not answered a job after its cancel line", zap.Uint64("seq", seq))
	}
}

// kill needs the pool's mutex.
func (w *worker) kill(grace time.Duration) {
	w.leaving, w.killed = true, true
	w.peer.Stop(grace)
}

// condemn fails a job for a bad line, whatever it goes on to answer. The process is not
// killed for that, since its other jobs would pay. It needs the pool's mutex.
func (w *worker) condemn(seq uint64, reason string) {
	a := w.pending[seq]
	if a.verdict == nil {
		a.verdict = new(handler.Failure(handler.Failed, "", reason))
		w.cancel(seq, &a)
		w.pending[seq] = a
	}
}

// cancel needs the pool's mutex.
func (w *worker) cancel(seq uint64, a *attempt) {
	if w.controlled && !a.cancelled {
		a.cancelled = true
		w.send(fmt.Appendf(w.outbox, `{"cancel":%d}`+"\n", seq))
	}
}

// tellSaved adds no line while the last is still in the outbox, which a worker that does not read could otherwise fill.
func (w *worker) tellSaved(seq uint64) {
	w.pool.mu.Lock()
	defer w.pool.mu.Unlock()
	if a, running := w.pending[seq]; running && a.savedEnd <= w.sent() {
		w.send(fmt.Appendf(w.outbox, `{"saved":%d}`+"\n", seq))
		a.savedEnd = w.queued
		w.pending[seq] = a
	}
}
