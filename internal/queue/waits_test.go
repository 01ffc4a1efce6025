package queue_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/queue/queuetest"
)

const lockList queue.WaitList = "lock:l"

// pushAndClaim pushes a job for each id, and claims them all.
func (f fixture) pushAndClaim(o *queue.Owner, ids ...string) []*queue.Claim {
	f.Helper()
	for _, id := range ids {
		f.LPush(fmt.Sprintf(`{"id":%q}`, id))
	}
	return f.claims(o, len(ids), ids...)
}

// park settles a claim into a wait list, after any changes to its job.
func (f fixture) park(o *queue.Owner, c *queue.Claim, list queue.WaitList, place int64, changes ...func(*job.Job)) {
	j := f.Read(c)
	j.Place = place
	for _, change := range changes {
		change(j)
	}
	o.Settle(c, &queue.Settlement{Report: queue.Report{Job: j}, Effects: []queue.Effect{queue.ParkJob(j, list, c.Woken)}})
}

func expiringAt(at time.Time) func(*job.Job) { return func(j *job.Job) { j.ExpiresAt = at } }

// requireNothingLeft records the owner's settlements, and expects the queue to be as if unused.
func (f fixture) requireNothingLeft(o *queue.Owner) {
	f.Helper()
	x := f.Exchange(o, 9)
	require.Empty(f, x.Claimed)
	require.False(f, x.Waiters)
	require.Zero(f, x.Turn)
	require.Equal(f, inspect.Stats{}, f.Stats())
	require.Subset(f, []string{"state", "events"}, f.lasting())
}

func (f fixture) checkWaits() queue.Waits {
	f.Helper()
	waits, err := f.Q.CheckWaits(f.Context(), 0)
	require.NoError(f, err)
	return waits
}

func TestJobsWaitInTheOrderOfTheirPlacesWhoeverParksFirst(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		a, b := f.Join("a"), f.Join("b")
		odd, even := f.pushAndClaim(a, "5", "1", "3"), f.pushAndClaim(b, "2", "4")
		f.park(b, even[0], lockList, 2)
		f.park(b, even[1], lockList, 4)
		f.claims(b, 9)
		for i, place := range []int64{5, 1, 3} {
			f.park(a, odd[i], lockList, place)
		}
		x := f.Exchange(a, 9)
		require.Empty(f, x.Claimed)
		require.True(f, x.Waiters)
		require.False(f, x.MoreWoken)
		require.Zero(f, x.Turn, "a wait list has no turn")
		require.Equal(f, inspect.Stats{Held: 5}, f.Stats())

		for _, id := range []string{"1", "2", "3", "4", "5"} {
			b.Apply(queue.Wake{List: lockList}, queue.Wake{List: lockList})
			f.succeed(b, f.claims(b, 9, id)...)
			f.claims(a, 9)
		}
		f.requireNothingLeft(b)
	})
}

func TestWokenJobsGoBeforeTheQueueAndKeepTheirPlaces(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		for i, c := range f.pushAndClaim(o, "1", "2", "3") {
			f.park(o, c, lockList, int64(i+1))
		}
		f.LPush(`{"id":"new"}`)
		o.Apply(queue.Wake{List: lockList, All: true}, queue.Wake{List: lockList})
		x := f.Exchange(o, 2)
		require.Len(f, x.Claimed, 2)
		require.True(f, x.MoreWoken)

		f.park(o, x.Claimed[1], lockList, 2)
		f.park(o, x.Claimed[0], lockList, 1)
		require.False(f, f.Exchange(o, 0).MoreWoken, "a job that comes back ends the waking")

		o.Apply(queue.Wake{List: lockList, All: true})
		c := f.claims(o, 9, "1", "2", "3", "new")
		require.True(f, c[2].Woken)
		require.False(f, c[3].Woken)
		f.succeed(o, c...)
		f.requireNothingLeft(o)
	})
}

