package inspect_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/queue/queuetest"
)

func (f fixture) reasons(state inspect.State) (reasons []string) {
	require.NoError(f, inspect.Browse(f.Context(), f.Q, inspect.Scope{State: state}, func(item inspect.Item) bool {
		reasons = append(reasons, item.Describe().Job.LastError)
		return true
	}))
	return reasons
}

func TestOperatorsActOnAnOversizedEntryWithoutFetchingIt(t *testing.T) {
	f := queuetest.Alone[fixture](t)
	ctx, dead, entry := t.Context(), f.Q.Companion("dead"), queuetest.OversizedEntry("a")
	f.Store.Client().LPush(ctx, dead, `{"payload":1}`, entry, queuetest.OversizedEntry("b"), `{"payload":2}`)
	reasons := f.reasons(inspect.StateDead)
	require.Len(t, reasons, 4)
	require.Contains(t, reasons[2], fmt.Sprint(len(entry), " bytes"))

	first := true
	require.Equal(t, 1, f.act(inspect.StateDead, inspect.Retry(time.Hour), func(item inspect.Item) (chosen bool) {
		if item.Describe().Malformed && first {
			first, chosen = false, true
			f.Store.Client().RPop(ctx, dead) // so that the other oversized entry takes its place
		}
		return chosen
	}))
	require.Equal(t, inspect.Stats{Waiting: 1, Dead: 2}, f.Stats())
	require.NoError(t, f.Store.Client().LPos(ctx, f.Q.Key(), entry, redis.LPosArgs{}).Err(), "the chosen entry is retried unchanged")
	require.Equal(t, 1, f.act(inspect.StateWaiting, inspect.Cancel(), anyItem))
	require.Equal(t, 2, f.act(inspect.StateDead, inspect.Purge(), anyItem))

	f.ZAdd(f.Q.Companion("scheduled"), 4e9, entry)
	f.ZAdd(f.Q.Companion("scheduled"), 4e9, `{"payload":3}`)
	require.Len(t, f.reasons(inspect.StateScheduled), 2)
	require.Equal(t, 2, f.act(inspect.StateScheduled, inspect.RunNow(), anyItem))
	require.Equal(t, inspect.Stats{Waiting: 2}, f.Stats())
}

func TestAnOversizedEntryOfTheSharedSetStaysInRedis(t *testing.T) {
	f := queuetest.Alone[fixture](t)
	ctx, set := t.Context(), queue.SharedSet(f.Store)
	f.ZAdd(f.Store.Shared().Key(), 1, queuetest.OversizedEntry("a"))
	f.Promote(set, time.Second)
	// The first release staged them like any entry.
	old, small := queuetest.OversizedEntry("b"), `{"queue":"work","payload":1}`
	staged := fmt.Sprintf("token\n%d\n%s%d\n%s", len(old), old, len(small), small)
	f.Store.Client().RPush(ctx, f.Store.Shared().Companion("outbox"), staged)
	require.Len(t, f.reasons(inspect.StateWaiting), 3)
	require.NoError(t, queue.SharedOutbox(f.Store).Relay(ctx))

	require.Equal(t, inspect.Stats{Waiting: 1, Dead: 2}, f.Stats())
	require.Contains(t, f.reasons(inspect.StateDead)[0], "stays in scheduled:jobs")
	require.Equal(t, queue.Promotion{}, f.Promote(set, time.Hour))
	require.Equal(t, 2, f.act(inspect.StateScheduled, inspect.Cancel(), anyItem))
	require.Zero(t, f.Store.Client().ZCard(ctx, f.Store.Shared().Key()).Val())
}
