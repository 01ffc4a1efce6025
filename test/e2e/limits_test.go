package e2e

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var backlog = flag.Int("backlog", 5000, "how many jobs of one key are ahead of another key's")

const heldJobs = `jobd_queue_jobs{queue="q",state="held"}`

// numberedWith is numberedJobs with more fields.
func numberedWith(n int, fields string) []string {
	entries := make([]string, n)
	for i := range entries {
		entries[i] = fmt.Sprintf(`{"id":"%d",%s}`, i, fields)
	}
	return entries
}

// alone makes runs last a moment, and fails the test if two overlap.
func (w *world) alone() {
	var running atomic.Int32
	w.handle(func(r *run) error {
		defer running.Add(-1)
		assert.EqualValues(w.t, 1, running.Add(1), "jobs running at once")
		return r.work(5 * time.Millisecond)
	})
}

func assertInOrder(t *testing.T, runs []*run) {
	t.Helper()
	for i, r := range runs {
		require.Equal(t, strconv.Itoa(i), r.ID)
	}
}

func TestAKeyIsNotStarvedByAnothersBacklog(t *testing.T) {
	w := newWorld(t)
	w.handle(func(r *run) error { return r.work(10 * time.Millisecond) })
	config := queueQ(byURL, "per_key: {max_running: 1}")
	w.serve(config)
	w.serve(config)
	entries := append(numberedWith(*backlog, `"key":"large"`), `{"id":"small","key":"small"}`)
	pushed := time.Now()
	w.push(entries...)

	isSmall := func(r *run) bool { return r.ID == "small" }
	w.until("the small key's job", func() bool { return slices.ContainsFunc(w.runs(), isSmall) })
	runs := w.waitRuns(50)
	place := slices.IndexFunc(runs, isSmall)
	t.Logf("behind %d jobs, it started after %s and %d of them", *backlog, runs[place].Start.Sub(pushed), place)
	assert.Less(t, place, *backlog/10)
	assertInOrder(t, slices.DeleteFunc(runs, isSmall))
}

func TestMaxRunningHoldsWhileInstancesAreKilled(t *testing.T) {
	w := newWorld(t)
	w.handle(func(r *run) error { return r.hold(nil) })
	config := queueQ(byURL, "max_running: 1")
	w.serve(config)
	w.serve(config)
	w.push(numberedJobs(20)...)
	for n := 1; n <= 2; n++ {
		w.waitRuns(n)
		w.serve(config)
		runs := w.runs()
		require.Len(t, runs, n)
		if n == 2 {
			w.alone()
		}
		runs[n-1].On.kill()
	}
	runs := w.drained()
	assert.Len(t, runs, 22)
	assert.Len(t, attemptsBy(id, runs), 20)
}

func TestThreeInstancesShareARateAndUseIt(t *testing.T) {
	const jobs, limit, window = 500, 50, 0.3
	w := newWorld(t)
	for range 3 {
		w.serve(queueQ(byURL, "rate: 50/300ms"))
	}
	// Redis's own times are exact, where a run's start is not.
	admitted := map[any]float64{}
	w.push(numberedJobs(jobs)...)
	w.until("every run", func() bool {
		done := len(w.runs()) >= jobs
		for _, z := range w.rdb.ZRangeWithScores(t.Context(), "ratelimit:queue:q", 0, -1).Val() {
			admitted[z.Member] = z.Score
		}
		return done
	})
	var times []float64
	for _, at := range admitted {
		times = append(times, at)
	}
	slices.Sort(times)
	require.Greater(t, len(times), jobs/2)
	for i := limit; i < len(times); i++ {
		require.GreaterOrEqual(t, times[i]-times[i-limit], window-1e-5)
	}
	took := times[len(times)-1] - times[0]
	t.Logf("%d admissions took %.2f s", len(times), took)
	assert.Less(t, took, 3*window*jobs/limit)
	assertEachRan(t, w.drained(), jobs, 1)
}

func TestQueuesAndOtherProgramsShareARateName(t *testing.T) {
	w := newWorld(t)
	w.do("ZADD", "ratelimit:api", time.Now().Unix(), "another program's")
	const settings = `{` + byURL + `, rate: 5/1h, rate_name: api}`
	in := w.serve("queues: {q: " + settings + ", other: " + settings + "}")
	w.push(numberedJobs(3)...)
	w.drained()
	w.do("LPUSH", "queue:other", "{}", "{}", "{}")
	w.waitRuns(4)
	in.stop()
	assert.Len(t, w.runs(), 4)
	assert.Len(t, w.list("queue:other"), 2)
	assert.EqualValues(t, 5, w.do("ZCARD", "ratelimit:api").Val())
}

func TestHeldJobsAreCountedAndRunOnceTheLimitIsRemoved(t *testing.T) {
	w := newWorld(t)
	const limit = "per_key: {rate: 1/1h}"
	in := w.serve(queueQ(byURL, "concurrency: 1", limit))
	w.push(numberedWith(10, `"key":"k"`)...)
	w.waitRuns(1)
	in.waitMetric(heldJobs, 9)
	in.reload(limit+",", "", "reloaded")
	runs := w.drained()
	assert.Len(t, runs, 10)
	assertInOrder(t, runs)
	in.waitMetric(heldJobs, 0)
}

func TestAQueueThatHasToWaitSendsFewCommands(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]string{
		"paused": "concurrency: 1", "rate": "rate: 1/1h", "max_running": "max_running: 1",
		"key's rate": "per_key: {rate: 1/1h}", "key's slots": "per_key: {max_running: 1}",
	} {
		t.Run(name, func(t *testing.T) {
			w, release := newWorld(t), make(chan struct{})
			proxy := w.proxy()
			w.handle(func(r *run) error { return r.hold(release) })
			w.serve(queueQ(byURL, limit))
			w.push(numberedWith(50, `"key":"k"`)...)
			w.waitRuns(1)
			if name == "paused" {
				w.jobd("queue", "pause", "q")
				close(release)
			}
			before, since := proxy.Commands(), time.Now()
			time.Sleep(2 * time.Second) // the length of the sample
			rate := float64(proxy.Commands()-before) / time.Since(since).Seconds()
			t.Logf("%.0f commands a second", rate)
			assert.Less(t, rate, 40.0)
			assert.Len(t, w.runs(), 1)
			if name == "paused" {
				w.jobd("queue", "resume", "q")
				assertEachRan(t, w.drained(), 50, 1)
			}
		})
	}
}

func TestLimitsLocksAndMarkersWorkOnAFullRedis(t *testing.T) {
	w := loneWorld(t)
	w.push(numberedWith(20, `"key":"k","lock":"x"`)...)
	w.push(slices.Repeat([]string{`{"id":"unique","unique":"u","unique_for":"1h","lock":"x"}`, `{"id":"cached","cache":"c","lock":"x"}`}, 5)...)
	w.do("CONFIG", "SET", "maxmemory", 1)
	w.jobd("queue", "pause", "q")
	w.alone()
	config := queueQ(byURL, "rate: 10/100ms", "max_running: 3", "per_key: {max_running: 1, rate: 5/100ms}")
	a, b := w.serve(config), w.serve(config)
	assert.Empty(t, w.runs())
	w.jobd("queue", "resume", "q")

	runs := w.drained()
	assertEachRan(t, runs, 22, 1)
	assertInOrder(t, slices.DeleteFunc(runs, func(r *run) bool { return r.ID == "unique" || r.ID == "cached" }))
	assert.Zero(t, w.do("EXISTS", "lock:x", "queue:q:running").Val())
	assertNobodyReaped(t, a, b)
}