func TestWakingAListThatDoesNotExistLeavesNothing(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		f.park(o, f.pushAndClaim(o, "1")[0], lockList, 1)
		o.Apply(queue.Wake{List: "lock:a"}, queue.Wake{List: "lock:b", All: true}, queue.Wake{List: "lock:c", After: 1})
		f.claims(o, 9)
		require.Equal(f, []string{string(lockList)}, f.Members("waits"))
	})
}

func TestAParkedJobLeavesItsListWhenItExpires(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		past, future := f.Q.Now().Add(-time.Minute), f.Q.Now().Add(time.Hour)
		c := f.pushAndClaim(o, "later", "never", "started", "expired", "last")
		f.park(o, c[0], lockList, 1, expiringAt(future))
		f.park(o, c[1], lockList, 2)
		f.park(o, c[2], lockList, 3, expiringAt(past), func(j *job.Job) { j.Started = true })
		f.park(o, c[3], lockList, 4, expiringAt(past))
		f.park(o, c[4], lockList, 5)
		require.WithinDuration(f, future, f.Exchange(o, 0).Expiry, 2*time.Millisecond)
		require.Equal(f, inspect.Stats{Waiting: 1, Held: 4}, f.Stats())
		f.succeed(o, f.claims(o, 9, "expired")...)

		o.Apply(queue.Wake{List: lockList, All: true})
		f.succeed(o, f.claims(o, 9, "later", "never", "started", "last")...)
		f.park(o, f.pushAndClaim(o, "alone")[0], lockList, 6, expiringAt(past))
		f.succeed(o, f.claims(o, 9, "alone")...)
		f.requireNothingLeft(o)
	})
}

func TestAnOrderedKeyWaitsWithItsFirstJob(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", oneAtATime)
		f.route("1", "2", "x1", "x2")
		c := f.claims(o, 9, "1", "x1", "2")
		for i := range c {
			f.park(o, c[i], lockList, int64(i+1))
		}
		f.claims(o, 9)
		require.Equal(f, inspect.Stats{Held: 4}, f.Stats())

		for _, ids := range [][]string{{"1"}, {"x1"}, {"2", "x2"}} {
			o.Apply(queue.Wake{List: lockList})
			f.succeed(o, f.claims(o, 9, ids...)...)
		}
		f.requireNothingLeft(o)
	})
}

func TestAJobThatLeavesItsLaneLetsItsKeyGoOn(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", oneAtATime)
		f.route("x1", "x2")
		c := f.claims(o, 9, "x1")[0]
		park := queue.ParkJob(f.Read(c), "unique:u", false)
		park.LeavesLane = true
		o.Settle(c, &queue.Settlement{Effects: []queue.Effect{park}})
		f.claims(o, 9, "x2")
	})
}

func TestAdmitKeepsANewcomerBehindEarlierWaiters(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", oneAtATime)
		f.route("1", "2", "x1")
		c := f.claims(o, 9, "1", "x1", "2")
		f.park(o, c[0], "lock:parked", 5)
		f.park(o, c[1], "lock:ordered", 5)
		f.claims(o, 9)
		for _, name := range []string{"parked", "ordered"} {
			before := &queue.Admission{Claim: c[2], Job: &job.Job{Lock: name}, Place: 4}
			after := &queue.Admission{Claim: c[2], Job: &job.Job{Lock: name}, Place: 6}
			require.NoError(f, o.Admit(f.Context(), []*queue.Admission{before, after}))
			require.Equal(f, []queue.Answer{queue.Run, queue.Behind}, []queue.Answer{before.Answer, after.Answer}, name)
		}
	})
}

