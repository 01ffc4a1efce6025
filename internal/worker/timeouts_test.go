package worker

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"jobd/internal/handler"
	"jobd/internal/job"
)

// stopTimer is a handler that notes how long after its creation each job was stopped.
type stopTimer struct {
	handler.Handler
	began   time.Time
	mu      sync.Mutex
	stopped map[string]time.Duration
}

func (*stopTimer) Start([]*handler.Task) {}

func (h *stopTimer) Stop(task *handler.Task, _ handler.Urgency) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stopped[task.Job.ID] = time.Since(h.began)
}

func TestEachAttemptTimesOutAtItsOwnTimeThoughTheyShareATimer(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		h := &stopTimer{began: time.Now(), stopped: map[string]time.Duration{}}
		pool, _ := NewPool(9, func(handler.Listener) (handler.Handler, error) { return h, nil })
		e := newExecutor(pool, "q", nil)
		defer e.close()
		start := func(id string, timeout time.Duration) *handler.Task {
			a := &attempt{Task: handler.Task{Job: &job.Job{ID: id, Timeout: timeout}}}
			e.start([]*attempt{a}, &Policy{})
			return &a.Task
		}
		start("long", time.Minute)
		finished := start("finished", time.Second)
		start("short", 2*time.Second)
		e.finish([]*handler.Task{finished})
		time.Sleep(2 * time.Minute)
		start("later", time.Second)
		time.Sleep(time.Minute)
		synctest.Wait()
		assert.Equal(t, map[string]time.Duration{"short": 2 * time.Second, "long": time.Minute, "later": 121 * time.Second}, h.stopped)
	})
}
