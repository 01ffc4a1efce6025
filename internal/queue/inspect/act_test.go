package inspect_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/events"
	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/queue/queuetest"
)

type fixture struct{ queuetest.Fixture }

func payloadOf(item inspect.Item) string { return string(job.Describe(item.Entry).Job.Payload) }
func isEven(item inspect.Item) bool      { p := payloadOf(item); return p[len(p)-1]%2 == 0 }
func anyItem(inspect.Item) bool          { return true }

func (f fixture) browse(state inspect.State) (payloads []string) {
	require.NoError(f, inspect.Browse(f.Context(), f.Q, inspect.Scope{State: state}, func(item inspect.Item) bool {
		payloads = append(payloads, payloadOf(item))
		return true
	}))
	return payloads
}

func (f fixture) act(state inspect.State, action inspect.Action, choose func(inspect.Item) bool) int {
	n, err := inspect.Act(f.Context(), f.Q, inspect.Scope{State: state}, action, choose, nil)
	require.NoError(f, err)
	return n
}

func TestRetryMovesTheChosenWhileTheListChanges(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		dead := f.Q.Companion("dead")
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
		f.Store.Client().LPush(f.Context(), dead, entries...)

		require.Equal(f, 500, f.act(inspect.StateDead, inspect.Retry(0), func(item inspect.Item) bool {
			if payloadOf(item) == "998" {
				f.Store.Client().LPush(f.Context(), dead, `{"payload":2000}`)
				f.Store.Client().LRem(f.Context(), dead, 1, `{"payload":1}`)
			}
			return isEven(item)
		}))
		require.Equal(f, even, f.browse(inspect.StateWaiting))
		require.Equal(f, append(odd, "2000"), f.Payloads(dead))
		require.Equal(f, []string{"2000", "999", "997"}, f.browse(inspect.StateDead)[:3])
	})
}

func TestASearchMissesNothingWhileTheQueueDrains(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		f.LPushNumbers(600)
		o, calls := f.Join("a"), 0
		f.act(inspect.StateWaiting, inspect.Cancel(), func(item inspect.Item) bool {
			if calls++; calls%10 == 0 {
				f.Exchange(o, 1)
			}
			return isEven(item)
		})
		require.NoError(f, inspect.Browse(f.Context(), f.Q, inspect.Scope{State: inspect.StateWaiting}, func(item inspect.Item) bool {
			require.False(f, isEven(item))
			return true
		}))
		odd := f.Stats().Waiting
		require.NoError(f, inspect.Browse(f.Context(), f.Q, inspect.Scope{State: inspect.StateProcessing}, func(item inspect.Item) bool {
			if !isEven(item) { // An even job may have been claimed before its page was acted on.
				odd++
			}
			return true
		}))
		require.Equal(f, 300, odd)
	})
}

func TestCancellingReleasesTheUniqueValueWhereverTheJobIs(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		for state, delay := range map[inspect.State]time.Duration{inspect.StateWaiting: 0, inspect.StateHeld: 0, inspect.StateScheduled: time.Hour} {
			j := &job.Job{Key: "k", Unique: "u", Delay: delay, Bookkeeping: job.Bookkeeping{Reply: true}}
			require.NoError(f, f.Q.Enqueue(f.Context(), j))
			require.Empty(f, j.DuplicateOf)
			if state == inspect.StateHeld {
				f.Route()
			}
			require.Equal(f, 1, f.act(state, inspect.Cancel(), anyItem), state)
			record, err := f.Q.Await(f.Context(), j.Ref)
			require.NoError(f, err)
			require.Equal(f, job.Cancelled, record.Outcome)
		}
		require.Equal(f, inspect.Stats{}, f.Stats())
		require.Zero(f, f.Store.Client().Exists(f.Context(), f.Q.Companion("turns")).Val())
		require.EqualValues(f, 3, f.Store.Client().XLen(f.Context(), events.Stream(f.Q)).Val())
	})
}

