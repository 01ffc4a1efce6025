package queue

import (
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

func (f fixture) zadd(key string, score float64, entry string) {
	require.NoError(f, f.store.client.ZAdd(f.Context(), key, redis.Z{Score: score, Member: entry}).Err())
}

func (f fixture) promote(table *Timetable, horizon time.Duration) Promotion {
	p, err := table.Promote(f.Context(), horizon)
	require.NoError(f, err)
	return p
}

func TestOnlyDueEntriesArePromotedInEitherUnit(t *testing.T) {
	everywhere(t, func(f fixture) {
		table, now := f.q.Timetable(), f.q.Now()
		due, err := table.DueWithin(f.Context(), time.Hour)
		require.NoError(f, err)
		require.False(f, due)
		f.zadd(table.set, float64(now.Unix()-1), `{"payload":"s"}`)
		f.zadd(table.set, float64(now.Unix()+600), `{"payload":"later s"}`)
		f.zadd(table.set, float64(now.UnixMilli()-1000), `{"payload":"ms"}`)
		f.zadd(table.set, float64(now.UnixMilli()+300_000), `{"payload":"later ms"}`)

		require.Equal(f, Promotion{Moved: 2}, f.promote(table, time.Second))
		require.ElementsMatch(f, []string{`"s"`, `"ms"`}, f.payloads(f.q.key))
		require.InDelta(f, 300, f.promote(table, time.Hour).Wait.Seconds(), 60)
		for horizon, want := range map[time.Duration]bool{time.Second: false, 400 * time.Second: true} {
			due, err = table.DueWithin(f.Context(), horizon)
			require.NoError(f, err)
			require.Equal(f, want, due)
		}
	})
}

func TestPromotionIsBoundedAndInOrder(t *testing.T) {
	everywhere(t, func(f fixture) {
		table := f.q.Timetable()
		var want []string
		var members []redis.Z
		for i := range MaxBatch + 5 {
			want = append(want, fmt.Sprint(i))
			members = append(members, redis.Z{Score: float64(i), Member: fmt.Sprintf(`{"payload":%d}`, i)})
		}
		f.store.client.ZAdd(f.Context(), table.set, members...)
		require.Equal(f, Promotion{Moved: MaxBatch, More: true}, f.promote(table, time.Second))
		require.Equal(f, Promotion{Moved: 5}, f.promote(table, time.Second))
		require.Equal(f, want, f.payloads(f.q.key))
	})
}

func TestSharedEntriesReachTheQueueThatTheyName(t *testing.T) {
	everywhere(t, func(f fixture) {
		table := f.store.Timetable()
		f.zadd(table.set, 1, "{\"queue\":\"work\",\n\"payload\":1}")
		f.zadd(table.set, 2, `{"payload":2}`)
		f.zadd(table.set, 3, `{"queue":"work","to":3}`)
		f.zadd(table.set, 4, ``)
		f.promote(table, time.Second)
		require.NoError(f, f.store.Outbox().Relay(f.Context()))

		other := f.store.Queue("default")
		require.Equal(f, []string{"1"}, f.payloads(f.q.key))
		require.Equal(f, []string{"2"}, f.payloads(other.key))
		require.Len(f, f.payloads(f.q.companion("dead")), 1)
		require.Len(f, f.payloads(other.companion("dead")), 1)
	})
}

func TestARefusedBatchHoldsUpNoOtherAndIsNotDoubled(t *testing.T) {
	everywhere(t, func(f fixture) {
		table, broken := f.store.Timetable(), f.store.Queue("broken")
		f.store.client.Set(f.Context(), broken.key, "x", 0)
		f.zadd(table.set, 1, `{"queue":"broken","payload":1}`)
		f.zadd(table.set, 2, `{"queue":"work","payload":2}`)
		f.promote(table, time.Second)
		f.zadd(table.set, 3, `{"queue":"work","payload":3}`)
		f.promote(table, time.Second)
		require.ErrorContains(f, f.store.Outbox().Relay(f.Context()), "queue broken")
		require.Equal(f, []string{"2", "3"}, f.payloads(f.q.key))

		f.store.client.Del(f.Context(), broken.key)
		require.NoError(f, f.store.Outbox().Relay(f.Context()))
		require.Equal(f, []string{"2", "3"}, f.payloads(f.q.key))
		require.Equal(f, []string{"1"}, f.payloads(broken.key))
	})
}

func TestARepeatedPromotionLosesNoEntry(t *testing.T) {
	everywhere(t, func(f fixture) {
		table := f.store.Timetable()
		for _, payload := range []string{"1", "2"} {
			f.zadd(table.set, 1, `{"queue":"work","payload":`+payload+`}`)
			_, err := table.promote(f.Context(), promoteArgs{Token: "the same token"})
			require.NoError(f, err)
		}
		require.NoError(f, f.store.Outbox().Relay(f.Context()))
		require.Equal(f, []string{"1", "2"}, f.payloads(f.q.key))
	})
}

func TestBlockedJobsReturnToTheFrontInOrder(t *testing.T) {
	everywhere(t, func(f fixture) {
		table := f.q.Timetable()
		var want []string
		var members []redis.Z
		for i := range MaxBatch + 5 {
			want = append(want, fmt.Sprint(i))
			members = append(members, redis.Z{Score: float64(i), Member: fmt.Sprintf(`{"payload":%d}`, i)})
		}
		f.store.client.ZAdd(f.Context(), table.blocked, members...)
		f.zadd(table.blocked, 4e9, `{"payload":"not due"}`)
		f.zadd(table.set, 1, `{"payload":"scheduled"}`)
		f.lpush(`{"payload":"waiting"}`)
		for more := true; more; {
			more = f.promote(table, time.Second).More
		}
		require.Equal(f, append(want, `"waiting"`, `"scheduled"`), f.payloads(f.q.key))
		require.Equal(f, 1, f.stats().Held)
	})
}
