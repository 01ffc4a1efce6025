package worker

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/handler"
	"jobd/internal/job"
	"jobd/internal/limit/ratelimit"
	"jobd/internal/queue"
)

type byID = map[string]string

func TestAPlainJobPassesTheGatesWithoutACall(t *testing.T) {
	g := &gates{policy: testPolicy()} // It has no queue, so a call would panic.
	a := answerFor("", 0)
	require.Equal(t, []*attempt{a}, g.pass([]*attempt{a}, testNow))
	require.Zero(t, a.Job.Place)
}

func TestATwinIsDroppedUntilTheFirstJobEnds(t *testing.T) {
	withGates(t, func(g *gated) {
		g.push(`"unique":"u"`, "first", "twin")
		g.finish(g.starts("first")...)
		require.Equal(g, byID{"twin": "duplicate"}, g.turnedAway)
		g.push(`"unique":"u"`, "next")
		g.starts("next")
	})
}

func TestAJobThatIsNotDueTakesOnlyItsUniqueValue(t *testing.T) {
	withGates(t, func(g *gated) {
		g.push(`"unique":"u","lock":"l","cache":"c","delay":"1h"`, "first", "twin")
		attempts := g.claim(9)
		for _, a := range attempts {
			a.deferred, a.settlement = true, schedule(a.Job)
		}
		g.lets(attempts)
		require.Equal(g, byID{"first": "scheduled", "twin": "duplicate"}, g.turnedAway)
		g.push(`"lock":"l","cache":"c"`, "other")
		g.starts("other")
	})
}

func TestARevivedJobWaitsForItsTwin(t *testing.T) {
	withGates(t, func(g *gated) {
		g.push(`"unique":"u","unique_for":"1h"`, "twin")
		g.push(`"unique":"u","unique_for":"1h","dead_lettered_at":1`, "revived")
		twin := g.starts("twin")
		require.Equal(g, byID{"revived": "unique:u"}, g.turnedAway)
		g.poll()
		require.Empty(g, g.claim(9))

		g.finish(twin...)
		g.poll()
		g.starts("revived")
	})
}

func TestJobsShareTheResultThatOneOfThemComputes(t *testing.T) {
	withGates(t, func(g *gated) {
		g.push(`"cache":"c"`, "1", "2", "3")
		first := g.starts("1")
		list := string(queue.CacheList(first[0].Job))
		require.Equal(g, byID{"2": list, "3": list}, g.turnedAway)

		g.record(first[0], bury(first[0].Job, "no", g.q.Now()))
		g.finish(g.starts("2")...)
		g.push(`"cache":"c","keep":"1h"`, "4")
		g.starts()
		require.Equal(g, byID{"3": "succeeded", "4": "succeeded"}, g.turnedAway)
		g.claim(0)
		kept, err := g.q.Kept(g.Context(), "4")
		require.NoError(g, err)
		require.Equal(g, "42", string(kept.Result))
	})
}

func TestAJobStepsAsideWhenItsMarkerCannotBeChecked(t *testing.T) {
	withGates(t, func(g *gated) {
		g.push(`"unique":"u"`, "marked")
		g.push(`"payload":1`, "plain")
		attempts := g.claim(9)
		_, err := g.q.Reap(g.Context(), "a")
		require.NoError(g, err)
		g.lets(attempts, "plain")
		require.Equal(g, byID{"marked": "postponed"}, g.turnedAway)
		require.Len(g, g.refusals, 1)
	})
}

func TestATrialIsMarkedInRedis(t *testing.T) {
	withGates(t, func(g *gated) {
		g.push(`"payload":1`, "suspect", "other")
		attempts := g.claim(9)
		attempts[0].onTrial = true
		suspect, other := attempts[0].claim.Ticket(), attempts[1].claim.Ticket()
		g.lets(attempts, "suspect", "other")
		crash, err := g.q.ReadCrash(g.Context(), []string{suspect, other})
		require.NoError(g, err)
		require.Equal(g, map[string]bool{suspect: true, other: false}, crash.OnTrial)
	})
}

func TestALockPassesFromJobToJobInOrderAcrossInstances(t *testing.T) {
	withGates(t, func(a *gated) {
		b := joinGated(a.T, a.q.Store(), "b")
		a.push(`"lock":"l"`, "1", "2")
		a.push(`"lock":"m"`, "other")
		running := a.starts("1", "other")
		require.Equal(a, byID{"2": "lock:l"}, a.turnedAway)
		a.push(`"lock":"l"`, "3")
		b.starts()
		b.claim(0)

		a.finish(running...)
		a.push(`"lock":"l"`, "4")
		a.finish(a.starts("2")...)
		a.claim(0)
		b.finish(b.starts("3")...)
		b.finish(b.starts("4")...)
		b.starts()
		require.False(a, b.waiters)
		require.Zero(a, a.q.Store().Client().Exists(a.Context(), a.lockKey("l")).Val())
	})
}

