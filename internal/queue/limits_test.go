package queue_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/job"
	"jobd/internal/limit"
	"jobd/internal/limit/ratelimit"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
	"jobd/internal/store"
)

var oneAtATime = &limit.PerKey{KeyRule: limit.KeyRule{MaxRunning: 1}}

func hourly(n int) limit.KeyRule {
	return limit.KeyRule{Rate: ratelimit.Rate{Limit: n, Window: time.Hour}}
}

func (f fixture) joinKeyed(name string, limits *limit.PerKey) *queue.Owner {
	o := f.Join(name)
	o.Limit(0, limits)
	return o
}

// route pushes a job for each id, whose key is the id less its last character, and routes them.
func (f fixture) route(ids ...string) {
	f.Helper()
	for _, id := range ids {
		f.LPush(fmt.Sprintf(`{"id":%q,"key":%q}`, id, id[:len(id)-1]))
	}
	f.Route()
}

// claims expects an exchange to yield the jobs with these ids.
func (f fixture) claims(o *queue.Owner, want int, ids ...string) []*queue.Claim {
	f.Helper()
	claimed := f.Exchange(o, want).Claimed
	var got []string
	for _, c := range claimed {
		got = append(got, f.Read(c).ID)
	}
	require.Equal(f, ids, got)
	return claimed
}

func (f fixture) succeed(o *queue.Owner, claims ...*queue.Claim) {
	for _, c := range claims {
		o.Settle(c, &queue.Settlement{Report: queue.Report{Job: f.Read(c), Outcome: job.Succeeded, Ran: true, Result: []byte("42"), CacheFor: time.Hour}})
	}
}

func (f fixture) giveUp(o *queue.Owner, c *queue.Claim, to sendTo) {
	o.Settle(c, send(f.Read(c), to, f.Q.Now().Add(time.Hour)))
}

func (f fixture) admit(o *queue.Owner, c *queue.Claim) *queue.Admission {
	f.Helper()
	a := &queue.Admission{Claim: c, Job: f.Read(c), RunFor: time.Minute}
	require.NoError(f, o.Admit(f.Context(), []*queue.Admission{a}))
	return a
}

// lasting lists the queue's companions that have no TTL.
func (f fixture) lasting() (names []string) {
	node, err := f.Q.Primary(f.Context())
	require.NoError(f, err)
	base := f.Q.Companion("")
	for _, key := range node.Keys(f.Context(), store.QuoteGlob(base)+"*").Val() {
		if node.PTTL(f.Context(), key).Val() == -1 {
			names = append(names, strings.TrimPrefix(key, base))
		}
	}
	return names
}

func TestAKeysJobsStartInOrderAndLeaveNothingBehind(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		limits := &limit.PerKey{KeyRule: limit.KeyRule{MaxRunning: 1, Rate: hourly(9).Rate}}
		a, b := f.joinKeyed("a", limits), f.joinKeyed("b", limits)
		f.route("x1", "x2", "x3", "1", "2")
		require.Equal(f, inspect.Stats{Held: 5}, f.Stats())
		first := f.claims(a, 9, "1", "x1", "2")
		f.claims(b, 9)

		f.succeed(a, first...)
		f.claims(a, 0)
		f.giveUp(b, f.claims(b, 9, "x2")[0], requeued)
		f.succeed(b, f.claims(b, 9, "x2")...)
		f.succeed(b, f.claims(b, 9, "x3")...)
		require.Zero(f, f.Exchange(b, 9).Turn)
		require.Equal(f, inspect.Stats{}, f.Stats())
		require.Subset(f, []string{"state", "events"}, f.lasting())
	})
}

func TestKeysTakeTurns(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", &limit.PerKey{KeyRule: hourly(9)})
		f.route("x1", "x2", "x3", "y1", "y2", "z1")
		for _, id := range []string{"x1", "y1", "z1", "x2", "y2", "x3"} {
			f.claims(o, 1, id)
		}
	})
}

func TestAKeysOwnOverrideComesFirstAndThenTheLongestPattern(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", &limit.PerKey{KeyRule: hourly(1), Overrides: map[string]limit.KeyRule{
			"f*": hourly(2), "free:*": hourly(3), "free:é": hourly(4), "ab*ba": {MaxRunning: 5},
		}})
		for key, want := range map[string]int{"other": 1, "f": 2, "free:x": 3, "free:é": 4, "abba": 5, "aba": 1, "": 6} {
			f.route(key+"1", key+"2", key+"3", key+"4", key+"5", key+"6")
			require.Len(f, f.Exchange(o, 99).Claimed, want, key)
		}
	})
}

