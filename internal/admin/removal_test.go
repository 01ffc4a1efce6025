package admin

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"jobd/internal/queue/inspect"
)

// purgeAround purges without patience, and calls change once the first pass has read its first job.
func (f fixture) purgeAround(filter Filter, change func()) (int, error) {
	filter.Progress = sync.OnceFunc(change)
	pass := func(filter Filter) (int, error) {
		return actOnce(f.Context(), f.q, Pending, filter, inspect.Purge(), nil)
	}
	return removal{f.q, Pending, filter, pass, 0}.run(f.Context())
}

func TestAPurgeFollowsAJobThatFailsBehindItAndSparesNewOnes(t *testing.T) {
	f := start(t)
	f.do("LPUSH", "queue:q", `{"id":"failing"}`, `{"id":"waiting"}`)
	n, err := f.purgeAround(Filter{}, func() {
		f.do("RPOP", "queue:q")
		f.do("HINCRBY", "queue:q:state", "taken", 1)
		f.do("ZADD", "queue:q:scheduled", 4e9, fmt.Sprintf(`{"id":"failing","attempts":1,"enqueued_at":%d,"jobd":{"ref":"t_1"}}`, f.q.Now().Unix()))
		f.do("LPUSH", "queue:q", `{"id":"new"}`)
	})
	require.NoError(t, err)
	require.Equal(t, 2, n)
	require.Equal(t, []string{"new"}, f.ids(inspect.States, Filter{}))
}

func TestAPurgeReportsAJobThatStartedMeanwhile(t *testing.T) {
	f := start(t)
	f.do("LPUSH", "queue:q", `{"id":"started"}`, `{"id":"waiting"}`)
	n, err := f.purgeAround(Filter{}, func() {
		f.do("RPOP", "queue:q")
		f.do("HSET", "queue:q:state", "taken", 1, "owner:o", "1 1")
		f.do("LPUSH", "queue:q:processing:o", `{"jobd":{"claim":"t_1"},"id":"started"}`)
	})
	require.ErrorIs(t, err, ErrLeft)
	require.ErrorContains(t, err, "still running")
	require.Equal(t, 1, n)
}

func TestAPurgeReportsAJobThatStaysAheadOfEveryPass(t *testing.T) {
	f := start(t)
	const entry = `{"attempts":1,"enqueued_at":1000000000,"jobd":{"ref":"t_1"}}`
	f.do("ZADD", "queue:q:scheduled", 1, entry)
	pass := func(filter Filter) (int, error) { // The job is running during the pass, and has failed by its end.
		f.do("DEL", "queue:q:scheduled")
		defer f.do("ZADD", "queue:q:scheduled", 1, entry)
		return actOnce(t.Context(), f.q, Pending, filter, inspect.Purge(), nil)
	}
	_, err := removal{f.q, Pending, Filter{}, pass, 0}.run(t.Context())
	require.ErrorIs(t, err, ErrLeft)
}

func TestAPurgeLeavesAJobThatWasAlreadyRunning(t *testing.T) {
	f := start(t)
	f.fillPending()
	f.do("HSET", "queue:q:state", "owner:o", "1 1")
	f.do("LPUSH", "queue:q:processing:o", `{"jobd":{"claim":"t_1"},"id":"running"}`)
	n, err := Purge(t.Context(), f.q, Pending, Filter{}, nil)
	require.NoError(t, err)
	require.Equal(t, 7, n)
	require.Equal(t, []string{"running"}, f.ids(inspect.States, Filter{}))
}

func TestAPurgeStopsAtTheConfirmedNumberAndSaysSo(t *testing.T) {
	f := start(t)
	f.fillPending()
	n, err := Purge(t.Context(), f.q, Pending, Filter{Most: 5}, nil)
	require.ErrorIs(t, err, ErrLeft)
	require.Equal(t, 5, n)
	n, err = Purge(t.Context(), f.q, Pending, Filter{Most: 2}, nil)
	require.NoError(t, err)
	require.Equal(t, 2, n)
}
