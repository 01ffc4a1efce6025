package queue

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestANewerLayoutIsRefused(t *testing.T) {
	everywhere(t, func(f fixture) {
		f.store.client.Incr(f.Context(), f.store.names.version())
		require.ErrorIs(f, f.store.Adopt(f.Context()), ErrNewerLayout)
	})
}

func TestALeaseIsItsOwnersUntilRevoked(t *testing.T) {
	everywhere(t, func(f fixture) {
		beat := func(seconds float64, joining bool) bool {
			alive, err := f.store.Heartbeat(f.Context(), "a", About{LeaseSeconds: seconds, Queues: []string{"work"}}, joining)
			require.NoError(f, err)
			return alive
		}
		revoke := func() bool {
			revoked, err := f.store.Revoke(f.Context(), "a")
			require.NoError(f, err)
			return revoked
		}
		require.False(f, beat(60, false), "never joined")
		require.True(f, beat(0, true))
		require.True(f, beat(60, false), "lapsed, but nobody had noticed")
		require.False(f, revoke())
		require.True(f, beat(0, false))
		require.True(f, revoke())
		require.False(f, beat(60, true))

		instances, err := f.store.Instances(f.Context())
		require.NoError(f, err)
		require.True(f, instances[0].Revoked)
		require.Equal(f, []string{"work"}, instances[0].Queues)
	})
}

func TestAQueueIsRememberedWhileItHasJobs(t *testing.T) {
	everywhere(t, func(f fixture) {
		servedAfterRetire := func() []string {
			require.NoError(f, f.q.Retire(f.Context()))
			served, err := f.store.Served(f.Context())
			require.NoError(f, err)
			return served
		}
		require.NoError(f, f.q.Remember(f.Context()))
		f.lpush("{}")
		require.Equal(f, []string{"work"}, servedAfterRetire())
		f.store.client.Del(f.Context(), f.q.key)
		require.Empty(f, servedAfterRetire())
	})
}

func TestABacklogWithoutTimesIsDatedByEarlierCounts(t *testing.T) {
	var a arrivals
	since := func(now int64, taken, waiting int) int64 { return a.observe(time.Unix(now, 0), taken, waiting).Unix() }
	require.EqualValues(t, 10, since(10, 0, 100))
	require.EqualValues(t, 10, since(20, 99, 101))
	require.EqualValues(t, 20, since(30, 100, 200))
	require.EqualValues(t, 40, since(40, 100, 0), "purged")
}
