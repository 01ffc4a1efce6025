package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// refuseUntil answers the chosen runs with an error until the returned function is called.
func (w *world) refuseUntil(refusal error, chosen func(*run) bool) (recovered func()) {
	var up atomic.Bool
	w.handle(func(r *run) error {
		if !up.Load() && chosen(r) {
			return refusal
		}
		return nil
	})
	return func() { up.Store(true) }
}

func everyRun(*run) bool { return true }

func (w *world) deadIDs() (ids []string) {
	for _, entry := range w.list("queue:q:dead") {
		ids = append(ids, gjson.Get(entry, "id").Str)
	}
	return ids
}

func TestAnOutageKillsNoJobThatHasOneAttempt(t *testing.T) {
	eachHandler(t, func(t *testing.T, w *world, handler string) {
		recovered := w.refuseUntil(errUnavailable, everyRun)
		w.push(numberedJobs(60)...)
		in := w.serve(queueQ(handler, "max_attempts: 1"))
		in.waitLog("the handler is unavailable")
		probes := w.waitRuns(len(w.runs()) + 3)
		recovered()
		runs := w.drained()

		assert.Less(t, len(probes), 30)
		assert.Empty(t, w.deadIDs())
		assert.Len(t, attemptsBy(id, runs), 60)
		assert.False(t, slices.ContainsFunc(runs, func(r *run) bool { return r.Attempt > 1 }), "an attempt was spent")
		in.waitMetric(outcomes("succeeded"), 60)
	})
}

func TestRetryAfterPausesTheWholeQueue(t *testing.T) {
	w := newWorld(t)
	w.handle(func(r *run) error {
		if time.Since(w.runs()[0].Start) < time.Second {
			r.RetryAfter = "3"
			return errTooMany
		}
		return nil
	})
	w.push(numberedJobs(1000)...)
	w.serve(queueQ(byURL))
	runs := w.drained()
	assert.Less(t, len(runs), 1050)
	assert.GreaterOrEqual(t, runs[50].Start.Sub(runs[0].Start), 3*time.Second)
}

func TestOneKeysOutageDoesNotHoldUpAnother(t *testing.T) {
	w := newWorld(t)
	isDown := func(r *run) bool { return r.Payload == `"down"` }
	recovered := w.refuseUntil(errUnavailable, isDown)
	w.push(numberedWith(200, `"key":"down","payload":"down"`)...)
	in := w.serve(queueQ(byURL, "max_attempts: 1", "per_key: {max_running: 5}"))
	in.waitLog("unavailable for a key")
	// Expired jobs among the probes must not put off the next real one.
	w.push(slices.Repeat([]string{`{"key":"down","payload":"down","expires_in":"50ms"}`}, 100)...)
	w.push(slices.Repeat([]string{`{"key":"up"}`}, 300)...)
	in.waitMetric(outcomes("succeeded"), 300)
	assert.Less(t, len(w.runs()), 350)

	recovered()
	w.drained()
	assert.Empty(t, w.deadIDs())
	assert.GreaterOrEqual(t, in.metric(outcomes("succeeded")), 499.0)
}

func TestAnOutageOfEveryKeyKillsNoJobThoughEachKeyHasFew(t *testing.T) {
	w := newWorld(t)
	recovered := w.refuseUntil(errUnavailable, everyRun)
	for key := range 10 {
		w.push(slices.Repeat([]string{fmt.Sprintf(`{"key":%d}`, key)}, 3)...)
	}
	in := w.serve(queueQ(byURL, "max_attempts: 1", "per_key: {max_running: 5}"))
	in.waitLog("the handler is unavailable;")
	recovered()
	w.drained()
	assert.Empty(t, w.deadIDs())
	in.waitMetric(outcomes("succeeded"), 30)
}

func TestAFewJobsThatAreAlwaysRefusedCannotHoldTheQueue(t *testing.T) {
	w := newWorld(t)
	w.refuseUntil(errUnavailable, func(r *run) bool { return r.ID == "bad" })
	w.push(slices.Repeat([]string{`{"id":"bad"}`}, 30)...)
	w.push(numberedJobs(300)...)
	in := w.serve(queueQ(byURL, "max_attempts: 2"))
	in.waitMetric(outcomes("succeeded"), 300)
	assert.Subset(t, []string{"bad"}, w.deadIDs())
}

func TestALoneRefusedJobSpendsItsAttempts(t *testing.T) {
	w := newWorld(t)
	w.refuseUntil(errUnavailable, everyRun)
	w.serve(queueQ(byURL, "max_attempts: 3"))
	w.push(`{"id":"j"}`)
	assert.Contains(t, w.waitList("queue:q:dead", 1)[0], "503")
	require.Equal(t, attempts{"j": {1, 2, 3}}, attemptsBy(id, w.runs()))
	assert.Less(t, time.Since(w.runs()[2].Start), 8*time.Second, "it was postponed for much more than 2 s")
}

func TestWithoutTheBreakerEveryRefusalIsAFailure(t *testing.T) {
	w := newWorld(t)
	w.refuseUntil(errUnavailable, everyRun)
	w.serve(queueQ(byURL, "max_attempts: 2", "breaker: false"))
	w.push(numberedJobs(30)...)
	assertEachRan(t, w.drained(), 30, 1, 2)
	assert.Len(t, w.deadIDs(), 30)
}

type longError string

func (e longError) Error() string { return string(e) }

func TestSlowStoredErrorsCannotFillRedis(t *testing.T) {
	w := newWorld(t, "--maxmemory", "12mb")
	w.refuseUntil(longError(strings.Repeat("x", 5000)+"the cause"), everyRun)
	in := w.serve(queueQ(byURL, "concurrency: 32", "history: 0", "backoff: {base: 1h}"))
	w.push(numberedJobs(3500)...)
	in.waitMetric(outcomes("failed"), 3500)
	require.NoError(t, w.rdb.LPush(t.Context(), "queue:other", "{}").Err())
	for _, entry := range w.rdb.ZRange(t.Context(), "queue:q:scheduled", -20, -1).Val() {
		assert.Contains(t, entry, "the cause")
	}
}