func TestScheduledJobsAreFoundAndRunFromBothSets(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		for i := range 40 {
			f.ZAdd(f.Q.Companion("scheduled"), 4e9, fmt.Sprintf(`{"payload":%d,"run_at":4000000000}`, i))
		}
		f.ZAdd(f.Store.Shared().Key(), 4e9, `{"queue":"work","payload":100,"delay":"1h"}`)
		f.ZAdd(f.Store.Shared().Key(), 4e9, `{"queue":"work","payload":101}`)
		f.ZAdd(f.Store.Shared().Key(), 4e9, `{"queue":"other","payload":102}`)
		require.Len(f, f.browse(inspect.StateScheduled), 42)

		require.Equal(f, 21, f.act(inspect.StateScheduled, inspect.RunNow(), isEven))
		f.Promote(queue.SharedSet(f.Store), 0)
		require.NoError(f, queue.SharedOutbox(f.Store).Relay(f.Context()))
		claimed := f.Exchange(f.Join("a"), 100).Claimed
		require.Len(f, claimed, 21)
		for _, c := range claimed {
			require.Zero(f, f.Read(c).Delay)
			require.Zero(f, f.Read(c).NotBefore())
		}
		require.Equal(f, 21, f.act(inspect.StateScheduled, inspect.Purge(), anyItem))
		require.EqualValues(f, 1, f.Store.Client().ZCard(f.Context(), f.Store.Shared().Key()).Val())
	})
}

func TestARefusedRetryLeavesTheDeadListWhole(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		f.Store.Client().LPush(f.Context(), f.Q.Companion("dead"), `{"payload":1}`, `{"payload":2}`)
		f.Store.Client().Set(f.Context(), f.Q.Key(), "x", 0)
		_, err := inspect.Act(f.Context(), f.Q, inspect.Scope{State: inspect.StateDead}, inspect.Retry(0), anyItem, nil)
		require.ErrorContains(f, err, "WRONGTYPE")
		require.Equal(f, []string{"2", "1"}, f.browse(inspect.StateDead))
	})
}

func TestAWalkMissesNothingWhileALaneDrains(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		for i := range 300 {
			f.Store.Client().LPush(f.Context(), f.Q.Key(), fmt.Sprintf(`{"key":"k","payload":%d}`, i))
		}
		for f.Stats().Waiting > 0 {
			f.Route()
		}
		lane, seen := f.Q.Companion("held:k"), map[string]bool{}
		require.NoError(f, inspect.Browse(f.Context(), f.Q, inspect.Scope{State: inspect.StateHeld}, func(item inspect.Item) bool {
			if seen[payloadOf(item)] = true; len(seen)%3 == 0 {
				f.Store.Client().RPop(f.Context(), lane)
			}
			return true
		}))
		require.Len(f, seen, 300)
	})
}

func TestAJobInAnOutboxIsSeenAndCancelled(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		f.ZAdd(f.Store.Shared().Key(), 1, `{"queue":"work","payload":1}`)
		f.ZAdd(f.Store.Shared().Key(), 1, `{"queue":"other","payload":2}`)
		f.Promote(queue.SharedSet(f.Store), 0)
		require.Equal(f, []string{"1"}, f.browse(inspect.StateWaiting))
		require.Equal(f, 1, f.act(inspect.StateWaiting, inspect.Cancel(), anyItem))
		require.Empty(f, f.browse(inspect.StateWaiting))
		require.EqualValues(f, 1, f.Store.Client().LLen(f.Context(), f.Store.QueueKey("other")).Val())
	})
}

func TestASpreadRetryKeepsTwins(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		const twin = `{"payload":1,"jobd":{"ref":"r"}}`
		f.Store.Client().LPush(f.Context(), f.Q.Companion("dead"), twin, twin)
		require.Equal(f, 2, f.act(inspect.StateDead, inspect.Retry(time.Hour), anyItem))
		require.Equal(f, 2, f.Stats().Waiting+f.Stats().Scheduled)
	})
}

func TestPagesStaySmallWhenEntriesTurnLarge(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		const small, large = 300, 30
		dead := f.Q.Companion("dead")
		for i := range 2*small + large {
			entry := fmt.Sprintf(`{"payload":%d}`, i)
			if i >= small && i < small+large {
				entry += strings.Repeat(" ", queue.MaxBatchBytes/4)
			}
			f.Store.Client().LPush(f.Context(), dead, entry)
			f.ZAdd(f.Q.Companion("scheduled"), float64(i), entry)
		}
		for name, sorted := range map[string]bool{"dead": false, "scheduled": true} {
			seen := 0
			require.NoError(f, inspect.Walk(f.Context(), f.Q, name, sorted, func(page []inspect.Item) ([]int, error) {
				size := 0
				for _, item := range page {
					require.Equal(f, fmt.Sprint(seen), payloadOf(item))
					seen, size = seen+1, size+len(item.Entry)
				}
				require.Less(f, size, 3*queue.MaxBatchBytes)
				return nil, nil
			}))
			require.Equal(f, 2*small+large, seen)
		}
		newest := f.browse(inspect.StateDead)
		require.Len(f, newest, 2*small+large)
		for i, payload := range newest {
			require.Equal(f, fmt.Sprint(len(newest)-1-i), payload)
		}
	})
}
