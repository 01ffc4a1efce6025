package worker

import (
	"sync"
	"time"

	"jobd/internal/queue"
)

// pollPause stands in for BLMOVE while Redis refuses it, as a full one does.
const pollPause = 500 * time.Millisecond

// watch waits for an empty queue's next job beside the worker's loop, which
// goes on settling jobs meanwhile.
type watch struct {
	waiter *queue.Waiter
	// ended says whether a job may have arrived. Its receiver clears pending.
	ended   chan bool
	pending bool

	closed  chan struct{}
	once    sync.Once
	blocked sync.WaitGroup
	failed  bool // the last wait did; only the waiting goroutine uses it
}

func newWatch(waiter *queue.Waiter) *watch {
	return &watch{waiter: waiter, ended: make(chan bool, 1), closed: make(chan struct{})}
}

func (w *watch) start(peek bool) {
	if w.pending {
		return
	}
	w.pending = true
	w.blocked.Go(func() {
		arrived, err := w.waiter.Wait(peek)
		if err != nil && w.failed {
			select {
			case <-w.closed:
			case <-time.After(pollPause):
			}
		}
		w.failed = err != nil
		w.ended <- arrived || err != nil
	})
}

func (w *watch) close() {
	w.once.Do(func() {
		close(w.closed)
		_ = w.waiter.Close()
		w.blocked.Wait()
	})
}
