package queue

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/job"
)

func payloadOf(item Item) string { return string(job.Describe(item.Entry).Job.Payload) }
func isEven(item Item) bool      { p := payloadOf(item); return p[len(p)-1]%2 == 0 }
func anyItem(Item) bool          { return true }

func (f fixture) browse(state State) (payloads []string) {
	require.NoError(f, f.q.Browse(f.Context(), Scope{State: state}, func(item Item) bool {
		payloads = append(payloads, payloadOf(item))
		return true
	}))
	return payloads
}

func (f fixture) act(state State, action Action, choose func(Item) bool) int {
	n, err := f.q.Act(f.Context(), Scope{State: state}, action, choose, nil)
	require.NoError(f, err)
	return n
}

func TestRetryMovesTheChosenWhileTheListChanges(t *testing.T) {
	everywhere(t, func(f fixture) {
		dead := f.q.companion("dead")
		var entries []any
		var even, odd []string
		for i := range 1000 {
			entries = append(entries, fmt.Sprintf(`{"payload":%d}`, i))
			if i%2 == 0 {
				even = append(even, fmt.Sprint(i))
			} else if i != 1 {
				odd = append(odd, fmt.Sprint(i))
			}
		}
		f.store.client.LPush(f.Context(), dead, entries...)

		require.Equal(f, 500, f.act(StateDead, Retry(0), func(item Item) bool {
			if payloadOf(item) == "998" {
				f.store.client.LPush(f.Context(), dead, `{"payload":2000}`)
				f.store.client.LRem(f.Context(), dead, 1, `{"payload":1}`)
			}
			return isEven(item)
		}))
		require.Equal(f, even, f.browse(StateWaiting))
		require.Equal(f, append(odd, "2000"), f.payloads(dead))
		require.Equal(f, []string{"2000", "999", "997"}, f.browse(StateDead)[:3])
	})
}

func TestASearchMissesNothingWhileTheQueueDrains(t *testing.T) {
	everywhere(t, func(f fixture) {
		f.lpushNumbers(600)
		o, calls := f.join("a"), 0
		f.act(StateWaiting, Cancel(), func(item Item) bool {
			if calls++; calls%10 == 0 {
				f.exchange(o, 1)
			}
			return isEven(item)
		})
		require.NoError(f, f.q.Browse(f.Context(), Scope{State: StateWaiting}, func(item Item) bool {
			require.False(f, isEven(item))
			return true
		}))
		odd := f.stats().Waiting
		require.NoError(f, f.q.Browse(f.Context(), Scope{State: StateProcessing}, func(item Item) bool {
			if !isEven(item) { // An even job may have been claimed before its page was acted on.
				odd++
			}
			return true
		}))
		require.Equal(f, 300, odd)
	})
}

func TestCancellingReleasesTheUniqueValueWhereverTheJobIs(t *testing.T) {
	everywhere(t, func(f fixture) {
		for state, delay := range map[State]time.Duration{StateWaiting: 0, StateHeld: 0, StateScheduled: time.Hour} {
			j := &job.Job{Key: "k", Unique: "u", Delay: delay, Bookkeeping: job.Bookkeeping{Reply: true}}
			require.NoError(f, f.q.Enqueue(f.Context(), j))
			require.Empty(f, j.DuplicateOf)
			if state == StateHeld {
				_, err := f.q.Route(f.Context())
				require.NoError(f, err)
			}
			require.Equal(f, 1, f.act(state, Cancel(), anyItem), state)
			record, err := f.q.Await(f.Context(), j.Ref)
			require.NoError(f, err)
			require.Equal(f, job.Cancelled, record.Outcome)
		}
		require.Equal(f, Stats{}, f.stats())
		require.Zero(f, f.store.client.Exists(f.Context(), f.q.companion("turns")).Val())
		require.EqualValues(f, 3, f.store.client.XLen(f.Context(), f.q.EventsStream()).Val())
	})
}

func TestScheduledJobsAreFoundAndRunFromBothSets(t *testing.T) {
	everywhere(t, func(f fixture) {
		for i := range 40 {
			f.zadd(f.q.companion("scheduled"), 4e9, fmt.Sprintf(`{"payload":%d,"run_at":4000000000}`, i))
		}
		f.zadd(f.store.shared.key, 4e9, `{"queue":"work","payload":100,"delay":"1h"}`)
		f.zadd(f.store.shared.key, 4e9, `{"queue":"work","payload":101}`)
		f.zadd(f.store.shared.key, 4e9, `{"queue":"other","payload":102}`)
		require.Len(f, f.browse(StateScheduled), 42)

		require.Equal(f, 21, f.act(StateScheduled, RunNow(), isEven))
		f.promote(f.store.Timetable(), 0)
		require.NoError(f, f.store.Outbox().Relay(f.Context()))
		claimed := f.exchange(f.join("a"), 100).Claimed
		require.Len(f, claimed, 21)
		for _, c := range claimed {
			require.Zero(f, f.read(c).Delay)
			require.Zero(f, f.read(c).NotBefore())
		}
		require.Equal(f, 21, f.act(StateScheduled, Purge(), anyItem))
		require.EqualValues(f, 1, f.store.client.ZCard(f.Context(), f.store.shared.key).Val())
	})
}

