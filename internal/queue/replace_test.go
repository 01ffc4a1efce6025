package queue_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/job"
	"jobd/internal/limit"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
)

// debounce pushes a job with the debounce name "d" and these further members, reads it, and lists what that has ended.
func (f fixture) debounce(limits *limit.PerKey, id, members string) []string {
	f.Helper()
	f.LPush(fmt.Sprintf(`{"id":%q,"debounce":"d"%s}`, id, members))
	return endings(f.ReadAll(limits))
}

func (f fixture) scheduledJob() *job.Job {
	f.Helper()
	members := f.Members("scheduled")
	require.Len(f, members, 1)
	return job.Describe([]byte(members[0])).Job
}

func (f fixture) requireNoMarker() {
	f.Helper()
	require.Zero(f, f.Store.Client().Exists(f.Context(), f.Q.Companion("debounce:d"), f.Q.Companion("debounced:d"),
		f.Q.Companion("replaced:d"), f.Q.Companion("debouncing:d")).Val())
}

func TestAJobReplacesTheOneBeforeItWhereverThatWaits(t *testing.T) {
	places := []string{``, `,"delay":"1h"`, `,"priority":3`, `,"key":"k"`, `,"key":"other","priority":-3`, `,"key":"k","expires_at":1e9`}
	for name, limits := range map[string]*limit.PerKey{"plain": nil, "keyed": oneAtATime, "ordered": inOrder} {
		t.Run(name, func(t *testing.T) {
			queuetest.Everywhere(t, func(f fixture) {
				o := f.joinKeyed("a", limits)
				for _, from := range places {
					for _, to := range places {
						f.debounce(limits, "old", from)
						require.Equal(f, []string{"old replaced"}, f.debounce(limits, "new", to), "%s %s", from, to)
						s := f.Stats()
						require.Equal(f, 1, s.Waiting+s.Held+s.Scheduled)
						require.Equal(f, []string{"new replaced"}, f.debounce(limits, "last", ""))
						c := f.claims(o, 9, "last")[0]
						require.Equal(f, queue.Run, f.admit(o, c).Answer)
						f.succeed(o, c)
						f.requireNothingLeft(o)
						f.requireNoMarker()
					}
				}
			})
		})
	}
}

func TestAReplacementKeepsThePlaceInTheQueueButNotInAnOrderedKey(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		for _, c := range []struct {
			limits *limit.PerKey
			want   []string
		}{{nil, []string{"new", "k1"}}, {oneAtATime, []string{"new", "k1"}}, {inOrder, []string{"k1", "new"}}} {
			o := f.joinKeyed(job.NewRef(), c.limits)
			f.debounce(c.limits, "old", `,"key":"k"`)
			f.arrive(c.limits, "k1:0")
			f.debounce(c.limits, "new", `,"key":"k"`)
			f.runOneByOne(o, c.want...)
			f.requireNothingLeft(o)
		}
	})
}

func TestTheDelayStartsAfreshUpToDebounceMax(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		began := f.Q.Now().Add(-time.Minute).Truncate(time.Second)
		push := func(id string, after time.Duration) time.Duration {
			f.debounce(nil, id, fmt.Sprintf(`,"delay":"1h","debounce_max":"1h20s","enqueued_at":%d`, began.Add(after).Unix()))
			require.Equal(f, id, f.scheduledJob().ID)
			return f.scheduledJob().RunAt.Sub(began)
		}
		require.Equal(f, time.Hour, push("a", 0))
		require.Equal(f, time.Hour+10*time.Second, push("b", 10*time.Second))
		require.Equal(f, time.Hour+20*time.Second, push("c", 30*time.Second))

		f.arrive(nil, "p:0")
		f.debounce(nil, "overdue", `,"delay":"1h","debounce_max":"30s"`)
		f.ReadAll(nil)
		f.claims(f.Join("a"), 9, "overdue", "p")
	})
}

func TestTheAPIAndBarePushesReplaceInTheOrderOfTheirArrival(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		f.LPush(`{"id":"bare","debounce":"d","delay":"1h"}`)
		j := &job.Job{ID: "api", Debounce: "d", Delay: time.Hour, Bookkeeping: job.Bookkeeping{Reply: true}}
		require.NoError(f, f.Q.Enqueue(f.Context(), j))
		require.Equal(f, []string{"bare replaced"}, endings(f.ReadAll(nil)))
		require.Equal(f, []string{"api replaced"}, f.debounce(nil, "last", ""))
		record, err := f.Q.Await(f.Context(), j.Ref)
		require.NoError(f, err)
		require.Equal(f, job.Replaced, record.Outcome)
	})
}

