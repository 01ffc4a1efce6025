package inspect_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/limit"
	"jobd/internal/queue/inspect"
	"jobd/internal/queue/queuetest"
)

func (f fixture) browsed(scope inspect.Scope) (ids []string) {
	require.NoError(f, inspect.Browse(f.Context(), f.Q, scope, func(item inspect.Item) bool {
		j := item.Describe().Job
		require.WithinDuration(f, f.Q.Now(), j.EnqueuedAt, time.Minute, j.ID)
		ids = append(ids, j.ID)
		return true
	}))
	return ids
}

func TestJobsWithAPriorityAreListedInTheirOrderAndCanBePurged(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		f.LPush(`{"id":"low","priority":-1}`, `{"id":"plain"}`, `{"id":"high","priority":1}`, `{"id":"top","priority":2}`)
		f.ReadAll(nil)
		require.Equal(f, []string{"top", "high", "plain", "low"}, f.browsed(inspect.Scope{State: inspect.StateWaiting}))
		require.Empty(f, f.browsed(inspect.Scope{State: inspect.StateHeld}))
		require.Equal(f, 4, f.act(inspect.StateWaiting, inspect.Purge(), anyItem))

		f.LPush(`{"id":"a","key":"k"}`, `{"id":"b","key":"k","priority":3}`, `{"id":"c","key":"other","priority":-3}`)
		f.Route()
		require.Equal(f, []string{"b", "a", "c"}, f.browsed(inspect.Scope{State: inspect.StateHeld}))
		require.ElementsMatch(f, []string{"a", "b"}, f.browsed(inspect.Scope{State: inspect.StateHeld, Key: "k"}))
		require.Equal(f, 3, f.act(inspect.StateHeld, inspect.Purge(), anyItem))
		require.Equal(f, inspect.Stats{}, f.Stats())
		require.Empty(f, append(f.Members("priorities"), f.Members("arrivals")...))
	})
}

func TestRemovingJobsLeavesTheOthersTheirAgeAndTheNextOnesToBeRead(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		dates := func() map[string]time.Time {
			found := map[string]time.Time{}
			require.NoError(f, inspect.Browse(f.Context(), f.Q, inspect.Scope{State: inspect.StateWaiting}, func(item inspect.Item) bool {
				found[item.Describe().Job.ID] = item.Describe().Job.EnqueuedAt
				return true
			}))
			return found
		}
		f.LPush(`{"id":"old"}`)
		f.ReadAll(nil)
		f.LPush(`{"id":"x"}`, `{"id":"young"}`, `{"id":"x"}`)
		f.ReadAll(nil)
		want := dates()
		require.True(f, want["old"].Before(want["young"]))
		require.Equal(f, 2, f.act(inspect.StateWaiting, inspect.Cancel(), func(item inspect.Item) bool { return item.Describe().Job.ID == "x" }))

		delete(want, "x")
		require.Equal(f, want, dates())

		f.LPush(`{"id":"later","delay":"1h"}`)
		f.ReadAll(nil)
		require.Equal(f, inspect.Stats{Waiting: 2, Scheduled: 1}, f.Stats())
	})
}

func TestANewPriorityMovesAJobUnlessItsKeyIsOrdered(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		limits := &limit.PerKey{KeyRule: limit.KeyRule{MaxRunning: 1}, Overrides: map[string]limit.KeyRule{"doc:*": {Ordered: true}, "doc:*x": {}}}
		for key, want := range map[string][]string{"doc:1": {"a", "b", "c"}, "doc:1x": {"b", "a", "c"}, "other": {"b", "a", "c"}} {
			for _, id := range []string{"a", "b", "c"} {
				f.LPush(`{"id":"` + id + `","key":"` + key + `"}`)
			}
			f.ReadAll(limits)
			f.editByID(inspect.StateHeld, "b", inspect.Change{Priority: new(5)}, func() {})
			f.ReadAll(limits)
			require.Equal(f, want, f.browsed(inspect.Scope{State: inspect.StateHeld}), key)
			f.act(inspect.StateHeld, inspect.Purge(), anyItem)
		}
	})
}

func TestAnEditDoesNotMakeAnUnreadJobTheLastOfItsDebounceName(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		f.LPush(`{"id":"old","debounce":"d"}`, `{"id":"new","debounce":"d"}`)
		f.editByID(inspect.StateWaiting, "old", inspect.Change{Priority: new(5), RunAt: f.Q.Now().Add(time.Hour)}, func() {})
		f.ReadAll(nil)
		require.Equal(f, inspect.Stats{Waiting: 1}, f.Stats())
		require.Equal(f, []string{"new"}, f.browsed(inspect.Scope{State: inspect.StateWaiting}))
	})
}

// editByID changes a job. It calls before between seeing the job and changing it.
func (f fixture) editByID(state inspect.State, id string, change inspect.Change, before func()) {
	require.NoError(f, inspect.Browse(f.Context(), f.Q, inspect.Scope{State: state}, func(item inspect.Item) bool {
		if item.Describe().Job.ID != id {
			return true
		}
		before()
		_, ok, err := inspect.Edit(f.Context(), f.Q, item, change)
		require.True(f, ok, err)
		return false
	}))
}

func TestAnEditedPriorityTakesEffectEvenIfTheJobIsReadMeanwhile(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		f.LPush(`{"id":"a"}`, `{"id":"b"}`, `{"id":"c"}`)
		f.editByID(inspect.StateWaiting, "b", inspect.Change{Priority: new(1)}, func() { f.ReadAll(nil) })
		f.ReadAll(nil)
		require.Equal(f, []string{"b", "a", "c"}, f.browsed(inspect.Scope{State: inspect.StateWaiting}))
	})
}

func TestAnOrderedKeyFollowsThePriorityOfItsFirstJobThroughEditsAndCancels(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		f.LPush(`{"id":"a","key":"k"}`, `{"id":"b","key":"k"}`)
		f.editByID(inspect.StateWaiting, "a", inspect.Change{Priority: new(3)}, func() {})
		f.ReadAll(&limit.PerKey{KeyRule: limit.KeyRule{Ordered: true}})
		require.Equal(f, []string{"a", "b"}, f.browsed(inspect.Scope{State: inspect.StateHeld}))
		f.editByID(inspect.StateHeld, "a", inspect.Change{Priority: new(5)}, func() {})
		f.editByID(inspect.StateHeld, "b", inspect.Change{Priority: new(7)}, func() {})
		require.Equal(f, []string{"5"}, f.Members("priorities"))
		f.act(inspect.StateHeld, inspect.Cancel(), func(item inspect.Item) bool { return item.Describe().Job.ID == "a" })
		require.Equal(f, []string{"7"}, f.Members("priorities"))
	})
}

func TestMovingAProducersScheduledEntryDoesNotStartItsExpiry(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		f.ZAdd(f.Q.Companion("scheduled"), 4e9, `{"id":"z","expires_in":"1h"}`)
		f.editByID(inspect.StateScheduled, "z", inspect.Change{RunAt: f.Q.Now().Add(48 * time.Hour).Truncate(time.Second)}, func() {})
		require.Contains(f, f.Members("scheduled")[0], `"expires_in":"1h"`)
	})
}
