package fleet

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"jobd/internal/redistest"
	"jobd/internal/store"
	"jobd/internal/store/redisconn"
)

// fixture is a running keeper, whose way to Redis can be broken.
type fixture struct {
	*testing.T
	*Keeper
	proxy   *redistest.Proxy
	direct  *store.Store // does not go through the proxy
	logs    *observer.ObservedLogs
	version atomic.Value
	stop    func()
}

func open(t *testing.T, url string) *store.Store {
	target, err := redisconn.Parse(url)
	require.NoError(t, err)
	db := store.Open(target, "")
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func newFixture(t *testing.T, length time.Duration) *fixture {
	t.Parallel()
	server := redistest.Start(t)
	core, logs := observer.New(zap.InfoLevel)
	f := &fixture{T: t, proxy: redistest.NewProxy(t, server.Addr), direct: open(t, server.URL), logs: logs}
	f.version.Store("1")
	f.Keeper = NewKeeper(open(t, f.proxy.URL), func() About {
		return About{Version: f.version.Load().(string), LeaseSeconds: length.Seconds()}
	}, zap.New(core))
	return f
}

// start runs the keeper, and returns its first lease.
func (f *fixture) start() *Lease {
	ctx, cancel := context.WithCancel(f.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = f.Keeper.Run(ctx)
	}()
	f.stop = func() {
		cancel()
		<-done
	}
	f.Cleanup(f.stop)
	return f.Await(ctx)
}

func (f *fixture) until(done func() bool) {
	f.Helper()
	require.Eventually(f, done, 30*time.Second, 2*time.Millisecond)
}

func (f *fixture) record(name string) Instance {
	instances, _ := Instances(f.Context(), f.direct)
	for _, in := range instances {
		if in.Name == name {
			return in
		}
	}
	return Instance{}
}

func TestALeaseIsRenewedAndThenGivenUp(t *testing.T) {
	f := newFixture(t, time.Second)
	lease := f.start()
	first := f.record(lease.Name).Deadline
	f.until(func() bool { return f.record(lease.Name).Deadline.After(first) && f.Up() && lease.Steady() > 0 })
	require.LessOrEqual(t, lease.Left(), time.Second)

	f.stop()
	require.True(t, f.record(lease.Name).Revoked)
	require.Error(t, lease.Context().Err())
	require.Zero(t, lease.Left())
	require.False(t, f.Up())
}

func TestThereIsNoLeaseBeforeRedisAnswers(t *testing.T) {
	f := newFixture(t, time.Second)
	f.proxy.Cut()
	leases := make(chan *Lease)
	go func() { leases <- f.start() }()
	f.until(func() bool { return f.logs.FilterMessageSnippet("cannot renew").Len() > 0 })
	require.False(t, f.Up())
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	require.Nil(t, f.Await(ctx))

	f.proxy.Restore()
	require.NotNil(t, <-leases)
}

func TestALeaseOutlastsAnOutageInWhichNobodyRevokedIt(t *testing.T) {
	f := newFixture(t, time.Second)
	lease := f.start()
	f.proxy.Cut()
	f.until(func() bool { return lease.Left() < 0 && f.logs.FilterMessageSnippet("cannot renew").Len() > 0 })
	require.False(t, f.Up())
	require.Zero(t, lease.Steady())

	restored := time.Now()
	f.proxy.Restore()
	f.until(f.Up)
	require.Same(t, lease, f.Await(t.Context()))
	steady := lease.Steady()
	require.Less(t, steady, time.Since(restored), "the outage does not count as steady")
	require.Equal(t, 1, f.logs.FilterMessageSnippet("Redis is back").Len())
}

func TestARevokedLeaseIsReplacedUnderANewName(t *testing.T) {
	f := newFixture(t, time.Minute)
	old := f.start()
	require.NoError(t, Resign(t.Context(), f.direct, old.Name))
	f.Refresh()
	<-old.Context().Done()
	require.NotEqual(t, old.Name, f.Await(t.Context()).Name)
	require.Equal(t, 1, f.logs.FilterMessageSnippet("lost the lease").Len())
}

func TestEndingALeaseResignsItAndBeginsAnother(t *testing.T) {
	f := newFixture(t, time.Minute)
	old := f.start()
	old.End()
	require.NotEqual(t, old.Name, f.Await(t.Context()).Name)
	require.True(t, f.record(old.Name).Revoked)
}

func TestRefreshPublishesAChangeAtOnce(t *testing.T) {
	f := newFixture(t, time.Hour)
	lease := f.start()
	f.version.Store("2")
	f.Refresh()
	f.until(func() bool { return f.record(lease.Name).Version == "2" })
}

func TestALeaseIsRenewedWhileEveryOtherConnectionIsBusy(t *testing.T) {
	f := newFixture(t, time.Second)
	lease := f.start()
	client := f.store.Client()
	for range 200 {
		go client.BLMove(t.Context(), "empty", "empty", "LEFT", "LEFT", time.Minute) // Closing the store ends it.
	}
	f.until(func() bool { return client.PoolStats().PendingRequests > 0 })
	busy := f.record(lease.Name).Deadline
	f.until(func() bool { return f.record(lease.Name).Deadline.After(busy.Add(time.Second)) })
}
