package process

import (
	"bytes"
	"strings"
	"time"

	"go.uber.org/zap"

	"jobd/internal/handler"
)

const (
	// maxLine has room for the largest result and the members around it.
	maxLine = handler.MaxResult + 16<<10
	maxLog  = 2 << 10
)

// readStdout settles the replies of each read together.
func (w *worker) readStdout() {
	var replies []reply
	var tasks []*handler.Task
	readLines(w.pipes.Stdout, maxLine, func(head, tail []byte) {
		before := len(replies)
		var ready bool
		replies, ready = parseLine(replies, head, tail)
		if ready {
			w.becomeReady()
		} else if len(replies) == before {
			w.logLine("a worker's line on stdout is no reply, and settles nothing", head)
		}
	}, func() {
		if tasks = w.settle(replies, tasks[:0]); len(tasks) > 0 {
			w.pool.listener.Finished(tasks...)
		}
		clear(replies)
		clear(tasks)
		replies = replies[:0]
	})
}

// readStderr logs each line, and returns the last ones.
func (w *worker) readStderr() string {
	var last []byte
	readLines(w.pipes.Stderr, handler.MaxError, func(head, tail []byte) {
		w.logLine("a worker wrote to stderr", head)
		if tail != nil {
			head = tail
		}
		last = append(append(last, head...), '\n')
		last = last[max(0, len(last)-handler.MaxError):]
	}, func() {})
	return string(last)
}

func (w *worker) logLine(message string, line []byte) {
	if line = bytes.TrimSpace(line); len(line) == 0 {
		return
	}
	text := strings.ToValidUTF8(string(line[:min(len(line), maxLog)]), "\uFFFD")
	if len(line) > maxLog {
		text += "…"
	}
	w.log.Info(message, zap.String("line", text))
}

func (w *worker) becomeReady() {
	h := w.pool
	h.mu.Lock()
	first := w.readyAt.IsZero()
	if first {
		w.readyAt, h.workers[w.index] = time.Now(), w
	}
	h.mu.Unlock()
	if first {
		close(w.ready)
		h.listener.RoomGrew()
	}
}

// settle appends to tasks those that the replies finish.
func (w *worker) settle(replies []reply, tasks []*handler.Task) []*handler.Task {
	var unknown []uint64
	h := w.pool
	h.mu.Lock()
	for _, r := range replies {
		a, ok := w.pending[r.seq]
		switch {
		case !ok:
			unknown = append(unknown, r.seq)
		case w.killed:
			// A success stands, so that it is not repeated. A failure may be the signal's doing.
			if a.verdict == nil && r.result.Status == handler.Succeeded {
				a.verdict = new(r.result)
				w.pending[r.seq] = a
			}
		default:
			a.task.Result = r.result
			tasks = append(tasks, a.task)
			delete(w.pending, r.seq)
			delete(h.running, a.task)
			w.answered = true
			if w.recycled() {
				close(w.spent)
			}
		}
	}
	h.mu.Unlock()
	for _, seq := range unknown {
		w.log.Warn("a worker's reply has an unknown seq, and settles nothing: answer each job once, with its own seq", zap.Uint64("seq", seq))
	}
	return tasks
}
