package process

import (
	"bytes"
	"time"

	"go.uber.org/zap"

	"jobd/internal/handler"
	"jobd/internal/handler/protocol"
)

const maxLog = 2 << 10

// readStdout settles the answers of each read together.
func (w *worker) readStdout() {
	var messages []protocol.Message // the answers that wait for the end of the read
	var tasks []*handler.Task
	flush := func() {
		if len(messages) == 0 {
			return
		}
		if tasks = w.settle(messages, tasks[:0]); len(tasks) > 0 {
			w.pool.listener.Finished(tasks...)
		}
		clear(messages)
		clear(tasks)
		messages = messages[:0]
	}
	_ = protocol.ReadLines(w.pipes.Stdout, protocol.MaxLine, func(line protocol.Line) {
		before := len(messages)
		messages = protocol.Parse(messages, line)
		if len(messages) == before+1 && isPlainAnswer(&messages[before]) {
			return
		}
		heard := append([]protocol.Message(nil), messages[before:]...)
		clear(messages[before:])
		messages = messages[:before]
		if len(heard) == 0 {
			w.logLine("a worker's line on stdout is no reply, and settles nothing", line.Head)
		}
		for _, m := range heard {
			if m.Worker != nil {
				w.hearNews(m.Worker)
			}
			flush() // A report may wait for Redis, and one after its job's answer is too late.
			if m.AboutJob() && w.report(&m, line) {
				messages = append(messages, m)
			}
		}
	}, flush)
}

func isPlainAnswer(m *protocol.Message) bool {
	return m.Seq != 0 && m.Answers() && m.Reports == nil && m.Worker == nil
}

// report hands a message's reports to its job's reporter, and says whether an answer or a fault remains to be settled.
func (w *worker) report(m *protocol.Message, line protocol.Line) (remains bool) {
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
		w.logLine("a worker's line on stdout has no seq of a running job, and settles nothing", line.Head)
		return false
	case m.Fault != "" && !m.Answers() && line.Unfinished:
		return false // The process has ended in the middle of the line, which need not be this job's doing.
	case a.verdict == nil:
		m.Deliver(a.task.Reporter, saved)
	}
	return m.Answers() || m.Fault != ""
}

// readStderr logs each line, and returns the last ones.
func (w *worker) readStderr() string {
	var last []byte
	_ = protocol.ReadLines(w.pipes.Stderr, handler.MaxError, func(line protocol.Line) {
		w.logLine("a worker wrote to stderr", line.Head)
		end := line.Head
		if line.Tail != nil {
			end = line.Tail
		}
		last = append(append(last, end...), '\n')
		last = last[max(0, len(last)-handler.MaxError):]
	}, func() {})
	return string(last)
}

func (w *worker) logLine(message string, line []byte) {
	if text := logText(line); text != "" {
		w.log.Info(message, zap.String("line", text))
	}
}

func logText(line []byte) string {
	line = bytes.TrimSpace(line)
	return protocol.Clip(string(line[:min(len(line), maxLog+1)]), maxLog)
}

func (w *worker) hearNews(news *protocol.WorkerNews) {
	if news.Ready {
		w.becomeReady(news)
	}
	if news.Retiring {
		w.retire()
	}
}

func (w *worker) becomeReady(news *protocol.WorkerNews) {
	h := w.pool
	h.mu.Lock()
	first := w.readyAt.IsZero() && !w.retiring
	if first {
		w.readyAt, w.controlled, h.workers[w.index] = time.Now(), news.Controlled, w
		if h.opts.Processes == 0 && news.Concurrency > 0 {
			w.slots = min(news.Concurrency, h.opts.Concurrency)
		}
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
func (w *worker) retire() {
	h := w.pool
	h.mu.Lock()
	defer h.mu.Unlock()
	if w.retiring {
		return
	}
	w.leaving, w.retiring, h.workers[w.index] = true, true, nil
	w.closeIfSpent()
	if w.lastSeq == 0 && (w.readyAt.IsZero() || time.Since(w.readyAt) < maxRestartDelay) {
		w.vacate(vacancy{err: errRetiredAtOnce})
	} else {
		w.vacate(vacancy{sound: true})
	}
}

// settle appends to tasks those that the answers finish. A fault that is no answer fails its job when that comes.
func (w *worker) settle(messages []protocol.Message, tasks []*handler.Task) []*handler.Task {
	var unknown []uint64
	h := w.pool
	h.mu.Lock()
	for i := range messages {
		m := &messages[i]
		a, ok := w.pending[m.Seq]
		switch {
		case !ok:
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
			delete(w.pending, m.Seq)
			delete(h.running, a.task)
			w.answered = true
			w.closeIfSpent()
		}
	}
	h.mu.Unlock()
	for _, seq := range unknown {
		w.log.Warn("a worker's reply has an unknown seq, and settles nothing: answer each job once, with its own seq", zap.Uint64("seq", seq))
	}
	return tasks
}