func TestARefusedRetryLeavesTheDeadListWhole(t *testing.T) {
	everywhere(t, func(f fixture) {
		f.store.client.LPush(f.Context(), f.q.companion("dead"), `{"payload":1}`, `{"payload":2}`)
		f.store.client.Set(f.Context(), f.q.key, "x", 0)
		_, err := f.q.Act(f.Context(), Scope{State: StateDead}, Retry(0), anyItem, nil)
		require.ErrorContains(f, err, "WRONGTYPE")
		require.Equal(f, []string{"2", "1"}, f.browse(StateDead))
	})
}

func TestAWalkMissesNothingWhileALaneDrains(t *testing.T) {
	everywhere(t, func(f fixture) {
		for i := range 300 {
			f.store.client.LPush(f.Context(), f.q.key, fmt.Sprintf(`{"key":"k","payload":%d}`, i))
		}
		for f.stats().Waiting > 0 {
			_, err := f.q.Route(f.Context())
			require.NoError(f, err)
		}
		lane, seen := f.q.companion("held:k"), map[string]bool{}
		require.NoError(f, f.q.Browse(f.Context(), Scope{State: StateHeld}, func(item Item) bool {
			if seen[payloadOf(item)] = true; len(seen)%3 == 0 {
				f.store.client.RPop(f.Context(), lane)
			}
			return true
		}))
		require.Len(f, seen, 300)
	})
}

func TestAJobInAnOutboxIsSeenAndCancelled(t *testing.T) {
	everywhere(t, func(f fixture) {
		f.zadd(f.store.shared.key, 1, `{"queue":"work","payload":1}`)
		f.zadd(f.store.shared.key, 1, `{"queue":"other","payload":2}`)
		f.promote(f.store.Timetable(), 0)
		require.Equal(f, []string{"1"}, f.browse(StateWaiting))
		require.Equal(f, 1, f.act(StateWaiting, Cancel(), anyItem))
		require.Empty(f, f.browse(StateWaiting))
		require.EqualValues(f, 1, f.store.client.LLen(f.Context(), f.store.QueueKey("other")).Val())
	})
}

func TestASpreadRetryKeepsTwins(t *testing.T) {
	everywhere(t, func(f fixture) {
		const twin = `{"payload":1,"jobd":{"ref":"r"}}`
		f.store.client.LPush(f.Context(), f.q.companion("dead"), twin, twin)
		require.Equal(f, 2, f.act(StateDead, Retry(time.Hour), anyItem))
		require.Equal(f, 2, f.stats().Waiting+f.stats().Scheduled)
	})
}

func TestPagesStaySmallWhenEntriesTurnLarge(t *testing.T) {
	everywhere(t, func(f fixture) {
		const small, large = 300, 30
		dead := f.q.companion("dead")
		for i := range 2*small + large {
			entry := fmt.Sprintf(`{"payload":%d}`, i)
			if i >= small && i < small+large {
				entry += strings.Repeat(" ", MaxBatchBytes/4)
			}
			f.store.client.LPush(f.Context(), dead, entry)
			f.zadd(f.q.companion("scheduled"), float64(i), entry)
		}
		for _, s := range []container{{slot: f.q.slot, name: "dead"}, {slot: f.q.slot, name: "scheduled", sorted: true}} {
			seen := 0
			require.NoError(f, s.walk(f.Context(), func(page []Item) ([]int, error) {
				size := 0
				for _, item := range page {
					require.Equal(f, fmt.Sprint(seen), payloadOf(item))
					seen, size = seen+1, size+len(item.Entry)
				}
				require.Less(f, size, 3*MaxBatchBytes)
				return nil, nil
			}))
			require.Equal(f, 2*small+large, seen)
		}
		newest := f.browse(StateDead)
		require.Len(f, newest, 2*small+large)
		for i, payload := range newest {
			require.Equal(f, fmt.Sprint(len(newest)-1-i), payload)
		}
	})
}
