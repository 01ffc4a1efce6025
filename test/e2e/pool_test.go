package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// slotKeeper holds every run until the test lets it go, so that no check depends on how long anything takes.
type slotKeeper struct {
	*world
	mu      sync.Mutex
	running map[string][]chan struct{} // by the job's id, which is its queue
}

func keepSlots(w *world) *slotKeeper {
	k := &slotKeeper{world: w, running: map[string][]chan struct{}{}}
	w.handle(func(r *run) error {
		release := make(chan struct{})
		k.mu.Lock()
		k.running[r.ID] = append(k.running[r.ID], release)
		k.mu.Unlock()
		return r.hold(release)
	})
	return k
}

func (k *slotKeeper) fill(queue string, jobs int) {
	require.NoError(k.t, k.rdb.LPush(k.t.Context(), "queue:"+queue, slices.Repeat([]string{`{"id":"` + queue + `"}`}, jobs)).Err())
}

func (k *slotKeeper) count(queue string) int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.running[queue])
}

// finishOne lets a queue's oldest run end, and waits until the pool has so many runs again.
func (k *slotKeeper) finishOne(queue string, total int) {
	k.mu.Lock()
	close(k.running[queue][0])
	k.running[queue] = k.running[queue][1:]
	k.mu.Unlock()
	k.waitTotal(total)
}

func (k *slotKeeper) waitTotal(total int) {
	k.t.Helper()
	k.until(fmt.Sprint(total, " runs at once"), func() bool { return k.count("heavy")+k.count("light") >= total })
	require.Equal(k.t, total, k.count("heavy")+k.count("light"))
}

func TestWeightsShareAPoolsSlotsAndNotItsStarts(t *testing.T) {
	eachHandler(t, func(t *testing.T, w *world, handler string) {
		k := keepSlots(w)
		k.fill("light", 200)
		w.serve("pools: {app: {"+handler+", concurrency: 11}}", "queues: {heavy: {pool: app, weight: 10}, light: {pool: app}}")
		k.waitTotal(11)

		k.fill("heavy", 40)
		for k.count("heavy") < 10 {
			k.finishOne("light", 11)
		}
		// However many jobs the one queue gets through, the other's slow ones keep their slots and get no more.
		for range 5 {
			k.finishOne("light", 11)
			assert.Equal(t, 1, k.count("light"))
		}
		for range 30 {
			k.finishOne("heavy", 11)
			assert.Equal(t, 10, k.count("heavy"))
		}
		for k.count("heavy") > 0 {
			k.finishOne("heavy", 11)
		}
	})
}

func TestAPausedOrCappedQueueLeavesItsShareToTheOthers(t *testing.T) {
	w := newWorld(t)
	k := keepSlots(w)
	w.jobd("queue", "pause", "heavy")
	k.fill("heavy", 20)
	k.fill("light", 20)
	w.serve("pools: {app: {"+byURL+", concurrency: 6}}", "queues: {heavy: {pool: app, weight: 10, concurrency: 2}, light: {pool: app}}")
	k.waitTotal(6)
	assert.Zero(t, k.count("heavy"))
	w.jobd("queue", "resume", "heavy")
	for k.count("heavy") < 2 {
		k.fill("light", 1)
		k.finishOne("light", 6)
	}
	for range 4 {
		k.finishOne("light", 6)
	}
	assert.Equal(t, 2, k.count("heavy"))
}

func TestAJobThatCrashesAPoolsWorkerPaysAloneWhileOtherQueuesAreBusy(t *testing.T) {
	w := newWorld(t)
	w.write("worker.mjs", `import { createInterface } from "node:readline";
console.log('{"ready":true,"concurrency":8}');
createInterface({ input: process.stdin }).on("line", (line) => {
  const job = JSON.parse(line);
  setTimeout(() => (job.id === "poison" ? process.exit(1) : console.log(JSON.stringify({ seq: job.seq, ok: true }))), 20);
});
`)
	k := keepSlots(w)
	k.fill("busy", 100_000)
	w.push(`{"id":"fine"}`, `{"id":"poison"}`)
	w.serve("pools: {app: {process: [node, worker.mjs], concurrency: 8}}", "queues: {q: {pool: app, max_attempts: 1}, busy: {pool: app, max_attempts: 1}}")
	assert.Contains(t, w.waitList("queue:q:dead", 1)[0], "poison")
	left := len(w.list("queue:busy"))
	w.until("the other queue to go on", func() bool { return w.rdb.LLen(t.Context(), "queue:busy").Val() < int64(left-20) })
	assert.Empty(t, w.list("queue:busy:dead"))
}

func TestAReloadMovesAQueueIntoAPoolAndResizesIt(t *testing.T) {
	w := newWorld(t)
	k := keepSlots(w)
	k.fill("light", 20)
	const before = "queues: {light: {" + byURL + ", concurrency: 1}}"
	after := "pools: {app: {" + byURL + ", concurrency: 3}}\nqueues: {light: {pool: app}}"
	in := w.serve(before)
	k.waitTotal(1)
	in.reload(before, after, "reloaded")
	k.finishOne("light", 3)
	in.reload("concurrency: 3", "concurrency: 5", "reloaded")
	k.waitTotal(5)
	in.signal(syscall.SIGTERM)
	w.until("the shutdown", func() bool { return strings.Contains(in.log(), "shutting down") })
	for left := 4; left >= 0; left-- {
		k.finishOne("light", left)
	}
	assert.Zero(t, in.exitCode())
}
