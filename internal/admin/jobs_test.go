package admin

import (
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
	"jobd/internal/store"
)

// fixture is the queue "q" on a real Redis.
type fixture struct {
	*testing.T
	store *store.Store
	q     *queue.Queue
	rdb   redis.UniversalClient
}

func start(t *testing.T) fixture {
	t.Parallel()
	db := queuetest.Open(t, redistest.Start(t).URL, "")
	require.NoError(t, db.Check(t.Context()))
	return fixture{t, db, queue.New(db, "q"), db.Client()}
}

func (f fixture) do(command ...any) {
	f.Helper()
	require.NoError(f, f.rdb.Do(f.Context(), command...).Err())
}

// ids lists the jobs that a filter selects.
func (f fixture) ids(states []inspect.State, filter Filter) (ids []string) {
	f.Helper()
	require.NoError(f, List(f.Context(), f.q, states, filter, func(j Job) error {
		ids = append(ids, j.Job.ID)
		return nil
	}))
	return ids
}

// fillPending stores one job of key "k" in each place where a job can wait, and a job of another key.
func (f fixture) fillPending() {
	f.do("LPUSH", "queue:q", `{"id":"waiting","key":"k"}`, `{"id":"other","key":"x"}`)
	f.do("LPUSH", "queue:q:held:k", `{"id":"lane","key":"k"}`)
	f.do("LPUSH", "queue:q:held:\xfflock:l", `{"id":"parked","key":"k","lock":"l","jobd":{"ref":"r","place":1}}`)
	f.do("ZADD", "queue:q:turns", 1, "k", 9e15, "\xfflock:l")
	f.do("HSET", "queue:q:state", "held", 2)
	f.do("ZADD", "queue:q:blocked", 4e9, `{"id":"blocked","key":"k"}`)
	f.do("ZADD", "queue:q:scheduled", 4e9, `{"id":"scheduled","key":"k"}`)
	f.do("ZADD", "scheduled:jobs", 4e9, `{"id":"shared","key":"k","queue":"q"}`, 4e9, `{"id":"elsewhere","key":"k"}`)
}

func TestAKeysJobsAreFoundAndCancelledWhereverTheyWait(t *testing.T) {
	f := start(t)
	f.fillPending()
	ofKey := Filter{Key: "k"}
	require.ElementsMatch(t, []string{"waiting", "lane", "parked", "blocked", "scheduled", "shared"}, f.ids(Unfinished, ofKey))

	n, err := Cancel(t.Context(), f.q, Unfinished, ofKey, nil)
	require.NoError(t, err)
	require.Equal(t, 6, n)
	require.Equal(t, []string{"other"}, f.ids(inspect.States, Filter{}))

	story, err := Show(t.Context(), f.store, f.q, "parked", nil)
	require.NoError(t, err)
	require.Len(t, story.Events, 1)
	require.Equal(t, "cancelled", story.Events[0].Type)
}

func TestACancelledJobKeepsItsOutcomeAndFreesItsUniqueValue(t *testing.T) {
	f := start(t)
	f.do("LPUSH", "queue:q", `{"id":"a","keep":60,"unique":"u","jobd":{"ref":"ra"}}`, `{"id":"b","keep":60,"unique":"v","jobd":{"ref":"rb"}}`)
	f.do("MSET", "queue:q:unique:u", "ra 1 open", "queue:q:unique:v", "rb 1 open")
	seen := 0
	claimFirst := func() { // Job a is claimed after it has been read, and so is not cancelled.
		if seen++; seen == 2 {
			f.do("RPOP", "queue:q")
		}
	}
	n, err := Act(t.Context(), f.q, Pending, Filter{Progress: claimFirst}, inspect.Cancel(), nil)
	require.NoError(t, err)
	require.Equal(t, 1, n)
	require.Equal(t, []string{"queue:q:unique:u"}, f.rdb.Keys(t.Context(), "*:unique:*").Val())
	require.Equal(t, []string{"queue:q:result:b"}, f.rdb.Keys(t.Context(), "*:result:*").Val())
}

func TestARetryKeepsEveryRunOfACronEntry(t *testing.T) {
	for _, spread := range []time.Duration{0, time.Hour} {
		t.Run(spread.String(), func(t *testing.T) {
			f := start(t)
			for i := range 6 { // Each entry has an equal one, which a sorted set would merge with it.
				f.do("LPUSH", "queue:q:dead", fmt.Sprintf(`{"unique":"jobd:cron:n","dead_lettered_at":1800000000,"jobd":{"ref":"r%d","cron":"n"}}`, i/2))
			}
			n, err := Act(t.Context(), f.q, Dead, Filter{}, inspect.Retry(spread), nil)
			require.NoError(t, err)
			require.Equal(t, 6, n)
			require.NoError(t, List(t.Context(), f.q, Pending, Filter{}, func(j Job) error {
				require.NotZero(t, j.Job.DeadLetteredAt, "this is how a claim tells a revived job")
				n--
				return nil
			}))
			require.Zero(t, n)
		})
	}
}

func TestALimitCountsFromTheNewestOfTheDead(t *testing.T) {
	f := start(t)
	f.do("LPUSH", "queue:q:dead", `{"id":"old"}`, `{"id":"middle"}`, `{"id":"new"}`)
	n, err := Purge(t.Context(), f.q, Dead, Filter{Limit: 2}, nil)
	require.NoError(t, err)
	require.Equal(t, 2, n)
	require.Equal(t, []string{"old"}, f.ids(Dead, Filter{}))
}

func TestPurgeDeadSparesJobsThatDiedAfterTheQuestion(t *testing.T) {
	f := start(t)
	now := f.q.Now()
	f.do("LPUSH", "queue:q:dead", `{"id":"old","dead_lettered_at":1000000000}`, fmt.Sprintf(`{"id":"new","dead_lettered_at":%d}`, now.Unix()))
	n, err := PurgeDead(t.Context(), f.q, Filter{}, now.Add(-time.Minute))
	require.NoError(t, err)
	require.Equal(t, 1, n)
	require.Equal(t, []string{"new"}, f.ids(Dead, Filter{}))
}