func TestOnlyAJobThatRanUsesItsKeysRate(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", &limit.PerKey{KeyRule: hourly(1)})
		f.route("x1", "x2", "x3", "x4")
		f.giveUp(o, f.claims(o, 9, "x1")[0], requeued)
		f.giveUp(o, f.claims(o, 9, "x1")[0], scheduled)
		f.giveUp(o, f.claims(o, 9, "x2")[0], postponed)
		f.succeed(o, f.claims(o, 9, "x3")...)
		x := f.Exchange(o, 9)
		require.Empty(f, x.Claimed)
		require.WithinDuration(f, x.Now.Add(time.Hour), x.Turn, time.Minute)
		require.Equal(f, inspect.Stats{Scheduled: 1, Held: 2}, f.Stats())
	})
}

func TestAPostponedJobHoldsUpAnOrderedKey(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", oneAtATime)
		f.route("x1", "x2")
		f.giveUp(o, f.claims(o, 9, "x1")[0], postponed)
		f.claims(o, 9)
		require.NoError(f, f.Q.ReopenLanes(f.Context()))
		f.claims(o, 9, "x1")
	})
}

func TestADelayedJobThatFallsDueInALaneObeysItsKey(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", oneAtATime)
		f.route("x1")
		f.claims(o, 9, "x1")
		f.LPush(`{"key":"x","delay":"1ms"}`)
		f.route()
		f.claims(o, 9)
	})
}

func TestReapingFreesSlotsAndKeepsAKeysOrder(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		a, b := f.Join("a"), f.Join("b")
		a.Limit(2, oneAtATime)
		b.Limit(2, oneAtATime)
		f.route("x1", "x2", "y1", "z1")
		f.claims(a, 9, "x1", "y1")
		require.True(f, f.Exchange(b, 9).Full)
		_, err := f.Q.Reap(f.Context(), "a")
		require.NoError(f, err)
		f.succeed(b, f.claims(b, 9, "z1", "x1")...)
		f.succeed(b, f.claims(b, 9, "y1", "x2")...)
		f.claims(b, 9)
		require.Subset(f, []string{"state", "events"}, f.lasting())
	})
}

func TestHeldJobsFollowAChangedOrRemovedLimit(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", &limit.PerKey{KeyRule: hourly(1)})
		change := func(limits *limit.PerKey) {
			o.Limit(0, limits)
			require.NoError(f, f.Q.ReopenLanes(f.Context()))
		}
		f.route("x1", "x2", "x3")
		f.succeed(o, f.claims(o, 9, "x1")...)
		change(&limit.PerKey{KeyRule: hourly(2)})
		f.succeed(o, f.claims(o, 9, "x2")...)
		change(nil)
		f.LPush(`{"id":"x4","key":"x"}`)
		f.giveUp(o, f.claims(o, 9, "x3")[0], requeued)
		f.succeed(o, f.claims(o, 9, "x3", "x4")...)
		f.claims(o, 9)
		require.Subset(f, []string{"state", "events"}, f.lasting())
	})
}

func TestPauseStopsClaimsButNotSettlements(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", oneAtATime)
		pause := func(paused bool) bool {
			changed, err := f.Q.SetPaused(f.Context(), paused)
			require.NoError(f, err)
			return changed
		}
		f.route("x1", "x2")
		f.succeed(o, f.claims(o, 9, "x1")...)
		require.True(f, pause(true))
		require.False(f, pause(true))
		f.route("y1")
		require.True(f, f.Exchange(o, 9).Paused)
		require.Equal(f, inspect.Stats{Held: 2, Paused: true}, f.Stats())
		require.True(f, pause(false))
		f.claims(o, 9, "y1", "x2")
	})
}