func TestCheckWaitsFindsALockThatAnotherProgramReleased(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o, key := f.Join("a"), f.Store.Prefix()+"lock:l"
		require.Zero(f, f.checkWaits())
		f.Store.Client().Set(f.Context(), key, "theirs", 0)
		f.park(o, f.pushAndClaim(o, "1")[0], lockList, 1)
		f.claims(o, 9)
		require.Equal(f, queue.Waits{Any: true}, f.checkWaits())

		f.Store.Client().Del(f.Context(), key)
		f.Store.Client().SAdd(f.Context(), key, "of another type")
		require.Equal(f, queue.Waits{Any: true}, f.checkWaits())

		f.Store.Client().Del(f.Context(), key)
		waits := f.checkWaits()
		require.Equal(f, []queue.Effect{queue.Wake{List: lockList}}, waits.Wakes)
		o.Apply(waits.Wakes...)
		f.claims(o, 0)
		require.Equal(f, queue.Waits{Any: true, Woken: true}, f.checkWaits())
		f.succeed(o, f.claims(o, 9, "1")...)
		f.requireNothingLeft(o)
	})
}

func TestCheckWaitsFindsAResultThatALostOwnerWasComputing(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		a, b := f.Join("a"), f.Join("b")
		for _, id := range []string{"1", "2", "3", "4"} {
			f.LPush(`{"id":"` + id + `","cache":"c"}`)
		}
		first := f.admit(b, f.claims(b, 1, "1")[0])
		list := queue.CacheList(first.Job)
		for i, c := range f.claims(a, 9, "2", "3", "4") {
			f.park(a, c, list, int64(i+1))
		}
		f.claims(a, 9)
		require.Empty(f, f.checkWaits().Wakes)

		_, err := f.Q.Reap(f.Context(), "b")
		require.NoError(f, err)
		waits := f.checkWaits()
		require.Equal(f, []queue.Effect{queue.Wake{List: list}}, waits.Wakes)
		a.Apply(waits.Wakes...)
		c := f.claims(a, 9, "2", "1")
		require.Equal(f, queue.Run, f.admit(a, c[0]).Answer)
		f.succeed(a, c...)
		f.succeed(a, f.claims(a, 9, "3", "4")...) // A result wakes all who wait for it.
		f.requireNothingLeft(a)
	})
}

func TestCheckWaitsGoesThroughManyListsPageByPage(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		f.LPushNumbers(queue.MaxChecked + 1)
		for i, c := range f.Exchange(o, queue.MaxChecked+1).Claimed {
			f.park(o, c, queue.WaitList(fmt.Sprint("unique:", i)), 1)
		}
		f.claims(o, 9)
		first := f.checkWaits()
		require.Len(f, first.Wakes, queue.MaxChecked)
		second, err := f.Q.CheckWaits(f.Context(), first.Next)
		require.NoError(f, err)
		require.Len(f, second.Wakes, 1)
		require.NotContains(f, first.Wakes, second.Wakes[0])
		require.Zero(f, second.Next)
	})
}

func TestAJobThatWaitsForAResultDoesNotWakeItself(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		f.LPush(`{"id":"1","cache":"c"}`, `{"id":"2","cache":"c"}`)
		c := f.claims(o, 9, "1", "2")
		require.Equal(f, queue.Run, f.admit(o, c[0]).Answer)
		require.Equal(f, queue.Computing, f.admit(o, c[1]).Answer)
		f.park(o, c[1], queue.CacheList(f.Read(c[1])), 1)
		f.claims(o, 9)
	})
}

// The first release gives every lane a turn when it starts, and takes a wait list for a lane.
func TestAWokenWaitListThatHasATurnGivesEachJobOnce(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		f.LPush(`{"payload":1,"lock":"x"}`, `{"payload":2,"lock":"x"}`)
		o := f.Join("a")
		for i, c := range f.Exchange(o, 2).Claimed {
			j := f.Read(c)
			j.Place = int64(i + 1)
			o.Settle(c, &queue.Settlement{Effects: []queue.Effect{queue.ParkJob(j, queue.LockList(j), false)}})
		}
		f.Exchange(o, 0)
		f.ZAdd(f.Q.Companion("turns"), 1, "\xfflock:x")
		o.Apply(queue.Wake{List: "lock:x"})
		f.Exchange(o, 9)
		f.Exchange(o, 9)
		require.Equal(f, []string{"1", "2"}, f.Payloads(f.Q.Companion("processing:a")))
	})
}
