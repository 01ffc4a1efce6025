package process

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/handler"
	"jobd/internal/handler/handlertest"
)

type clock struct{ begun atomic.Int32 }

func (c *clock) Begin() { c.begun.Add(1) }

// startBacklog gives one of n jobs to the only process, and leaves the rest in the backlog. The worker reads nothing
// before the file "go" exists, and no look comes unless the test calls for it.
func startBacklog(t *testing.T, n int, script string) (rig, []*handler.Task) {
	r := open(t, Options{Concurrency: n}, `ready; until [ -e go ]; do sleep 0.02; done; `+script)
	r.AwaitRoom(t, r.h, 1)
	r.h.mu.Lock()
	r.h.backlog.limit = 10
	r.h.mu.Unlock()
	require.Equal(t, n, r.h.Room())
	tasks := make([]*handler.Task, n)
	for i := range tasks {
		tasks[i] = &handler.Task{Job: handlertest.Job("1"), Reporter: &handlertest.Reporter{}, Clock: &clock{}}
	}
	r.h.Start(tasks)
	require.Zero(t, r.h.Room())
	return r, tasks
}

func TestABacklogRunsInOrderAndIsTimedFromThen(t *testing.T) {
	t.Parallel()
	r, tasks := startBacklog(t, 3, `while next; do ok; done`)
	assert.Zero(t, tasks[1].Clock.(*clock).begun.Load())
	r.touch(t, "go")
	for i, task := range tasks {
		require.Same(t, task, r.Next(t))
		assert.Equal(t, tasks[0].Result, task.Result)
		assert.Equal(t, i > 0, task.Gathered)
		assert.EqualValues(t, min(i, 1), task.Clock.(*clock).begun.Load())
	}
}

func TestASuccessDoesNotWaitForTheNextJob(t *testing.T) {
	t.Parallel()
	r, tasks := startBacklog(t, 6, `next; ok; until [ -e more ]; do sleep 0.02; done; while next; do ok; done`)
	r.touch(t, "go")
	require.Same(t, tasks[0], r.Next(t))
	r.touch(t, "more")
	for range tasks[1:] {
		assert.Equal(t, handler.Succeeded, r.Next(t).Result.Status)
	}
}

func TestACrashOrAStopConcernsNoOtherJobOfABacklog(t *testing.T) {
	t.Parallel()
	r, tasks := startBacklog(t, 3, `next; [ -e crashed ] || { touch crashed; exit 3; }; ok; next`)
	r.h.Stop(tasks[1], handler.Patient)
	require.Same(t, tasks[1], r.Next(t))
	r.touch(t, "go")
	r.Next(t)
	r.Next(t)
	for i, want := range []handler.Status{handler.Failed, handler.Unsent, handler.Succeeded} {
		assert.Equal(t, want, tasks[i].Result.Status)
	}
}

func TestAnAnswerThatHoldsTheQueueEmptiesTheBacklog(t *testing.T) {
	t.Parallel()
	for _, answer := range []string{`"ok":false,"unavailable":true`, `"wait":{"for":"1s","hold":"queue"}`} {
		r, tasks := startBacklog(t, 3, `next; echo '{"seq":1,`+answer+`}'; next`)
		r.touch(t, "go")
		r.Next(t)
		for _, task := range tasks[1:] {
			require.Same(t, task, r.Next(t))
			assert.Equal(t, handler.Unsent, task.Result.Status, answer)
		}
	}
}

func TestASlowJobEmptiesTheBacklogAndGrowsThePool(t *testing.T) {
	t.Parallel()
	r, tasks := startBacklog(t, 3, `while next; do ok; done`)
	r.h.mu.Lock()
	r.h.opts.Backlog = true
	r.h.beginPeriod()
	r.h.mu.Unlock()
	for _, task := range tasks[1:] {
		require.Same(t, task, r.Next(t))
		assert.Equal(t, handler.Unsent, task.Result.Status)
	}
	r.AwaitRoom(t, r.h, 1)
	assert.Equal(t, 2, r.h.Health().Workers)
	r.touch(t, "go")
	assert.Equal(t, handler.Succeeded, r.Next(t).Result.Status)
}

func TestWhatAPeriodCallsFor(t *testing.T) {
	t.Parallel()
	const processes, ms = 4, time.Millisecond
	for name, c := range map[string]struct {
		period
		cores, backlog int
		gains          bool
	}{
		"no answer":                    {period{busy: 100 * ms}, 2, 0, false},
		"slow jobs":                    {period{busy: 100 * ms, answers: 20}, 2, 0, false},
		"quick jobs fill the cores":    {period{busy: 100 * ms, answers: 500, idleCores: 0.3}, 2, 500, false},
		"quick jobs wait for I/O":      {period{busy: 100 * ms, answers: 50, idleCores: 1.5}, 2, 50, true},
		"other programs use the cores": {period{busy: 100 * ms, answers: 500}, 8, 500, true},
		"processes wait for Redis":     {period{busy: 10 * ms, answers: 50, idleCores: 1.5}, 2, 500, false},
		"and leave slots unused":       {period{busy: 10 * ms, answers: 5, idleCores: 1.5, filled: true}, 2, 50, true},
	} {
		c.length = lookInterval
		assert.Equal(t, c.backlog, c.period.backlog(processes), name)
		assert.Equal(t, c.gains, c.gainsByMore(processes, c.cores), name)
	}
}
