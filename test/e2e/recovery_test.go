package e2e

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKilledInstanceIsRecoveredByItsReplacement(t *testing.T) {
	eachHandler(t, func(t *testing.T, w *world, handler string) {
		w.handle(func(r *run) error {
			if !r.Repeat {
				return r.hold(nil)
			}
			first := w.runs()[0]
			assert.True(t, closed(first.Stopped), "the attempts overlap")
			return nil
		})
		old := w.serve(queueQ(handler))
		w.push(`{"payload":1}`)
		first := w.waitRuns(1)[0]
		old.kill()
		next := w.serve(queueQ(handler))
		assert.Equal(t, attempts{first.Ref: {1, 1}}, attemptsBy(ref, w.drained()))
		next.waitMetric(outcomes("recovered"), 1)
	})
}

func TestSlowKilledLeaderIsReplacedInTimeWithDefaultSettings(t *testing.T) {
	w := newWorld(t)
	w.holdFirstRuns()
	config := []string{"lease: 10s", "queues: {q: {" + byCommand + "}}"}
	leader := w.serve(config...)
	leader.waitMetric("jobd_leader", 1)
	w.push(`{"payload":1}`)
	first := w.waitRuns(1)[0]
	other := w.serve(config...)
	assert.Zero(t, other.metric("jobd_leader"))

	leader.kill()
	killed := time.Now()
	runs := w.drained()
	require.Equal(t, attempts{first.Ref: {1, 1}}, attemptsBy(ref, runs))
	assert.Same(t, other, runs[1].On)
	t.Log("running again after", runs[1].Start.Sub(killed))
	assert.Less(t, runs[1].Start.Sub(killed), 20*time.Second)
	other.waitMetric("jobd_leader", 1)
}

func TestLeaderRecoversQueuesThatItDoesNotServe(t *testing.T) {
	w := newWorld(t)
	w.holdFirstRuns()
	w.serve("queues: {other: {"+byURL+"}}").waitMetric("jobd_leader", 1)
	old := w.serve(queueQ(byURL))
	w.push(`{"payload":1}`)
	first := w.waitRuns(1)[0]
	old.kill()
	w.waitList("queue:q", 1)
	w.serve(queueQ(byURL))
	assert.Equal(t, attempts{first.Ref: {1, 1}}, attemptsBy(ref, w.drained()))
}

func TestSlowLongRunAndLongWaitEachRunOnce(t *testing.T) {
	w := newWorld(t)
	w.handle(func(r *run) error {
		if r.ID == "long" {
			return r.work(5 * lease)
		}
		return nil
	})
	w.serve("reap_interval: 500ms", queueQ(byCommand, "concurrency: 1"))
	w.serve("reap_interval: 500ms", "queues: {other: {"+byURL+"}}")
	w.push(`{"id":"long"}`, `{"id":"behind"}`)
	runs := w.drained()
	require.Equal(t, attempts{"long": {1}, "behind": {1}}, attemptsBy(id, runs))
	assert.Greater(t, runs[1].Start.Sub(runs[0].Start), 5*lease)
}

func TestThawedInstanceStopsItsHandlerAndChangesNothing(t *testing.T) {
	w, release := newWorld(t), make(chan struct{})
	w.handle(func(r *run) error {
		if !r.Repeat && r.ID == "j" {
			return r.hold(nil)
		}
		return r.hold(release)
	})
	a := w.serve(queueQ(byCommand))
	a.waitMetric("jobd_leader", 1)
	w.push(`{"id":"j"}`)
	first := w.waitRuns(1)[0]
	w.waitBlocked()
	a.freeze()
	w.push(`{"id":"taken-while-frozen"}`)
	b := w.serve(queueQ(byCommand))
	w.waitRuns(3)
	lists, leader := w.keys("queue:q:processing:*"), w.do("GET", "lock:jobd:leader").Val()
	require.Len(t, lists, 1)
	held := w.list(lists[0])

	a.signal(syscall.SIGCONT)
	w.await("the old handler to stop", first.Stopped)
	a.waitLog("lost the lease")
	a.waitReady()
	a.waitMetric("jobd_leader", 0)
	assert.Equal(t, held, w.list(lists[0]))
	assert.Equal(t, leader, w.do("GET", "lock:jobd:leader").Val())
	close(release)
	assert.Equal(t, attempts{"j": {1, 1}, "taken-while-frozen": {1}}, attemptsBy(id, w.drained()))

	b.stop()
	w.push(`{"id":"after"}`)
	assert.Same(t, a, w.waitRuns(4)[3].On, "it serves again under a new name")
}

func TestSweepFindsUnregisteredListsAndLeavesOthersAlone(t *testing.T) {
	w := newWorld(t)
	foreign := []string{"queue:q:processing", "queue:theirs", "queue:theirs:processing:worker-1"}
	for _, key := range foreign {
		w.do("LPUSH", key, `{"id":"foreign"}`)
	}
	w.serve("reap_interval: 200ms", queueQ(byURL))
	// The second one needs a later sweep, so a whole sweep has ended by then.
	for _, name := range []string{"one", "two"} {
		w.do("LPUSH", "queue:q:processing:ghost-"+name, `{"id":"`+name+`"}`)
		w.drained()
	}
	assert.Equal(t, attempts{"one": {1}, "two": {1}}, attemptsBy(id, w.runs()))
	for _, key := range foreign {
		assert.Equal(t, []string{`{"id":"foreign"}`}, w.list(key), key)
	}
}
