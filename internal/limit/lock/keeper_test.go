package lock_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"jobd/internal/limit/lock"
	"jobd/internal/redistest"
	"jobd/internal/store/redisconn"
)

func TestAKeeperRenewsItsLocksAndReportsEachThatIsLost(t *testing.T) {
	everywhere(t, func(f fixture) {
		const ttl = 2 * time.Second
		ctx, locks, lost := f.Context(), f.locks(4, ttl), make(chan int, 9)
		long := lock.New(f.client, f.prefix, "long", "mine", time.Hour)
		require.NoError(f, lock.Acquire(ctx, append(locks, long)...))
		k := lock.NewKeeper(ctx)
		defer k.Close()
		k.Add(long, 0, func() { lost <- -1 }) // The keeper must not sleep until this one is due.

		f.client.Set(ctx, locks[0].Key(), "theirs", 0)
		f.client.Del(ctx, locks[1].Key())
		f.client.SAdd(ctx, locks[1].Key(), "of another type")
		for i, l := range locks {
			k.Add(l, 0, func() { lost <- i })
		}
		k.Remove(locks[2])

		require.ElementsMatch(f, []int{0, 1}, []int{<-lost, <-lost})
		require.Eventually(f, func() bool { return f.holder(locks[2]) == "" }, 5*ttl, 20*time.Millisecond)
		require.Equal(f, "mine", f.holder(locks[3]))
		require.Equal(f, "theirs", f.holder(locks[0]))
		require.Empty(f, lost)
	})
}

func TestAKeeperGivesUpALockWithinItsMarginAndThenTakesOthers(t *testing.T) {
	everywhere(t, func(f fixture) {
		k, lost := lock.NewKeeper(f.Context()), make(chan *lock.Lock)
		defer k.Close()
		for _, l := range f.locks(3, time.Minute) {
			require.NoError(f, lock.Acquire(f.Context(), l))
			k.Add(l, time.Minute, func() { lost <- l })
			require.Same(f, l, <-lost)
		}
	})
}

func TestAKeeperRenewsALockThatItGetsLate(t *testing.T) {
	everywhere(t, func(f fixture) {
		const ttl = 3 * time.Second
		k, l := lock.NewKeeper(f.Context()), f.locks(1, ttl)[0]
		defer k.Close()
		require.NoError(f, lock.Acquire(f.Context(), l))
		require.Eventually(f, func() bool { return l.Left() < ttl*2/3 }, ttl, 10*time.Millisecond)

		k.Add(l, ttl/3, func() {})
		require.Eventually(f, func() bool { return l.Left() > ttl*2/3 }, ttl, 10*time.Millisecond, "it was given up with no try at renewing it")
	})
}

func TestAKeeperRenewsOnWhicheverClientItCanUse(t *testing.T) {
	server := redistest.Start(t)
	target, err := redisconn.Parse(server.URL)
	require.NoError(t, err)
	for name, spoil := range map[string]func(own, reserved redis.UniversalClient){
		"the lock's own client is busy": func(own, _ redis.UniversalClient) {
			go own.BLPop(t.Context(), 0, "nothing")
			require.Eventually(t, func() bool { return own.PoolStats().IdleConns == 0 }, time.Minute, time.Millisecond)
		},
		"the reserved client fails": func(_, reserved redis.UniversalClient) { _ = reserved.Close() },
	} {
		const ttl = 3 * time.Second
		own, reserved := target.Pool(1), target.Pool(1)
		t.Cleanup(func() { _, _ = own.Close(), reserved.Close() })
		k, l := lock.NewKeeper(t.Context()).RenewingOn(reserved), lock.New(own, "", name, "mine", ttl)
		t.Cleanup(k.Close)
		require.NoError(t, lock.Acquire(t.Context(), l))
		first := time.Now().Add(l.Left())
		spoil(own, reserved)

		k.Add(l, 0, func() {})
		require.Eventually(t, func() bool { return l.Left() > max(0, time.Until(first))+ttl/6 }, 2*ttl, 10*time.Millisecond, name)
	}
}
