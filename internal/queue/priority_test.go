package queue_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/job"
	"jobd/internal/limit"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/queue/queuetest"
)

var inOrder = &limit.PerKey{KeyRule: limit.KeyRule{Ordered: true}}

// arrive pushes a job for each "ID:PRIORITY", whose key is the id less its last character, and reads them.
func (f fixture) arrive(limits *limit.PerKey, jobs ...string) {
	f.Helper()
	for _, text := range jobs {
		id, priority, _ := strings.Cut(text, ":")
		f.LPush(fmt.Sprintf(`{"id":%q,"key":%q,"priority":%s}`, id, id[:len(id)-1], priority))
	}
	f.ReadAll(limits)
}

// runOneByOne expects these jobs to be claimed in this order, with one slot.
func (f fixture) runOneByOne(o *queue.Owner, ids ...string) {
	f.Helper()
	for _, id := range ids {
		f.succeed(o, f.claims(o, 1, id)...)
	}
}

// fail schedules a claim's retry.
func (f fixture) fail(o *queue.Owner, c *queue.Claim, at time.Time) {
	j := f.Read(c)
	j.Started, j.Attempts, j.LastErrorAt, j.RetryAfter = true, j.Attempts+1, f.Q.Now(), at
	o.Settle(c, send(j, scheduled, at))
}

func TestTheHighestPriorityGoesFirstAndEqualsInOrder(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		f.arrive(nil, "a:-100", "b:0", "c:5", "d:100", "e:5", "f:0", "g:-1")
		require.Equal(f, inspect.Stats{Waiting: 7}, f.Stats())
		f.succeed(o, f.claims(o, 2, "d", "c")...)
		f.succeed(o, f.claims(o, 9, "e", "b", "f", "g", "a")...)
		f.requireNothingLeft(o)
	})
}

func TestAJobKeepsItsPriorityWhereverItHasBeen(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		f.arrive(nil, "p:0", "a:5", "m:1")
		for _, to := range []sendTo{requeued, scheduled, postponed} {
			c := f.claims(o, 1, "a")[0]
			o.Settle(c, send(f.Read(c), to, time.Unix(1, 0)))
			f.Exchange(o, 0)
			f.Promote(f.Q.ScheduledSet(), 0)
			f.ReadAll(nil)
		}
		f.claims(f.Join("lost"), 1, "a")
		f.arrive(nil, "b:5")
		_, err := f.Q.Reap(f.Context(), "lost")
		require.NoError(f, err)
		f.ReadAll(nil)
		f.runOneByOne(o, "a", "b", "m", "p")
		f.requireNothingLeft(o)
	})
}

func TestKeysTakeTurnsWithinAPriorityAndShareTheirLimitsAcrossThem(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		limits := &limit.PerKey{KeyRule: limit.KeyRule{MaxRunning: 2}, Overrides: map[string]limit.KeyRule{"r": hourly(1)}}
		o := f.joinKeyed("a", limits)
		f.arrive(limits, "x0:0", "z0:0", "x1:5", "x2:5", "x3:5", "y1:5", "r1:3", "r2:2")
		first := f.claims(o, 9, "x1", "y1", "x2", "r1", "z0")
		f.succeed(o, first[0])
		f.succeed(o, f.claims(o, 9, "x3")...)
		f.claims(o, 9, "x0")
	})
}

func TestAWokenJobWaitsForHigherPrioritiesButNotForLowerOnes(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		f.arrive(nil, "w:1")
		f.park(o, f.claims(o, 1, "w")[0], lockList, 1)
		f.arrive(nil, "p:0", "e:1", "h:2")
		o.Apply(queue.Wake{List: lockList})
		f.runOneByOne(o, "h", "w", "e", "p")
		f.requireNothingLeft(o)
	})
}

func TestProbesReachEveryPriority(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		f.arrive(nil, "h:9", "p:0", "l:-9")
		probed := map[string]bool{}
		for n := range 12 {
			c := f.probe(o, n)
			probed[f.Read(c).ID] = true
			f.giveUp(o, c, requeued)
		}
		require.Len(f, probed, 3)
	})
}

func TestAnOrderedKeyWaitsForItsRetry(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", inOrder)
		f.arrive(inOrder, "xA:0", "xB:0", "xC:0")
		f.fail(o, f.claims(o, 9, "xA")[0], time.Unix(1, 0))
		f.arrive(inOrder, "y1:0", "xD:0")
		f.succeed(o, f.claims(o, 9, "y1")...)
		require.NoError(f, f.Q.ReopenLanes(f.Context()))
		f.claims(o, 9)
		require.Equal(f, inspect.Stats{Held: 3, Scheduled: 1}, f.Stats())

		f.Promote(f.Q.ScheduledSet(), 0)
		f.ReadAll(inOrder)
		f.runOneByOne(o, "xA", "xB", "xC", "xD")
		f.requireNothingLeft(o)
		require.Zero(f, f.Store.Client().Exists(f.Context(), f.Q.Companion("holder:x")).Val())
	})
}

