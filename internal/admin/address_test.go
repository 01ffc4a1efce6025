package admin

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/queue/queuetest"
)

// addressed is a queue on any kind of deployment, in which jobs are looked up.
type addressed struct{ queuetest.Fixture }

// farOff is a time that no test reaches.
var farOff = time.Unix(4e9, 0)

// schedule enqueues n jobs for a time, each a step after the last. Every other one has an id, which is its number.
func (f addressed) schedule(n int, at time.Time, step time.Duration) (jobs []*job.Job) {
	for i := range n {
		j := &job.Job{RunAt: at.Add(time.Duration(i) * step), Payload: []byte(strconv.Itoa(i % 7)), Priority: i % 3}
		if i%2 == 0 {
			j.ID = "id-" + strconv.Itoa(i)
		}
		if jobs = append(jobs, j); len(jobs)%queue.MaxBatch == 0 || i == n-1 {
			require.NoError(f, f.Q.Enqueue(f.Context(), jobs[i/queue.MaxBatch*queue.MaxBatch:]...))
		}
	}
	return jobs
}

// find returns the jobs that have a name, and how many entries were looked at.
func (f addressed) find(name string) (found []Job, seen int) {
	f.Helper()
	require.NoError(f, List(f.Context(), f.Q, inspect.States, Filter{IDs: []string{name}, Progress: func() { seen++ }}, func(j Job) error {
		found = append(found, j)
		return nil
	}))
	return found, seen
}

// requireFound expects so many jobs under a name, after a look at no more than most entries.
func (f addressed) requireFound(name string, want, most int) {
	f.Helper()
	found, seen := f.find(name)
	require.Len(f, found, want, name)
	require.LessOrEqual(f, seen, most, name)
}

func (f addressed) size(key string) int {
	return int(f.Store.Client().ZCard(f.Context(), key).Val())
}

func (f addressed) requireWholeIndex() {
	f.Helper()
	require.Equal(f, f.size(f.Q.Companion("scheduled")), f.size(f.Q.Companion(queue.IndexTimes)))
}

func (f addressed) requireNoIndex() {
	f.Helper()
	for _, part := range []string{"index:times", "index:ids", "index:doubt"} {
		require.Zero(f, f.Store.Client().Exists(f.Context(), f.Q.Companion(part)).Val(), part)
		require.Zero(f, f.Store.Client().Exists(f.Context(), f.Store.Shared().Companion(part)).Val(), part)
	}
}

func (f addressed) cancel(names ...string) int {
	f.Helper()
	n, err := Cancel(f.Context(), f.Q, Unfinished, Filter{IDs: names}, nil)
	require.NoError(f, err)
	return n
}

// removeByHand takes a job out of the scheduled set as another program does.
func (f addressed) removeByHand(name string) (entry string) {
	found, _ := f.find(name)
	entry = string(found[0].Entry)
	require.EqualValues(f, 1, f.Store.Client().ZRem(f.Context(), f.Q.Companion("scheduled"), entry).Val())
	return entry
}

func TestScheduledJobsAreFoundWithoutAScan(t *testing.T) {
	for name, step := range map[string]time.Duration{"at one time": 0, "spread out": time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			queuetest.Everywhere(t, func(f addressed) {
				jobs := f.schedule(1500, farOff, step)
				for _, i := range []int{0, 1, 31, 32, 33, 34, 777, 1498, 1499} {
					f.requireFound(jobs[i].Ref, 1, 1)
					f.requireFound(jobs[i].Name(), 1, 1)
				}
				require.Equal(f, 3, f.cancel(jobs[1].Ref, "id-2", "id-1000"))
				started, err := Act(f.Context(), f.Q, Scheduled, Filter{IDs: []string{"id-900"}}, inspect.RunNow(), nil)
				require.NoError(f, err)
				require.Equal(f, 1, started)
				require.Equal(f, 1496, f.size(f.Q.Companion(queue.IndexTimes)))
				require.Equal(f, 747, f.size(f.Q.Companion("index:ids")))

				n, err := Purge(f.Context(), f.Q, Pending, Filter{}, nil)
				require.NoError(f, err)
				require.Equal(f, 1497, n)
				f.requireNoIndex()
			})
		})
	}
}

func TestJobsThatShareAnIDAreAllFoundInOrder(t *testing.T) {
	f, _ := queuetest.Proxied[addressed](t)
	f.schedule(300, farOff, 0)
	for _, hours := range []time.Duration{3, 1, 2} {
		require.NoError(t, f.Q.Enqueue(t.Context(), &job.Job{ID: "twin", Delay: hours * time.Hour, Payload: fmt.Append(nil, int(hours))}))
	}
	found, seen := f.find("twin")
	require.Equal(t, 3, seen)
	require.Equal(t, "123", fmt.Sprintf("%s%s%s", found[0].Job.Payload, found[1].Job.Payload, found[2].Job.Payload))
	f.LPush(`{"id":"twin"}`, `{"id":"tw\u0069n"}`)
	require.Equal(t, 5, f.cancel("twin"))
	f.requireWholeIndex()
}