func TestAUniqueValueIsTakenUntilItsJobEnds(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		enqueue := func(id string, window time.Duration) *job.Job {
			j := &job.Job{ID: id, Unique: "u", UniqueFor: window}
			require.NoError(f, f.Q.Enqueue(f.Context(), j))
			return j
		}
		first := enqueue("first", 0)
		require.Equal(f, first.Ref, enqueue("second", 0).DuplicateOf)
		f.LPush(`{"id":"bare","unique":"u"}`)
		queuetest.SkipReading(f.T, f.Q)
		c := f.claims(o, 9, "first", "bare")
		require.Equal(f, queue.Run, f.admit(o, c[0]).Answer)
		require.Equal(f, queue.Duplicate, f.admit(o, c[1]).Answer)
		o.Settle(c[1], &queue.Settlement{Report: queue.Report{Job: f.Read(c[1]), Outcome: job.Duplicate}})
		f.claims(o, 9)
		require.Equal(f, first.Ref, enqueue("third", 0).DuplicateOf)

		f.succeed(o, c[0])
		f.claims(o, 9)
		require.Zero(f, f.Store.Client().Exists(f.Context(), f.Q.Companion("unique:u")).Val())
		windowed := enqueue("windowed", time.Hour)
		f.succeed(o, f.claims(o, 9, "windowed")...)
		f.claims(o, 9)
		require.Equal(f, windowed.Ref, enqueue("within", time.Hour).DuplicateOf)
		require.Empty(f, enqueue("no window", 0).DuplicateOf)
		require.Subset(f, []string{"state", "events"}, f.lasting())
	})
}

func TestTheCacheSharesOnlyASuccessThatWasNotDropped(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		next := func(o *queue.Owner, key string, want queue.Answer) *queue.Admission {
			f.Helper()
			f.LPush(`{"id":"j","cache":"c*","key":"` + key + `"}`)
			a := f.admit(o, f.claims(o, 1, "j")[0])
			require.Equal(f, want, a.Answer)
			return a
		}
		drop := func(key *string, value string) int {
			n, err := f.Q.DropCache(f.Context(), key, value)
			require.NoError(f, err)
			return n
		}
		failing := next(o, "k", queue.Run)
		next(o, "k", queue.Computing)
		f.giveUp(o, failing.Claim, scheduled)

		voided, key := next(o, "k", queue.Run), "k"
		require.Equal(f, 1, drop(&key, "c*"))
		f.succeed(o, voided.Claim)
		f.succeed(o, next(o, "k", queue.Run).Claim)
		require.Equal(f, "42", string(next(o, "k", queue.Cached).Result))

		next(f.Join("b"), "other", queue.Run)
		_, err := f.Q.Reap(f.Context(), "b")
		require.NoError(f, err)
		next(o, "other", queue.Run)
		require.Zero(f, drop(nil, "*"))
		require.Equal(f, 2, drop(nil, ""))
	})
}

// A failover can bring back a claim that its owner has settled and forgotten.
func TestAFoundClaimReleasesItsCacheKey(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		f.LPush(`{"id":"j","cache":"c"}`)
		require.Equal(f, queue.Run, f.admit(o, f.claims(o, 1, "j")[0]).Answer)
		o.ForgetClaims()
		f.giveUp(o, f.Exchange(o, 0).Found[0], requeued)
		require.Equal(f, queue.Run, f.admit(o, f.claims(o, 1, "j")[0]).Answer)
	})
}

// A worker claims again at once when it is told that a turn has come.
func TestATurnIsNeverAnnouncedEarly(t *testing.T) {
	t.Parallel()
	f := fixture{queuetest.Connect(t, redistest.Start(t).URL)}
	o := f.joinKeyed("a", &limit.PerKey{KeyRule: limit.KeyRule{Rate: ratelimit.Rate{Limit: 1, Window: 3 * time.Millisecond}}})
	f.route(slices.Repeat([]string{"x1"}, 30)...)
	for announced := false; o.Claims() < 30; {
		x := f.Exchange(o, 1)
		require.False(t, announced && len(x.Claimed) == 0, "a claim at the announced time was in vain")
		announced = !x.Turn.After(x.Now)
	}
}

func TestALaneOfLargeJobsIsNotReadAheadBesideOneOfSmallJobs(t *testing.T) {
	f := queuetest.Alone[fixture](t)
	large := `{"key":"b","payload":"` + strings.Repeat("x", 100<<10) + `"}`
	f.LPush(`{"key":"a"}`, large, large, large)
	f.Route()
	o, client := f.joinKeyed("one", &limit.PerKey{}), f.Store.Client()
	require.NoError(t, client.ConfigResetStat(t.Context()).Err())
	require.Len(t, f.Exchange(o, 64).Claimed, 4)
	require.NotContains(t, client.Info(t.Context(), "commandstats").Val(), "cmdstat_lrange")
}
