package worker

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"jobd/internal/handler"
	"jobd/internal/job"
)

// slowStarter records its calls, and runs during inside Start.
type slowStarter struct {
	handler.Handler
	during func()
	calls  chan string
}

func (h *slowStarter) Start([]*handler.Task) {
	h.during()
	h.calls <- "start"
}

func (h *slowStarter) Stop(*handler.Task) { h.calls <- "stop" }

// A handler ignores the stop of a task that it does not have yet, and an attempt is stopped only once.
func TestWithdrawalNeverOvertakesAStart(t *testing.T) {
	t.Parallel()
	var withdrawing sync.WaitGroup
	r, h := newExecutor(), &slowStarter{calls: make(chan string, 2)}
	r.handler, h.during = &handlerInUse{Handler: h}, func() {
		withdrawing.Go(r.withdrawAll)
		time.Sleep(50 * time.Millisecond) // its chance to overtake
	}
	a := &attempt{Task: handler.Task{Job: &job.Job{}}}
	r.start([]*attempt{a}, &Policy{Timeout: time.Hour})
	defer a.timer.Stop()
	withdrawing.Wait()
	assert.Equal(t, []string{"start", "stop"}, []string{<-h.calls, <-h.calls})
}
