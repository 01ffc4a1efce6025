package queue

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"jobd/internal/redistest"
)

// oversizedEntry is just past the size that scripts keep from jobd. Its queue comes after its payload.
func oversizedEntry(mark string) string {
	return `{"payload":"` + strings.Repeat("x", 9<<20) + mark + strings.Repeat("x", 9<<20) + `","queue":"work"}`
}

// alone is a fixture on a server of its own, which fails the test if that server sends much.
func alone(t *testing.T) fixture {
	t.Parallel()
	server := redistest.Start(t)
	f := connect(t, server.URL)
	t.Cleanup(func() {
		var sent int
		_, err := fmt.Sscan(server.Client.InfoMap(context.Background(), "stats").Item("Stats", "total_net_output_bytes"), &sent)
		require.NoError(t, err)
		require.Less(t, sent, 1<<20, "an oversized entry has left Redis")
	})
	return f
}

func (f fixture) reasons(state State) (reasons []string) {
	require.NoError(f, f.q.Browse(f.Context(), Scope{State: state}, func(item Item) bool {
		reasons = append(reasons, item.Describe().Job.LastError)
		return true
	}))
	return reasons
}

func TestOperatorsActOnAnOversizedEntryWithoutFetchingIt(t *testing.T) {
	f := alone(t)
	ctx, dead, entry := t.Context(), f.q.companion("dead"), oversizedEntry("a")
	f.store.client.LPush(ctx, dead, `{"payload":1}`, entry, oversizedEntry("b"), `{"payload":2}`)
	reasons := f.reasons(StateDead)
	require.Len(t, reasons, 4)
	require.Contains(t, reasons[2], fmt.Sprint(len(entry), " bytes"))

	first := true
	require.Equal(t, 1, f.act(StateDead, Retry(time.Hour), func(item Item) (chosen bool) {
		if item.Describe().Malformed && first {
			first, chosen = false, true
			f.store.client.RPop(ctx, dead) // so that the other oversized entry takes its place
		}
		return chosen
	}))
	require.Equal(t, Stats{Waiting: 1, Dead: 2}, f.stats())
	require.NoError(t, f.store.client.LPos(ctx, f.q.key, entry, redis.LPosArgs{}).Err(), "the chosen entry is retried unchanged")
	require.Equal(t, 1, f.act(StateWaiting, Cancel(), anyItem))
	require.Equal(t, 2, f.act(StateDead, Purge(), anyItem))

	f.zadd(f.q.companion("scheduled"), 4e9, entry)
	f.zadd(f.q.companion("scheduled"), 4e9, `{"payload":3}`)
	require.Len(t, f.reasons(StateScheduled), 2)
	require.Equal(t, 2, f.act(StateScheduled, RunNow(), anyItem))
	require.Equal(t, Stats{Waiting: 2}, f.stats())
}

func TestAnOversizedEntryOfTheSharedSetStaysInRedis(t *testing.T) {
	f := alone(t)
	ctx, table := t.Context(), f.store.Timetable()
	f.zadd(table.set, 1, oversizedEntry("a"))
	f.promote(table, time.Second)
	// The first release staged them like any entry.
	staged := appendToBatch(appendToBatch(nil, []byte(oversizedEntry("b"))), []byte(`{"queue":"work","payload":1}`))
	f.store.client.RPush(ctx, f.store.shared.companion("outbox"), staged)
	require.Len(t, f.reasons(StateWaiting), 3)
	require.NoError(t, f.store.Outbox().Relay(ctx))

	require.Equal(t, Stats{Waiting: 1, Dead: 2}, f.stats())
	require.Contains(t, f.reasons(StateDead)[0], "stays in scheduled:jobs")
	require.Equal(t, Promotion{}, f.promote(table, time.Hour))
	require.Equal(t, 2, f.act(StateScheduled, Cancel(), anyItem))
	require.Zero(t, f.store.client.ZCard(ctx, table.set).Val())
}