func TestANewcomerDoesNotTakeALockThatOthersWaitFor(t *testing.T) {
	withGates(t, func(g *gated) {
		g.queue.Client().Set(g.Context(), g.lockKey("l"), "another program's", 0)
		g.push(`"lock":"l"`, "waiter")
		g.starts()
		g.queue.Client().Del(g.Context(), g.lockKey("l"))
		g.push(`"lock":"l"`, "newcomer")
		g.starts()
		g.poll()
		g.finish(g.starts("waiter")...)
		g.starts("newcomer")
	})
}

func TestAWokenJobKeepsItsPlaceOrWakesTheNext(t *testing.T) {
	withGates(t, func(g *gated) {
		g.push(`"lock":"l"`, "1", "2", "3", "4")
		g.finish(g.starts("1")...)
		interrupted := g.starts("2")[0]
		g.record(interrupted, g.putBack(interrupted))

		woken := g.claim(9)[0]
		require.Equal(g, "2", woken.Job.ID)
		g.record(woken, end(woken.Job, job.Expired))
		g.starts("3")
	})
}

func TestAnAbandonedRequestKeepsItsLockUntilItsDeadline(t *testing.T) {
	withGates(t, func(g *gated) {
		g.push(`"lock":"l"`, "abandoned", "next")
		a := g.starts("abandoned")[0]
		a.Result, a.Deadline = handler.Result{Abandoned: true}, time.Now().Add(time.Hour)
		g.record(a, end(a.Job, job.Cancelled))
		g.poll()
		require.Empty(g, g.claim(9))
		require.InDelta(g, time.Hour, g.queue.Client().PTTL(g.Context(), g.lockKey("l")).Val(), float64(time.Minute))
	})
}

func TestALockThatIsLostIsReported(t *testing.T) {
	withGates(t, func(g *gated) {
		g.policy.LockTTL = 1500 * time.Millisecond
		g.push(`"lock":"l"`, "1")
		a := g.starts("1")[0]
		g.queue.Client().Set(g.Context(), g.lockKey("l"), "theirs", 0)
		require.Same(g, a, <-g.lost)
		g.finish(a)
		g.claim(0)
		require.Equal(g, "theirs", g.queue.Client().Get(g.Context(), g.lockKey("l")).Val())
	})
}

func TestALockKeyOfAnotherTypeHoldsUpOnlyItsOwnJobs(t *testing.T) {
	withGates(t, func(g *gated) {
		g.queue.Client().SAdd(g.Context(), g.lockKey("odd"), "x")
		g.push(`"lock":"odd"`, "held")
		g.push(`"lock":"l"`, "free")
		g.starts("free")
		require.Equal(g, byID{"held": "lock:odd"}, g.turnedAway)
		require.ErrorContains(g, g.refusals[0], "lock:odd")
	})
}

func TestAWaitListLeavesItsLockFreeNowAndThen(t *testing.T) {
	g := &gates{passedSince: newLockTimes()}
	var yielded []int
	for second := range 12 {
		if g.yields("l", testNow.Add(time.Duration(second)*time.Second)) {
			yielded = append(yielded, second)
		}
	}
	require.Equal(t, []int{5, 10}, yielded)
}

func (g *gated) limitRate(perHour int) {
	g.policy.Rate, g.policy.RateName = ratelimit.Rate{Limit: perHour, Window: time.Hour}, "r"
	g.applyPolicy()
}

func TestOnlyJobsThatStartUseTheRate(t *testing.T) {
	withGates(t, func(g *gated) {
		require.Equal(g, never, g.rateAt())
		g.limitRate(2)
		g.askRate()
		require.Equal(g, 2, g.rateLeft())
		g.push(`"unique":"u","lock":"l"`, "1", "twin")
		g.push(`"lock":"l"`, "waiter")
		g.push(`"payload":1`, "2", "3")
		g.push(`"lock":"m"`, "4")
		started := g.starts("1", "2")
		require.Equal(g, byID{"twin": "duplicate", "waiter": "lock:l", "3": "queue", "4": "lock:m"}, g.turnedAway)
		require.Zero(g, g.rateLeft())
		require.WithinRange(g, g.rateAt(), time.Now(), time.Now().Add(maxRateWait))

		g.refund(started[0])
		g.refund(started[1])
		require.Len(g, g.errands, 1)
		require.NoError(g, g.errands[0](g.Context()))
		require.Zero(g, g.rateAt())
		g.starts("4", "3")
	})
}

func TestNoJobStartsWhileTheRateIsUnknown(t *testing.T) {
	withGates(t, func(g *gated) {
		g.limitRate(9)
		g.push(`"payload":1`, "1")
		attempts := g.claim(9)
		ended, cancel := context.WithCancel(g.Context())
		cancel()
		g.ctx = ended
		g.lets(attempts)
		require.Equal(g, byID{"1": "queue"}, g.turnedAway)
		require.Len(g, g.errands, 1, "the admission may have been taken")
		require.True(g, g.rateAt().After(time.Now()))
	})
}
