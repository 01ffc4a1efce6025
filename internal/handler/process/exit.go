package process

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"jobd/internal/handler"
)

// settleRest finishes the tasks of a process that is gone, having taken this many bytes of its input.
func (w *worker) settleRest(end End, taken int64) (sound bool, err error) {
	h := w.pool
	h.mu.Lock()
	h.watch.count(len(h.running))
	var tasks, crashed []*handler.Task
	behind, shared := false, false
	for _, seq := range slices.Sorted(maps.Keys(w.pending)) {
		a := w.pending[seq]
		a.disarm()
		switch {
		case a.verdict != nil:
			a.task.Result = *a.verdict
		case a.stopped:
			a.task.Result = handler.Result{Status: handler.Stopped}
		case a.offset >= taken:
			a.task.Result = handler.Failure(handler.Unsent, "the worker ended before it read the job", "")
		case w.interruption != "" || !end.GoneBy.IsZero():
			a.task.Result = handler.Failure(handler.Interrupted, cmp.Or(w.interruption, end.Status), "")
		case w.killed && end.Stopped:
			a.task.Result = handler.Failure(handler.Interrupted, "the worker was stopped to end another job", "")
		default:
			a.task.Result = handler.Failure(handler.Failed, "the worker ended without a reply ("+end.Status+")", end.Stderr)
			crashed, shared = append(crashed, a.task), shared || seq <= w.sharedThrough
		}
		a.task.Result.Behind = behind
		behind = behind || !stands(a.task.Result.Status)
		w.forget(seq, a.task)
		tasks = append(tasks, a.task)
	}
	sharers := len(crashed)
	if shared {
		sharers = max(sharers, 2) // A job that has been answered may be what ended the process.
	}
	if w.slots > 1 {
		for _, task := range crashed {
			task.Result.Status, task.Result.Sharers = handler.Crashed, sharers
		}
	}

	switch {
	case w.readyAt.IsZero():
		err = fmt.Errorf(`it ended (%s) before it printed {"ready":true}%s`, end.Status, quoteCause(end.Stderr))
	case w.killed || w.isSpent:
		sound = true
	default:
		// Finding the culprit among several jobs takes a few restarts, which should not wait.
		sound = w.answered || len(crashed) > 1 || time.Since(w.readyAt) > MaxRestartDelay
		err = fmt.Errorf("it ended (%s) with %d jobs unanswered%s", end.Status, len(tasks), quoteCause(end.Stderr))
	}
	h.mu.Unlock()
	if len(tasks) > 0 {
		h.listener.Finished(tasks...)
	}
	return sound, err
}

// errorLine matches a line that names an error and is no part of a stack, whose lines are indented.
var errorLine = regexp.MustCompile(`(?im)^(?:\S.*)?(?:error|exception|fatal|panic).*`)

// quoteCause ends a message with the line of stderr that likeliest says what went wrong. Python
// prints that last, and Node and Go print more after it.
func quoteCause(stderr string) string {
	if stderr = strings.TrimSpace(stderr); stderr == "" {
		return ""
	}
	line := stderr[strings.LastIndexByte(stderr, '\n')+1:]
	if named := errorLine.FindAllString(stderr, -1); named != nil {
		line = named[len(named)-1]
	}
	return fmt.Sprintf("; on stderr it said %.300q", strings.TrimSpace(line))
}
