package queue_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"jobd/internal/queue"
	"jobd/internal/queue/queuetest"
)

func TestOnlyDueEntriesArePromotedInEitherUnit(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		set, now := f.Q.ScheduledSet(), f.Q.Now()
		due, err := set.DueWithin(f.Context(), time.Hour)
		require.NoError(f, err)
		require.False(f, due)
		f.ZAdd(set.Key(), float64(now.Unix()-1), `{"payload":"s"}`)
		f.ZAdd(set.Key(), float64(now.Unix()+600), `{"payload":"later s"}`)
		f.ZAdd(set.Key(), float64(now.UnixMilli()-1000), `{"payload":"ms"}`)
		f.ZAdd(set.Key(), float64(now.UnixMilli()+300_000), `{"payload":"later ms"}`)

		require.Equal(f, queue.Promotion{Moved: 2}, f.Promote(set, time.Second))
		require.ElementsMatch(f, []string{`"s"`, `"ms"`}, f.Payloads(f.Q.Key()))
		require.InDelta(f, 300, f.Promote(set, time.Hour).Wait.Seconds(), 60)
		for horizon, want := range map[time.Duration]bool{time.Second: false, 400 * time.Second: true} {
			due, err = set.DueWithin(f.Context(), horizon)
			require.NoError(f, err)
			require.Equal(f, want, due)
		}
	})
}

func TestPromotionIsBoundedAndInOrder(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		set := f.Q.ScheduledSet()
		var want []string
		var members []redis.Z
		for i := range queue.MaxBatch + 5 {
			want = append(want, fmt.Sprint(i))
			members = append(members, redis.Z{Score: float64(i), Member: fmt.Sprintf(`{"payload":%d}`, i)})
		}
		f.Store.Client().ZAdd(f.Context(), set.Key(), members...)
		require.Equal(f, queue.Promotion{Moved: queue.MaxBatch, More: true}, f.Promote(set, time.Second))
		require.Equal(f, queue.Promotion{Moved: 5}, f.Promote(set, time.Second))
		require.Equal(f, want, f.Payloads(f.Q.Key()))
	})
}

func TestSharedEntriesReachTheQueueThatTheyName(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		set := queue.SharedSet(f.Store)
		f.ZAdd(set.Key(), 1, "{\"queue\":\"work\",\n\"payload\":1}")
		f.ZAdd(set.Key(), 2, `{"payload":2}`)
		f.ZAdd(set.Key(), 3, `{"queue":"work","to":3}`)
		f.ZAdd(set.Key(), 4, ``)
		f.Promote(set, time.Second)
		require.NoError(f, queue.SharedOutbox(f.Store).Relay(f.Context()))

		other := queue.New(f.Store, "default")
		require.Equal(f, []string{"1"}, f.Payloads(f.Q.Key()))
		require.Equal(f, []string{"2"}, f.Payloads(other.Key()))
		require.Len(f, f.Payloads(f.Q.Companion("dead")), 1)
		require.Len(f, f.Payloads(other.Companion("dead")), 1)
	})
}

func TestARefusedBatchHoldsUpNoOtherAndIsNotDoubled(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		set, broken := queue.SharedSet(f.Store), queue.New(f.Store, "broken")
		f.Store.Client().Set(f.Context(), broken.Key(), "x", 0)
		f.ZAdd(set.Key(), 1, `{"queue":"broken","payload":1}`)
		f.ZAdd(set.Key(), 2, `{"queue":"work","payload":2}`)
		f.Promote(set, time.Second)
		f.ZAdd(set.Key(), 3, `{"queue":"work","payload":3}`)
		f.Promote(set, time.Second)
		require.ErrorContains(f, queue.SharedOutbox(f.Store).Relay(f.Context()), "queue broken")
		require.Equal(f, []string{"2", "3"}, f.Payloads(f.Q.Key()))

		f.Store.Client().Del(f.Context(), broken.Key())
		require.NoError(f, queue.SharedOutbox(f.Store).Relay(f.Context()))
		require.Equal(f, []string{"2", "3"}, f.Payloads(f.Q.Key()))
		require.Equal(f, []string{"1"}, f.Payloads(broken.Key()))
	})
}

func TestARepeatedPromotionLosesNoEntry(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		set := queue.SharedSet(f.Store)
		for _, payload := range []string{"1", "2"} {
			f.ZAdd(set.Key(), 1, `{"queue":"work","payload":`+payload+`}`)
			require.NoError(f, set.PromoteUnder(f.Context(), "the same token"))
		}
		require.NoError(f, queue.SharedOutbox(f.Store).Relay(f.Context()))
		require.Equal(f, []string{"1", "2"}, f.Payloads(f.Q.Key()))
	})
}

func TestBlockedJobsReturnToTheFrontInOrder(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		set := f.Q.ScheduledSet()
		var want []string
		var members []redis.Z
		for i := range queue.MaxBatch + 5 {
			want = append(want, fmt.Sprint(i))
			members = append(members, redis.Z{Score: float64(i), Member: fmt.Sprintf(`{"payload":%d}`, i)})
		}
		f.Store.Client().ZAdd(f.Context(), f.Q.Companion("blocked"), members...)
		f.ZAdd(f.Q.Companion("blocked"), 4e9, `{"payload":"not due"}`)
		f.ZAdd(set.Key(), 1, `{"payload":"scheduled"}`)
		f.LPush(`{"payload":"waiting"}`)
		for more := true; more; {
			more = f.Promote(set, time.Second).Moved > 0
		}
		require.Equal(f, append(want, `"waiting"`, `"scheduled"`), f.Payloads(f.Q.Key()))
		require.Equal(f, 1, f.Stats().Held)
	})
}
