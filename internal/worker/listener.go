package worker

import (
	"context"
	"sync"
	"time"

	"jobd/internal/queue"
	"jobd/internal/sleep"
)

// blockPause stands in for BLMOVE while Redis refuses it, as a full one does.
const blockPause = 500 * time.Millisecond

// listener waits for an empty queue's next job beside the queue's loop, which goes on
// settling jobs meanwhile. It waits in BLMOVE, or leaves the queue to the shared poller.
type listener struct {
	all   *listeners
	queue *queue.Queue
	owner string
	// ended says whether a job may have arrived. Its receiver calls stopped.
	ended chan bool

	waiting  bool
	arrivals [busyArrivals]time.Time // the latest, oldest first
	blocker  *queue.Blocker          // nil while the queue has no connection of its own
	failures int                     // in a row; only the blocked goroutine uses it while there is one

	closing context.Context
	cancel  context.CancelFunc
	blocked sync.WaitGroup
}

// start begins a wait, unless one is under way. With peek, the job is left in the queue.
func (l *listener) start(peek bool) {
	if l.waiting || l.closing.Err() != nil {
		return
	}
	l.waiting = true
	block := l.all.mayBlock(l, time.Now())
	if !block || l.failures > 0 {
		l.disconnect()
	}
	if !block {
		l.all.poll(l)
		return
	}
	if l.blocker == nil {
		l.blocker = l.queue.Blocker(l.owner)
		l.all.connected(1)
	}
	blocker := l.blocker
	l.blocked.Go(func() {
		arrived, err := blocker.Wait(peek)
		if l.failures++; err == nil {
			l.failures = 0
		} else if l.failures > 1 {
			sleep.For(l.closing, blockPause)
		}
		l.ended <- arrived || err != nil
	})
}

// stopped takes what came from ended.
func (l *listener) stopped(arrived bool) {
	if l.waiting = false; arrived && (l.failures == 0 || l.blocker == nil) {
		copy(l.arrivals[:], l.arrivals[1:])
		l.arrivals[busyArrivals-1] = time.Now()
	}
}

func (l *listener) disconnect() {
	if l.blocker != nil {
		_ = l.blocker.Close()
		l.blocker = nil
		l.all.connected(-1)
	}
}

func (l *listener) close() {
	l.cancel()
	l.all.forget(l)
	l.disconnect()
	l.blocked.Wait()
}
