package worker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"jobd/internal/handler"
	"jobd/internal/job"
)

// callRecorder is a handler that records its calls.
type callRecorder struct {
	handler.Handler
	calls []string
}

func (h *callRecorder) Start([]*handler.Task)               { h.calls = append(h.calls, "start") }
func (h *callRecorder) Stop(*handler.Task, handler.Urgency) { h.calls = append(h.calls, "stop") }

// A handler ignores the stop of a task that it does not have yet.
func TestAnAttemptThatIsWithdrawnBeforeItsStartIsStoppedOnceAfterIt(t *testing.T) {
	t.Parallel()
	h := &callRecorder{}
	pool, _ := NewPool(1, func(handler.Listener) (handler.Handler, error) { return h, nil })
	e := newExecutor(pool, "q", nil)
	a := &attempt{Task: handler.Task{Job: &job.Job{}}}
	e.withdraw(a)
	e.start([]*attempt{a}, &Policy{Timeout: time.Hour})
	defer e.close()
	e.withdrawAll()
	assert.Equal(t, []string{"start", "stop"}, h.calls)
}