func TestAnIDThatMoreJobsHaveThanTheIndexGivesIsScannedFor(t *testing.T) {
	f, _ := queuetest.Proxied[addressed](t)
	for range 6 {
		jobs := make([]*job.Job, queue.MaxBatch)
		for i := range jobs {
			jobs[i] = &job.Job{ID: "all", RunAt: farOff}
		}
		require.NoError(t, f.Q.Enqueue(t.Context(), jobs...))
	}
	require.Equal(t, 6000, f.cancel("all"))
	f.requireNoIndex()
}

func TestAPromotedJobLeavesTheIndexAndItsLabel(t *testing.T) {
	queuetest.Everywhere(t, func(f addressed) {
		due := f.Q.Now().Add(time.Second).Truncate(time.Millisecond)
		want := map[string]bool{}
		for _, j := range f.schedule(1200, due, 0) {
			want[string(j.Encode())] = true
		}
		require.NoError(f, f.Q.Enqueue(f.Context(), &job.Job{ID: "last", RunAt: farOff}))
		require.Eventually(f, func() bool {
			f.Promote(f.Q.ScheduledSet(), 0)
			f.requireWholeIndex()
			return f.size(f.Q.Companion("scheduled")) == 1
		}, 10*time.Second, 20*time.Millisecond)
		require.Equal(f, want, setOf(f.Store.Client().LRange(f.Context(), f.Q.Key(), 0, -1).Val()))
		require.Equal(f, 1, f.size(f.Q.Companion("index:ids")))
	})
}

func TestJobsThatAreRetimedKeepTheirAddresses(t *testing.T) {
	f, _ := queuetest.Proxied[addressed](t)
	for i := range 150 { // A clock that was far ahead has timed these.
		require.NoError(t, f.Q.Enqueue(t.Context(), &job.Job{ID: strconv.Itoa(i), EnqueuedAt: farOff, Delay: time.Hour}))
	}
	for set, done := f.Q.ScheduledSet(), false; !done; {
		var err error
		_, done, err = set.Retime(t.Context())
		require.NoError(t, err)
	}
	f.requireWholeIndex()
	found, seen := f.find("140")
	require.Equal(t, 1, seen)
	require.WithinDuration(t, time.Now().Add(time.Hour), found[0].Due, time.Minute)
}

func TestWhatOtherProgramsAddIsFoundAndThenIndexed(t *testing.T) {
	queuetest.Everywhere(t, func(f addressed) {
		f.schedule(3000, farOff, time.Second)
		var old []redis.Z
		for i := range 500 {
			old = append(old, redis.Z{Score: float64(5e12 + i), Member: fmt.Sprintf(`{"queue": "work", "id": "shared-%d"}`, i)})
		}
		require.NoError(f, f.Store.Client().ZAdd(f.Context(), f.Store.Shared().Key(), old...).Err())
		f.requireFound("shared-77", 1, 1001)
		f.requireFound("shared-78", 1, 1)

		set := f.Q.Companion("scheduled")
		f.ZAdd(set, 4e9+1500.5, `{"id":"id-8"}`)
		f.ZAdd(set, 4e9+7, `{"id":"old","jobd":{"ref":"from-the-first-release"}}`)
		f.ZAdd(set, 4e9+9, `not a job`)
		f.requireFound("id-8", 2, 600)
		f.requireWholeIndex()
		f.requireFound("id-8", 2, 2)
		f.requireFound("from-the-first-release", 1, 1)
		require.Equal(f, 5, f.cancel("id-8", "old", "shared-3", queue.Digest([]byte("not a job"))))
		f.requireWholeIndex()
		require.Equal(f, 499, f.size(f.Store.Shared().Companion(queue.IndexTimes)))

		_, err := Purge(f.Context(), f.Q, Pending, Filter{}, nil)
		require.NoError(f, err)
		f.requireNoIndex()
	})
}

