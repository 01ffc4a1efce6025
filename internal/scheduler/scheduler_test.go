package scheduler

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"jobd/internal/events"
	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
	"jobd/internal/store"
)

type fixture struct {
	*testing.T
	store *store.Store
	q     *queue.Queue
	clock *redistest.Clock
}

func connect(t *testing.T, url string) fixture {
	db := queuetest.Open(t, url, job.NewRef()[:6]+":")
	require.NoError(t, db.Check(t.Context()))
	return fixture{T: t, store: db, q: queue.Serve(db, "q")}
}

func withClock(t *testing.T) fixture {
	t.Parallel()
	server, clock := redistest.StartWithClock(t)
	f := connect(t, server.URL)
	f.clock = clock
	return f
}

// setClock sets Redis's clock, and has the store notice as a poll would.
func (f fixture) setClock(ahead time.Duration) {
	f.clock.Set(ahead)
	require.True(f, queue.AllEmpty(f.Context(), f.store, nil))
}

func (f fixture) mover() *Mover {
	m := New(f.store, zap.NewNop()).newMover(f.q.ScheduledSet(), f.q.Outbox(), zap.NewNop())
	m.promoting.run = func() {} // The test makes the passes.
	return m
}

// run starts a scheduler for the queues.
func (f fixture) run(names ...string) *Scheduler {
	s := New(f.store, zap.NewNop())
	for _, name := range names {
		f.Cleanup(s.Add(queue.Serve(f.store, name), zap.NewNop()).Close)
	}
	var running sync.WaitGroup
	running.Go(func() { _ = s.Run(f.Context()) })
	f.Cleanup(running.Wait)
	return s
}

func (f fixture) zadd(key string, at time.Time, entry string) {
	member := redis.Z{Score: float64(at.UnixMilli()) / 1000, Member: entry}
	require.NoError(f, f.store.Client().ZAdd(f.Context(), f.store.Prefix()+key, member).Err())
}

func (f fixture) items(state inspect.State) (items []inspect.Item) {
	require.NoError(f, inspect.Browse(f.Context(), f.q, inspect.Scope{State: state}, func(item inspect.Item) bool {
		items = append(items, item)
		return true
	}))
	return items
}

func (f fixture) eventually(condition func() bool) {
	f.Helper()
	require.Eventually(f, condition, 30*time.Second, 5*time.Millisecond)
}

func (f fixture) waiting() int64 {
	return f.store.Client().LLen(f.Context(), f.store.Prefix()+"queue:q").Val()
}

func TestDueJobsOfAQueueAndOfTheSharedSetArrive(t *testing.T) {
	t.Parallel()
	redistest.Deployments(t, func(t *testing.T, url string) {
		f := connect(t, url)
		f.run("q", "other")
		require.NoError(t, f.q.Enqueue(t.Context(), &job.Job{Delay: 100 * time.Millisecond}, &job.Job{Delay: time.Hour}))
		f.zadd("scheduled:jobs", f.q.Now().Add(100*time.Millisecond), `{"queue":"q"}`)
		f.eventually(func() bool { return f.waiting() == 2 })
		require.Len(t, f.items(inspect.StateScheduled), 1)
	})
}

func TestIdleQueuesShareOnePollAndHaveNoGoroutines(t *testing.T) {
	proxy := redistest.NewProxy(t, redistest.Start(t).Addr)
	f := connect(t, proxy.URL)
	s, before := New(f.store, zap.NewNop()), runtime.NumGoroutine()
	for i := range 200 {
		s.Add(queue.Serve(f.store, fmt.Sprint("q", i)), zap.NewNop())
	}
	f.eventually(func() bool {
		commands := proxy.Commands()
		s.poll(t.Context())
		s.pool.mu.Lock()
		defer s.pool.mu.Unlock()
		return s.pool.workers == 0 && proxy.Commands()-commands == 2
	})
	require.Less(t, runtime.NumGoroutine()-before, 100, "most of these are the proxy's")
}

