package process

import (
	"io"
	"time"

	"go.uber.org/zap"

	"jobd/internal/handler"
	"jobd/internal/handler/protocol"
)

// keptMessages bounds the room for messages that a worker holds on to after a read that had many.
const keptMessages = 512

// readStdout settles the answers of each read together.
func (w *worker) readStdout() {
	var messages []protocol.Message // the answers that wait for the end of the read
	var tasks []*handler.Task
	flush := func() {
		if len(messages) == 0 {
			return
		}
		w.stderr.endJob()
		if tasks = w.settle(messages, tasks[:0]); len(tasks) > 0 {
			w.pool.listener.Finished(tasks...)
		}
		clear(messages)
		clear(tasks)
		messages = messages[:0]
	}
	// given is how much input the worker had when it wrote the lines of this read. It is looked up before any of
	// them is settled, since that lets the next job in.
	given := int64(-1)
	var stdout io.Reader = w.peer
	if w.guest != nil {
		stdout = &guestOutput{w: w}
	}
	_ = protocol.ReadLines(stdout, protocol.MaxLine, func(line protocol.Line) {
		before := len(messages)
		messages = protocol.Parse(messages, line)
		if len(messages) == before+1 && isPlainAnswer(&messages[before]) {
			return
		}
		heard := append([]protocol.Message(nil), messages[before:]...)
		clear(messages[before:])
		messages = messages[:before]
		if given < 0 {
			w.pool.mu.Lock()
			given = w.sent()
			w.pool.mu.Unlock()
		}
		if len(heard) == 0 {
			flush()
			w.stray("a worker's line on stdout is no reply, and settles nothing", line.Head, given)
		}
		for _, m := range heard {
			if m.Worker != nil {
				w.hearNews(m.Worker)
			}
			flush() // A report may wait for Redis, and one after its job's answer is too late.
			if m.AboutJob() && w.report(&m, line, given) {
				messages = append(messages, m)
			}
		}
	}, func() {
		given = -1
		if flush(); cap(messages) > keptMessages {
			messages = nil
		}
	})
}

func isPlainAnswer(m *protocol.Message) bool {
	return m.Seq != 0 && m.Answers() && m.Reports == nil && m.Worker == nil && m.Answer.Then == nil
}

// report hands a message's reports to its job's reporter, and says whether an answer or a fault remains to be settled.
func (w *worker) report(m *protocol.Message, line protocol.Line, given int64) (remains bool) {
	w.pool.mu.Lock()
	a, known := w.pending[m.Seq]
	var saved func()
	if seq := m.Seq; w.controlled {
		saved = func() { w.tellSaved(seq) }
	}
	w.pool.mu.Unlock()
	switch {
	case !known && m.Vital():
		w.log.Warn("a worker's line has no seq of a running job, and is dropped: give each line its job's seq, and send it before the answer",
			zap.String("line", logText(line.Head)))
		return false
	case !known:
		w.stray("a worker's line on stdout has no seq of a running job, and settles nothing", line.Head, given)
		return false
	case m.Fault != "" && !m.Answers() && line.Unfinished:
		return false // The process has ended in the middle of the line, which need not be this job's doing.
	case a.verdict == nil && w.guest != nil:
		w.guest.deliver(m, a.task, saved)
	case a.verdict == nil:
		m.Deliver(a.task.Reporter, saved)
	}
	return m.Answers() || m.Fault != ""
}

func (w *worker) hearNews(news *protocol.WorkerNews) {
	if news.Ready {
		w.becomeReady(news)
	}
	if news.Retiring {
		w.retire(nil)
	}
}

func (w *worker) becomeReady(news *protocol.WorkerNews) {
	h := w.pool
	h.mu.Lock()
	first := w.readyAt.IsZero() && !w.retiring
	if first {
		w.readyAt, w.controlled = time.Now(), news.Controlled
		w.seat()
		h.startups.succeeded(w)
		if h.opts.Processes == 0 && news.Concurrency > 0 {
			w.slots = min(news.Concurrency, h.opts.Concurrency)
		}
		if w.guest != nil {
			w.slots = min(w.slots, w.guest.MaxSlots)
			w.guest.Ready(w.slots)
		}
		h.watch.count(len(h.running))
		w.takeBacklog()
	}
	h.mu.Unlock()
	if !first {
		return
	}
	for _, problem := range news.Ignored {
		w.log.Warn("a part of a worker's ready line is ignored", zap.String("error", problem))
	}
	if news.Concurrency > 0 && news.Concurrency < w.slots {
		w.log.Warn("a worker gets more jobs at once than its ready line asks for: remove the queue's processes setting, or raise it",
			zap.Int("asked", news.Concurrency), zap.Int("gets", w.slots))
	}
	close(w.ready)
	h.listener.RoomGrew()
}

// retire gives the worker's place to a new process, and leaves it the jobs that it has.
// The vacancy is nil if that is its own wish.
func (w *worker) retire(v *Vacancy) {
	w.pool.mu.Lock()
	defer w.pool.mu.Unlock()
	w.retireLocked(v)
}

func (w *worker) retireLocked(v *Vacancy) {
	if w.retiring {
		return
	}
	w.leaving, w.retiring = true, true
	w.unseat()
	w.closeIfSpent()
	switch {
	case v != nil:
		w.vacate(*v)
	case w.lastSeq == 0 && (w.readyAt.IsZero() || time.Since(w.readyAt) < MaxRestartDelay):
		w.pool.startups.failed(errRetiredAtOnce, false)
		w.vacate(Vacancy{Err: errRetiredAtOnce})
	default:
		w.vacate(Vacancy{Sound: true})
	}
}

// settle appends to tasks those that the answers finish. A fault that is no answer fails its job when that comes.
func (w *worker) settle(messages []protocol.Message, tasks []*handler.Task) []*handler.Task {
	var unknown []uint64
	h := w.pool
	h.mu.Lock()
	h.watch.count(len(h.running))
	for i := range messages {
		m := &messages[i]
		a, ok := w.pending[m.Seq]
		switch {
		case !ok, a.offset >= w.sent(): // An answer to a job that was never sent would make room to fill the outbox.
			unknown = append(unknown, m.Seq)
		case !m.Answers():
			w.condemn(m.Seq, m.Fault)
		case w.killed:
			// A success or a wait stands, so that it is not repeated. A failure may be the signal's doing.
			if a.verdict == nil && stands(m.Answer.Status) && (w.controlled || !a.stopped) {
				a.verdict = new(m.Answer)
				w.pending[m.Seq] = a
			}
		default:
			a.finish(&m.Answer)
			tasks = append(tasks, a.task)
			w.forget(m.Seq, a.task)
			w.answered = true
			w.closeIfSpent()
		}
	}
	h.watch.answers += len(tasks)
	served := len(h.backlog.jobs) > 0 && w.serve()
	tasks = w.followAnswers(tasks)
	h.mu.Unlock()
	if served {
		w.writeNow()
	}
	for _, seq := range unknown {
		w.log.Warn("a worker's reply has an unknown seq, and settles nothing: answer each job once, with its own seq", zap.Uint64("seq", seq))
	}
	return tasks
}
