package scheduler

import (
	"sync"
	"time"
)

// timedTask is a task that can also be woken at a time that is known in advance.
type timedTask struct {
	task

	mu    sync.Mutex
	due   time.Time // by the host's clock; zero if nothing is known to be due
	timer *time.Timer
}

// expect wakes the task after the wait, unless it is to be woken sooner.
func (t *timedTask) expect(wait time.Duration) {
	at := time.Now().Add(wait)
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.due.IsZero() && !at.Before(t.due) {
		return
	}
	t.due = at
	if t.timer == nil {
		t.timer = time.AfterFunc(wait, t.wake)
	} else {
		t.timer.Reset(wait)
	}
}

// expectBatch is expect for the next batch of a set. It gathers jobs that fall due close together into one call.
func (t *timedTask) expectBatch(wait time.Duration) {
	if wait > 0 {
		wait = max(wait, minPause)
	}
	t.expect(wait)
}

// takeDue reports whether the expected time has come, and then forgets it.
func (t *timedTask) takeDue() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.due.IsZero() || time.Now().Before(t.due) {
		return false
	}
	t.due = time.Time{}
	return true
}