func TestAnOrderedKeyGoesOnWhenItsRetryIsCancelledOrItsJobDies(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", inOrder)
		f.arrive(inOrder, "xA:0", "xB:0", "xC:0")
		f.fail(o, f.claims(o, 9, "xA")[0], f.Q.Now().Add(time.Hour))
		f.claims(o, 9)
		_, err := inspect.Act(f.Context(), f.Q, inspect.Scope{State: inspect.StateScheduled}, inspect.Purge(), func(inspect.Item) bool { return true }, nil)
		require.NoError(f, err)
		f.giveUp(o, f.claims(o, 9, "xB")[0], buried)
		f.claims(o, 9, "xC")
	})
}

func TestAnOrderedKeyHasThePriorityOfItsFirstJob(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", inOrder)
		f.arrive(inOrder, "x1:0", "x2:9", "x3:-1", "y1:1", "z1:0", "z2:0")
		f.runOneByOne(o, "y1", "x1", "x2", "z1", "z2", "x3")
		f.requireNothingLeft(o)
	})
}

func TestAnOrderedKeyGoesOnWhenItsRetryHasExpiredOrWasDeletedByHand(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", inOrder)
		f.arrive(inOrder, "xA:0", "xB:0", "xC:0")
		c := f.claims(o, 9, "xA")[0]
		j := f.Read(c)
		j.Refused, j.ExpiresAt, j.RetryAfter = true, time.Unix(1, 0), f.Q.Now().Add(-time.Second)
		o.Settle(c, send(j, scheduled, j.RetryAfter))
		f.claims(o, 9)
		f.Promote(f.Q.ScheduledSet(), 0)
		f.ReadAll(inOrder)
		c = f.claims(o, 9, "xA")[0]
		o.Settle(c, &queue.Settlement{Report: queue.Report{Job: f.Read(c), Outcome: job.Expired}})

		f.fail(o, f.claims(o, 9, "xB")[0], time.Unix(1, 0))
		f.claims(o, 9)
		require.NoError(f, f.Store.Client().Del(f.Context(), f.Q.Companion("scheduled")).Err())
		require.NoError(f, f.Q.ReopenLanes(f.Context()))
		f.claims(o, 9, "xC")
	})
}

func TestAJobThatIsPutBackStaysAheadOfLowerPriorities(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		f.arrive(nil, "p:0", "h:1")
		f.giveUp(o, f.claims(o, 1, "h")[0], requeued)
		f.claims(o, 1, "h")
	})
}

func TestAKeyAtItsLimitLetsNoLowerPriorityPassOtherKeys(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", oneAtATime)
		f.arrive(oneAtATime, "a1:0")
		f.claims(o, 1, "a1")
		f.arrive(oneAtATime, "a2:9", "b1:9", "c1:0")
		f.claims(o, 1)
		f.claims(o, 1, "b1")
	})
}

func TestASerialKeyWaitsForALockAtEveryPriority(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", oneAtATime)
		f.arrive(oneAtATime, "k1:0", "k2:5")
		f.park(o, f.claims(o, 9, "k2")[0], lockList, 1)
		f.claims(o, 9)
		o.Apply(queue.Wake{List: lockList})
		f.Exchange(o, 0)
		var ids []string
		for range 3 {
			for _, c := range f.Exchange(o, 9).Claimed {
				ids = append(ids, f.Read(c).ID)
				f.succeed(o, c)
			}
		}
		require.Equal(f, []string{"k2", "k1"}, ids)
	})
}

func TestLanesDrainAfterOrderIsTurnedOnOrOff(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		for _, limits := range [][2]*limit.PerKey{{oneAtATime, inOrder}, {inOrder, oneAtATime}} {
			f.arrive(limits[0], "k1:5", "k2:5", "k3:5")
			o := f.joinKeyed(job.NewRef(), limits[1])
			f.runOneByOne(o, "k1", "k2", "k3")
			f.requireNothingLeft(o)
		}
	})
}

func TestLanesGiveJobsOfAnySizeOnceAndInOrder(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		var pushed, claimed []string
		for i := range 70 {
			pushed = append(pushed, fmt.Sprint(i))
			f.LPush(fmt.Sprintf(`{"id":"%d","priority":1,"payload":%q}`, i, strings.Repeat("x", []int{1, 600, 1, 1, 200_000}[i%5])))
		}
		f.ReadAll(nil)
		for range pushed {
			for _, c := range f.Exchange(o, 40).Claimed {
				claimed = append(claimed, f.Read(c).ID)
			}
		}
		require.Equal(f, pushed, claimed)
	})
}
