package e2e

import (
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAJobAndAPlainSetShareALock(t *testing.T) {
	w, release := newWorld(t), make(chan struct{})
	w.handle(func(r *run) error {
		if r.ID == "locked" {
			return r.hold(release)
		}
		return nil
	})
	take := func() bool { return w.rdb.SetNX(t.Context(), "lock:x", "token", 30*time.Second).Val() }
	require.True(t, take())
	in := w.serve(queueQ(byURL, "concurrency: 1"))
	w.push(`{"id":"locked","lock":"x"}`, `{"id":"plain"}`)
	require.Equal(t, "plain", w.waitRuns(1)[0].ID)
	in.waitMetric(heldJobs, 1)
	require.Len(t, w.runs(), 1)

	w.do("DEL", "lock:x")
	w.waitRuns(2)
	require.False(t, take())
	close(release)
	assertEachRan(t, w.drained(), 2, 1)
	require.True(t, take())
}

func TestJobsWithOneLockRunOneAtATime(t *testing.T) {
	w := newWorld(t)
	w.alone()
	w.serve(queueQ(byURL))
	w.serve(queueQ(byURL))
	w.push(numberedWith(30, `"lock":"x"`)...)
	assertEachRan(t, w.drained(), 30, 1)
}

func TestAnOutageStopsOnlyJobsThatHoldALockOrASlot(t *testing.T) {
	w, release := newWorld(t), make(chan struct{})
	proxy := w.proxy()
	w.handle(func(r *run) error { return r.hold(release) })
	w.serve(queueQ(byCommand, "lock_ttl: 3s", "per_key: {max_running: 1}"))
	w.push(`{"id":"plain"}`, `{"id":"lock","lock":"x"}`, `{"id":"slot","key":"k"}`)
	runs := map[string]*run{}
	for _, r := range w.waitRuns(3) {
		runs[r.ID] = r
	}
	proxy.Blackhole()
	w.await("the lock's holder to stop", runs["lock"].Stopped)
	w.await("the slot's holder to stop", runs["slot"].Stopped)
	w.until("the lock to lapse", func() bool { return len(w.keys("lock:x")) == 0 })
	assert.False(t, closed(runs["plain"].Stopped))
	proxy.Restore()
	close(release)
	assert.Equal(t, attempts{"plain": {1}, "lock": {1, 1}, "slot": {1, 1}}, attemptsBy(id, w.drained()))
}

func TestAThawedInstanceFreesNoLockOfAnothers(t *testing.T) {
	w, release := newWorld(t), make(chan struct{})
	w.handle(func(r *run) error { return r.hold(release) })
	config := queueQ(byURL, "lock_ttl: 3s")
	a := w.serve(config)
	w.push(`{"id":"j","lock":"x"}`)
	first := w.waitRuns(1)[0]
	w.serve(config)
	a.freeze()
	second := w.waitRuns(2)[1]
	token := w.do("GET", "lock:x").Val()

	a.signal(syscall.SIGCONT)
	w.await("the first run to stop", first.Stopped)
	a.stop()
	assert.Equal(t, token, w.do("GET", "lock:x").Val())
	assert.False(t, closed(second.Stopped))
	close(release)
	assert.Equal(t, attempts{"j": {1, 1}}, attemptsBy(id, w.drained()))
	assert.Empty(t, w.keys("lock:x"))
}

func TestEveryEndOfAUniqueJobFreesItsValue(t *testing.T) {
	w := newWorld(t)
	w.handle(func(r *run) error {
		switch {
		case r.ID == "dead":
			return errors.New("for good")
		case r.ID == "killed" && !r.Repeat:
			return r.hold(nil)
		}
		return nil
	})
	in := w.serve(queueQ(byURL))
	w.push(`{"id":"killed","unique":"u"}`, `{"id":"twin","unique":"u"}`)
	w.waitRuns(1)
	in.waitMetric(outcomes("duplicate"), 1)
	in.kill()
	w.serve(queueQ(byURL))
	for _, fields := range []string{`"id":"dead","max_attempts":1`, `"id":"expired","delay":"200ms","expires_in":"100ms"`, `"id":"last"`} {
		w.drained()
		w.push(`{"unique":"u",` + fields + `}`)
	}
	assert.Equal(t, attempts{"killed": {1, 1}, "dead": {1}, "last": {1}}, attemptsBy(id, w.drained()))
	assert.Empty(t, w.keys("queue:q:unique:*"))
}

func TestAThousandJobsWithOneCacheValueRunOnce(t *testing.T) {
	w := newWorld(t)
	w.handle(func(r *run) error {
		r.Result = "shared"
		return r.work(300 * time.Millisecond)
	})
	a, b := w.serve(queueQ(byURL)), w.serve(queueQ(byURL))
	w.push(numberedWith(1000, `"cache":"c","keep":"1h"`)...)
	assert.Len(t, w.drained(), 1)
	w.until("every success", func() bool { return a.metric(outcomes("succeeded"))+b.metric(outcomes("succeeded")) == 1000 })
	assert.Contains(t, w.do("GET", "queue:q:result:999").Val(), `"result":"shared"`)
}
