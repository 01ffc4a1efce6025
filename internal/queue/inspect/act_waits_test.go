package inspect_test

import (
	"fmt"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"jobd/internal/queue/inspect"
	"jobd/internal/queue/queuetest"
)

// fillLane stores jobs in a lane that has this turn.
func (f fixture) fillLane(name string, turn float64, entries ...any) {
	client, ctx := f.Store.Client(), f.Context()
	client.LPush(ctx, f.Q.Companion("held:"+name), entries...)
	client.ZAdd(ctx, f.Q.Companion("turns"), redis.Z{Score: turn, Member: name})
	client.HIncrBy(ctx, f.Q.Companion("state"), "held", int64(len(entries)))
}

// fillWaitList parks one job of each key, as waits.lua does.
func (f fixture) fillWaitList(name string, keys ...string) {
	for i, key := range keys {
		f.fillLane(inspect.WaitLanePrefix+name, 9e15, fmt.Sprintf(`{"key":%q,"payload":%d,"jobd":{"ref":"r%[2]d","place":%d}}`, key, i, i+1))
	}
	f.ZAdd(f.Q.Companion("waits"), 0, name)
}

func TestParkedJobsAreCountedFoundAndRemoved(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		f.fillWaitList("lock:x", "a", "b")
		f.fillWaitList("lock:y", "a")
		f.ZAdd(f.Q.Companion("waiting-keys:lock:y"), 9, "c")
		require.Equal(f, inspect.Stats{Held: 3}, f.Stats())
		stats, err := inspect.Count(f.Context(), f.Q)
		require.NoError(f, err)
		require.Zero(f, stats.OldestSeconds, "parked jobs are not ready to run")

		f.fillLane("b", 1, `{"key":"b"}`)
		n, err := inspect.Act(f.Context(), f.Q, inspect.Scope{State: inspect.StateHeld, Key: "a"}, inspect.Cancel(), func(item inspect.Item) bool {
			require.True(f, item.Parked, "another key's lane is not read")
			return item.Describe().Job.Key == "a"
		}, nil)
		require.NoError(f, err)
		require.Equal(f, 2, n)
		require.Equal(f, []string{"b", inspect.WaitLanePrefix + "lock:x"}, f.Members("turns"))
		require.Equal(f, []string{"lock:x", "lock:y"}, f.Members("waits"))

		require.Equal(f, 2, f.act(inspect.StateHeld, inspect.Purge(), anyItem))
		require.Equal(f, inspect.Stats{}, f.Stats())
		require.Empty(f, f.Members("turns"))
		require.Equal(f, []string{"lock:y"}, f.Members("waits"), "a key still waits in this list")
	})
}

func TestALaneThatLosesItsFirstJobHasItsTurnNow(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		const later = 8e15
		f.fillLane("k", later, `{"payload":1}`, `{"payload":2}`, `{"payload":3}`)
		turn := func() float64 { return f.Store.Client().ZScore(f.Context(), f.Q.Companion("turns"), "k").Val() }
		f.act(inspect.StateHeld, inspect.Cancel(), isEven)
		require.InDelta(f, later, turn(), 0)
		f.act(inspect.StateHeld, inspect.Cancel(), func(item inspect.Item) bool { return payloadOf(item) == "1" })
		require.InDelta(f, f.Q.Now().UnixMicro(), turn(), 60e6)
	})
}

func TestARetiredQueueLeavesNothingOfItsWaitLists(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		ctx := f.Context()
		f.Store.Client().HSet(ctx, f.Q.Companion("state"), "restricted", 1)
		f.fillWaitList("lock:x", "a")
		f.ZAdd(f.Q.Companion("waiting-keys:lock:x"), 9, "c")
		f.ZAdd(f.Q.Companion("expiring"), 9, "1 lock:x")
		left := func() int64 {
			require.NoError(f, f.Q.Retire(ctx))
			return f.Store.Client().Exists(ctx, f.Q.Companion("state"), f.Q.Companion("waits"),
				f.Q.Companion("expiring"), f.Q.Companion("waiting-keys:lock:x")).Val()
		}
		require.EqualValues(f, 4, left())
		f.act(inspect.StateHeld, inspect.Cancel(), anyItem)
		require.Zero(f, left())
	})
}