func TestAProgramThatRemovesAndAddsEntriesHidesNone(t *testing.T) {
	f, _ := queuetest.Proxied[addressed](t)
	jobs, set := f.schedule(12_000, farOff, time.Second), f.Q.Companion("scheduled")
	f.requireFound("nobody", 0, 0)

	f.ZAdd(set, 5e9, f.removeByHand("id-10")) // It moves, and the set keeps its size.
	found, _ := f.find("id-10")
	require.Equal(t, int64(5e9), found[0].Due.Unix())

	f.removeByHand("id-20")
	f.ZAdd(set, 4e9+20, `{"id":"in-its-place"}`) // No count shows this.
	f.requireFound("in-its-place", 1, 12_000)
	f.requireFound("id-20", 0, 12_000)
	f.requireFound("nobody", 0, 0)

	f.removeByHand("id-30")
	f.ZAdd(set, 4e9+9000.5, `{"id":"elsewhere"}`)
	f.requireFound("elsewhere", 1, 1000)

	found, _ = f.find(jobs[99].Ref)
	f.requireFound(found[0].Digest(), 1, 12_000)
	f.ZAdd(set, 4e9+50, `{"id":"copy","jobd":{"ref":"`+jobs[99].Ref+`"}}`)
	for range 2 {
		f.requireFound("copy", 1, 100)
	}
}

func TestAnIndexEndsWithEntriesThatOthersHaveRemoved(t *testing.T) {
	queuetest.Everywhere(t, func(f addressed) {
		set := f.Q.ScheduledSet()
		f.schedule(1500, farOff, time.Second)
		f.Store.Client().ZRemRangeByRank(f.Context(), f.Q.Companion("scheduled"), 0, 1199)
		require.True(f, f.Promote(set, 0).More)
		require.False(f, f.Promote(set, 0).More)
		f.requireWholeIndex()
		require.Equal(f, 150, f.size(f.Q.Companion("index:ids")))

		f.Store.Client().Del(f.Context(), f.Q.Companion("scheduled"))
		require.False(f, queue.AllEmpty(f.Context(), f.Store, []*queue.ScheduledSet{set}))
		due, err := set.DueWithin(f.Context(), 0)
		require.NoError(f, err)
		require.True(f, due)
		f.Promote(set, 0)
		f.requireNoIndex()

		f.schedule(2, farOff, 0)
		f.Store.Client().Del(f.Context(), f.Q.Companion("scheduled"))
		require.NoError(f, f.Q.Retire(f.Context()))
		f.requireNoIndex()
	})
}

func TestALookUpWorksOnAFullRedis(t *testing.T) {
	f, _ := queuetest.Proxied[addressed](t)
	f.schedule(300, farOff, time.Second)
	f.ZAdd(f.Q.Companion("scheduled"), 5e9, `{"id":"foreign"}`)
	require.NoError(t, f.Store.Client().ConfigSet(t.Context(), "maxmemory", "1").Err())
	require.Equal(t, 2, f.cancel("foreign", "id-4"))
	f.requireWholeIndex()
}

func TestARefIsNotSearchedForAfterItsJob(t *testing.T) {
	queuetest.Everywhere(t, func(f addressed) {
		f.LPush(`{"id":"running"}`, `{"jobd":{"ref":"early"}}`)
		f.LPushNumbers(3000)
		running := f.Read(f.Exchange(f.Join("one"), 1).Claimed[0])
		scheduled := f.schedule(200, farOff, 0)[150]

		f.requireFound(scheduled.Ref, 1, 2)
		f.requireFound(running.Ref, 1, 1)
		f.requireFound("early", 1, 3)
		seen := 0
		n, err := Cancel(f.Context(), f.Q, Unfinished, Filter{IDs: []string{"early", scheduled.Ref}, Progress: func() { seen++ }}, nil)
		require.NoError(f, err)
		require.Equal(f, 2, n)
		require.Less(f, seen, 50)
	})
}

func TestManyLanesAreReadInFewCalls(t *testing.T) {
	f := start(t)
	pipe := f.rdb.Pipeline()
	for i := range 2500 {
		lane := strconv.Itoa(i % 1200)
		if i >= 1400 {
			lane = "long"
		}
		pipe.LPush(t.Context(), "queue:q:held:"+lane, fmt.Sprintf(`{"id":"job-%d","key":%q}`, i, lane))
		pipe.ZAdd(t.Context(), "queue:q:turns", redis.Z{Member: lane})
	}
	pipe.HSet(t.Context(), "queue:q:state", "held", 2500)
	_, err := pipe.Exec(t.Context())
	require.NoError(t, err)

	require.Len(t, setOf(f.ids(Pending, Filter{})), 2500)
	var calls int
	_, err = fmt.Sscanf(f.rdb.InfoMap(t.Context(), "commandstats").Item("Commandstats", "cmdstat_evalsha"), "calls=%d", &calls)
	require.NoError(t, err)
	require.Less(t, calls, 30)

	n, err := Cancel(t.Context(), f.q, Unfinished, Filter{IDs: []string{"job-999", "job-1200", "job-2400"}}, nil)
	require.NoError(t, err)
	require.Equal(t, 3, n)
	require.Equal(t, "2497", f.rdb.HGet(t.Context(), "queue:q:state", "held").Val())
	require.EqualValues(t, 1200, f.rdb.ZCard(t.Context(), "queue:q:turns").Val())
}
