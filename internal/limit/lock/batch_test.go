package lock_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"jobd/internal/job"
	"jobd/internal/limit/lock"
	"jobd/internal/redistest"
	"jobd/internal/store/redisconn"
)

// fixture makes locks under a prefix of its own.
type fixture struct {
	*testing.T
	client redis.UniversalClient
	prefix string
}

func everywhere(t *testing.T, test func(f fixture)) {
	t.Parallel()
	redistest.Deployments(t, func(t *testing.T, url string) {
		target, err := redisconn.Parse(url)
		require.NoError(t, err)
		client := target.Pool(2)
		t.Cleanup(func() { _ = client.Close() })
		test(fixture{t, client, job.NewRef() + ":"})
	})
}

func (f fixture) locks(n int, ttl time.Duration) []*lock.Lock {
	locks := make([]*lock.Lock, n)
	for i := range locks {
		locks[i] = lock.New(f.client, f.prefix, fmt.Sprint(i), "mine", ttl)
	}
	return locks
}

func (f fixture) holder(l *lock.Lock) string { return f.client.Get(f.Context(), l.Key()).Val() }

func held(locks ...*lock.Lock) (flags []bool) {
	for _, l := range locks {
		flags = append(flags, l.Left() > 0)
	}
	return flags
}

func TestEachLockOfABatchHasItsOwnAnswer(t *testing.T) {
	everywhere(t, func(f fixture) {
		ctx, locks := f.Context(), f.locks(4, time.Minute)
		f.client.Set(ctx, locks[1].Key(), "theirs", 0)
		f.client.SAdd(ctx, locks[2].Key(), "of another type")
		require.ErrorContains(f, lock.Acquire(ctx, locks...), locks[2].Key()+": WRONGTYPE")
		require.Equal(f, []bool{true, false, false, true}, held(locks...))

		f.client.Del(ctx, locks[0].Key())
		require.Error(f, lock.Extend(ctx, locks...))
		require.Equal(f, []bool{false, false, false, true}, held(locks...))

		batch := lock.Releases(lock.Release{Lock: locks[1]}, lock.Release{Lock: locks[2]}, lock.Release{Lock: locks[3]})
		require.Error(f, batch.Run(ctx))
		require.Empty(f, batch.Unanswered)
		require.Equal(f, "theirs", f.holder(locks[1]))
		require.Equal(f, "set", f.client.Type(ctx, locks[2].Key()).Val())
		require.Empty(f, f.holder(locks[3]))
	})
}

func TestABatchMayHaveAnyNumberOfLocks(t *testing.T) {
	everywhere(t, func(f fixture) {
		require.NoError(f, lock.Acquire(f.Context()))
		require.NoError(f, lock.Acquire(f.Context(), f.locks(20, time.Minute)...)) // Every node now has the script.
		locks := f.locks(1002, time.Minute)
		f.client.Set(f.Context(), locks[1000].Key(), "theirs", 0)
		require.NoError(f, lock.Acquire(f.Context(), locks...))
		require.NotContains(f, held(locks[:1000]...), false)
		require.Equal(f, []bool{false, true}, held(locks[1000:]...))
	})
}

func TestALockCanBeLeftToLapseAtALaterTime(t *testing.T) {
	everywhere(t, func(f fixture) {
		locks, now := f.locks(2, time.Minute), time.Now()
		require.NoError(f, lock.Acquire(f.Context(), locks...))
		batch := lock.Releases(lock.Release{Lock: locks[0], At: now.Add(time.Hour)}, lock.Release{Lock: locks[1], At: now})
		require.NoError(f, batch.Run(f.Context()))
		require.InDelta(f, time.Hour, f.client.PTTL(f.Context(), locks[0].Key()).Val(), float64(time.Minute))
		require.Empty(f, f.holder(locks[1]))
	})
}

func TestAnUnansweredReleaseIsKeptWhileItsLockMayBeHeld(t *testing.T) {
	everywhere(t, func(f fixture) {
		l, lapsed := f.locks(1, time.Minute)[0], lock.New(f.client, f.prefix, "lapsed", "mine", time.Nanosecond)
		require.NoError(f, lock.Acquire(f.Context(), l))
		ended, cancel := context.WithCancel(f.Context())
		cancel()
		batch := lock.Releases(lock.Release{Lock: lapsed}, lock.Release{Lock: l})
		require.Error(f, batch.Run(ended))
		require.Equal(f, []lock.Release{{Lock: l}}, batch.Unanswered)

		require.NoError(f, lock.Releases(batch.Unanswered...).Run(f.Context()))
		require.Empty(f, f.holder(l))
	})
}