func TestAnOversizedScheduledEntryIsBuriedInRedis(t *testing.T) {
	t.Parallel()
	f := connect(t, redistest.Start(t, "--appendonly", "no").URL)
	f.zadd("queue:q:scheduled", time.Unix(1, 0), `{"payload":"`+strings.Repeat("x", 18<<20)+`"}`)
	f.zadd("queue:q:scheduled", time.Unix(2, 0), `{}`)
	m, dead := f.mover(), f.store.Prefix()+"queue:q:dead"

	require.NoError(t, f.store.Client().Set(t.Context(), dead, "x", 0).Err())
	require.ErrorContains(t, m.pass(t.Context()), dead+" is a string")
	require.Zero(t, f.waiting())
	require.NoError(t, f.store.Client().Del(t.Context(), dead).Err())

	for range 2 {
		require.NoError(t, m.pass(t.Context()))
	}
	require.EqualValues(t, 1, f.waiting())
	require.Len(t, f.items(inspect.StateDead), 1)
	require.EqualValues(t, 1, f.store.Client().XLen(t.Context(), events.Stream(f.q)).Val())
}

func (f fixture) dueIn() map[string]time.Duration {
	due := map[string]time.Duration{}
	for _, item := range f.items(inspect.StateScheduled) {
		j := item.Describe().Job
		require.WithinDuration(f, j.NotBefore(), item.Due, time.Millisecond)
		due[j.ID] = max(due[j.ID], time.Until(item.Due).Round(time.Minute))
	}
	return due
}

func TestRetriesAndDelaysFromDuringAStepAreBroughtForward(t *testing.T) {
	f := withClock(t)
	m := f.mover()
	require.NoError(t, f.q.Enqueue(t.Context(), &job.Job{ID: "earlier", Delay: 5 * time.Hour}))
	f.setClock(2 * time.Hour)
	now := f.q.Now()
	require.NoError(t, f.q.Enqueue(t.Context(),
		&job.Job{ID: "delay", Delay: 10 * time.Minute},
		&job.Job{ID: "run_at", RunAt: now.Add(time.Hour)},
		&job.Job{ID: "retry", LastErrorAt: now, RetryAfter: now.Add(time.Minute)}))
	for range 2 {
		many := make([]*job.Job, queue.MaxBatch)
		for i := range many {
			many[i] = &job.Job{ID: "many", Delay: time.Hour}
		}
		require.NoError(t, f.q.Enqueue(t.Context(), many...))
	}
	f.zadd("queue:q:blocked", now.Add(time.Second), `{}`)
	f.setClock(0)
	for first := true; first || len(m.repairs) == 2; first = false {
		require.NoError(t, m.pass(t.Context()))
	}
	require.Equal(t, map[string]time.Duration{
		"earlier": 5 * time.Hour, "delay": 10 * time.Minute, "run_at": 3 * time.Hour, "retry": time.Minute, "many": time.Hour,
	}, f.dueIn())
	require.EqualValues(t, 1, f.waiting(), "the blocked job")
}

func TestABriefStepBackMovesNoJob(t *testing.T) {
	f := withClock(t)
	m := f.mover()
	require.NoError(t, f.q.Enqueue(t.Context(), &job.Job{ID: "a", Delay: time.Hour}))
	for _, ahead := range []time.Duration{-2 * time.Hour, 0} {
		f.setClock(ahead)
		require.NoError(t, m.pass(t.Context()))
		require.Equal(t, ahead < 0, len(m.repairs) > 0, "a repair is planned only while the step lasts")
	}
	require.Equal(t, map[string]time.Duration{"a": time.Hour}, f.dueIn())
}

func TestStuckTasksHoldUpNoOther(t *testing.T) {
	t.Parallel()
	var p pool
	for range 3 * poolSize {
		(&task{pool: &p, run: func() { <-t.Context().Done() }}).wake()
	}
	ran, done := context.WithCancel(t.Context())
	(&task{pool: &p, run: done}).wake()
	fixture{T: t}.eventually(func() bool { return ran.Err() != nil })
}
