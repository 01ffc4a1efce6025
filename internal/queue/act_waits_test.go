package queue

import (
	"fmt"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// fillLane stores jobs in a lane that has this turn.
func (f fixture) fillLane(name string, turn float64, entries ...any) {
	client, ctx := f.store.client, f.Context()
	client.LPush(ctx, f.q.companion("held:"+name), entries...)
	client.ZAdd(ctx, f.q.companion("turns"), redis.Z{Score: turn, Member: name})
	client.HIncrBy(ctx, f.q.companion("state"), "held", int64(len(entries)))
}

// fillWaitList parks one job of each key, as waits.lua does.
func (f fixture) fillWaitList(name string, keys ...string) {
	for i, key := range keys {
		f.fillLane(waitLaneMark+name, 9e15, fmt.Sprintf(`{"key":%q,"payload":%d,"jobd":{"ref":"r%[2]d","place":%d}}`, key, i, i+1))
	}
	f.zadd(f.q.companion("waits"), 0, name)
}

func (f fixture) members(part string) []string {
	return f.store.client.ZRange(f.Context(), f.q.companion(part), 0, -1).Val()
}

func TestParkedJobsAreCountedFoundAndRemoved(t *testing.T) {
	everywhere(t, func(f fixture) {
		f.fillWaitList("lock:x", "a", "b")
		f.fillWaitList("lock:y", "a")
		f.zadd(f.q.companion("waiting-keys:lock:y"), 9, "c")
		require.Equal(f, Stats{Held: 3}, f.stats())
		stats, err := f.q.Stats(f.Context())
		require.NoError(f, err)
		require.Zero(f, stats.OldestSeconds, "parked jobs are not ready to run")

		f.fillLane("b", 1, `{"key":"b"}`)
		n, err := f.q.Act(f.Context(), Scope{State: StateHeld, Key: "a"}, Cancel(), func(item Item) bool {
			require.True(f, item.Parked, "another key's lane is not read")
			return item.Describe().Job.Key == "a"
		}, nil)
		require.NoError(f, err)
		require.Equal(f, 2, n)
		require.Equal(f, []string{"b", waitLaneMark + "lock:x"}, f.members("turns"))
		require.Equal(f, []string{"lock:x", "lock:y"}, f.members("waits"))

		require.Equal(f, 2, f.act(StateHeld, Purge(), anyItem))
		require.Equal(f, Stats{}, f.stats())
		require.Empty(f, f.members("turns"))
		require.Equal(f, []string{"lock:y"}, f.members("waits"), "a key still waits in this list")
	})
}

func TestALaneThatLosesItsFirstJobHasItsTurnNow(t *testing.T) {
	everywhere(t, func(f fixture) {
		const later = 8e15
		f.fillLane("k", later, `{"payload":1}`, `{"payload":2}`, `{"payload":3}`)
		turn := func() float64 { return f.store.client.ZScore(f.Context(), f.q.companion("turns"), "k").Val() }
		f.act(StateHeld, Cancel(), isEven)
		require.InDelta(f, later, turn(), 0)
		f.act(StateHeld, Cancel(), func(item Item) bool { return payloadOf(item) == "1" })
		require.InDelta(f, f.q.Now().UnixMicro(), turn(), 60e6)
	})
}

func TestARetiredQueueLeavesNothingOfItsWaitLists(t *testing.T) {
	everywhere(t, func(f fixture) {
		ctx := f.Context()
		f.store.client.HSet(ctx, f.q.companion("state"), "restricted", 1)
		f.fillWaitList("lock:x", "a")
		f.zadd(f.q.companion("waiting-keys:lock:x"), 9, "c")
		f.zadd(f.q.companion("expiring"), 9, "1 lock:x")
		left := func() int64 {
			require.NoError(f, f.q.Retire(ctx))
			return f.store.client.Exists(ctx, f.q.companion("state"), f.q.companion("waits"),
				f.q.companion("expiring"), f.q.companion("waiting-keys:lock:x")).Val()
		}
		require.EqualValues(f, 4, left())
		f.act(StateHeld, Cancel(), anyItem)
		require.Zero(f, left())
	})
}