func TestANewJobWaitsForTheRunningOneAndThenReplacesItsRetry(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		f.debounce(nil, "running", "")
		running := f.claims(o, 9, "running")[0]
		require.Equal(f, queue.Run, f.admit(o, running).Answer)
		for replaced, id := range []string{"second", "third"} {
			require.Len(f, f.debounce(nil, id, ""), replaced)
			c := f.claims(o, 9, id)[0]
			require.Equal(f, queue.Debouncing, f.admit(o, c).Answer)
			f.park(o, c, queue.DebounceList(f.Read(c)), 1)
			f.claims(o, 9)
			require.Equal(f, inspect.Stats{Held: 1, Processing: 1}, f.Stats())
		}
		f.fail(o, running, time.Unix(1, 0))
		third := f.claims(o, 9, "third")[0]
		require.Equal(f, queue.Run, f.admit(o, third).Answer)
		f.succeed(o, third)
		f.claims(o, 9)

		// The old payload must not run after the new one.
		f.Promote(f.Q.ScheduledSet(), 0)
		retry := f.claims(o, 9, "running")[0]
		require.Equal(f, queue.Replaced, f.admit(o, retry).Answer)
		o.Settle(retry, &queue.Settlement{Report: queue.Report{Job: f.Read(retry), Outcome: job.Replaced}})
		f.requireNothingLeft(o)
		f.requireNoMarker()
	})
}

func TestReplacingARetryFreesItsOrderedKey(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", inOrder)
		f.debounce(inOrder, "old", `,"key":"k"`)
		c := f.claims(o, 9, "old")[0]
		f.admit(o, c)
		f.fail(o, c, f.Q.Now().Add(time.Hour))
		f.arrive(inOrder, "k1:0")
		f.claims(o, 9)
		require.Equal(f, []string{"old replaced"}, f.debounce(inOrder, "new", `,"key":"k"`))
		f.runOneByOne(o, "k1", "new")
	})
}

func TestCancellingTheLastJobLeavesTheRunningOneItsRetries(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		f.debounce(nil, "running", "")
		c := f.claims(o, 9, "running")[0]
		f.admit(o, c)
		f.debounce(nil, "cancelled", `,"delay":"1h"`)
		_, err := inspect.Act(f.Context(), f.Q, inspect.Scope{State: inspect.StateScheduled}, inspect.Cancel(), func(inspect.Item) bool { return true }, nil)
		require.NoError(f, err)
		f.giveUp(o, c, requeued)
		require.Equal(f, queue.Run, f.admit(o, f.claims(o, 9, "running")[0]).Answer)
	})
}

func TestADuplicateReplacesNothing(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		f.LPush(`{"id":"holder","unique":"u"}`, `{"id":"a","debounce":"d","unique":"v"}`, `{"id":"b","debounce":"d","unique":"u"}`,
			`{"id":"c","debounce":"d"}`, `{"id":"e","unique":"v"}`)
		require.Equal(f, []string{"a replaced", "b duplicate"}, endings(f.ReadAll(nil)))
		f.claims(f.Join("a"), 9, "holder", "c", "e")
	})
}

func TestARevivedJobNeitherReplacesNorIsReplaced(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		f.debounce(nil, "new", `,"delay":"1h"`)
		require.Empty(f, f.debounce(nil, "dead", `,"dead_lettered_at":1`))
		require.Equal(f, queue.Run, f.admit(o, f.claims(o, 9, "dead")[0]).Answer)
		require.Equal(f, "new", f.scheduledJob().ID)
	})
}

func TestAReplacedJobThatFailsDoesNotHoldItsOrderedKey(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", inOrder)
		f.debounce(inOrder, "old", `,"key":"k"`)
		c := f.claims(o, 9, "old")[0]
		f.admit(o, c)
		f.debounce(inOrder, "new", `,"key":"k"`)
		f.fail(o, c, f.Q.Now().Add(time.Hour))
		f.claims(o, 9, "new")
	})
}

func TestAJobPushedToTheFrontIsReadBeforeALaterOneOfItsName(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		f.arrive(nil, "p:0", "q:0")
		require.NoError(f, f.Store.Client().RPush(f.Context(), f.Q.Key(), `{"id":"old","debounce":"d"}`).Err())
		f.claims(o, 9)
		require.Equal(f, []string{"old replaced"}, f.debounce(nil, "new", ""))
		f.claims(o, 9, "new", "p", "q")
	})
}

func TestAPayloadThatQuotesAnEntryDoesNotPassForRead(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		f.debounce(nil, "old", `,"payload":{"jobd":{"read":true,"ref":"r"}}`)
		require.Equal(f, []string{"old replaced"}, f.debounce(nil, "new", ""))
	})
}

func TestTheOrderDoesNotDependOnWhenJobsAreRead(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--appendonly", "no")
	choices := []string{``, `,"debounce":"d"`, `,"debounce":"d"`, `,"debounce":"e"`, `,"debounce":"d","delay":"1h"`, `,"debounce":"e","priority":1`, `,"priority":1`}
	for seed := range uint64(40) {
		var orders [2][]string
		for side := range orders {
			f, jobs, reads := fixture{queuetest.Connect(t, server.URL)}, rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1))
			for id := range 12 {
				if f.LPush(fmt.Sprintf(`{"id":"%d"%s}`, id, choices[jobs.IntN(len(choices))])); side == 0 || reads.IntN(5) == 0 {
					f.ReadAll(nil)
				}
			}
			f.ReadAll(nil)
			for _, c := range f.Exchange(f.Join("a"), 99).Claimed {
				orders[side] = append(orders[side], f.Read(c).ID)
			}
		}
		require.Equal(t, orders[0], orders[1], "seed %d", seed)
	}
}
