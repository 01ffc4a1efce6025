package lease

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"jobd/internal/queue"
	"jobd/internal/redisconn"
	"jobd/internal/redistest"
)

// fixture is a running keeper, whose way to Redis can be broken.
type fixture struct {
	*testing.T
	*Keeper
	proxy   *redistest.Proxy
	direct  *queue.Store // does not go through the proxy
	logs    *observer.ObservedLogs
	version atomic.Value
	stop    func()
}

func open(t *testing.T, url string) *queue.Store {
	target, err := redisconn.Parse(url)
	require.NoError(t, err)
	store := queue.Open(target, "")
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func newFixture(t *testing.T, length time.Duration) *fixture {
	t.Parallel()
	server := redistest.Start(t)
	core, logs := observer.New(zap.InfoLevel)
	f := &fixture{T: t, proxy: redistest.NewProxy(t, server.Addr), direct: open(t, server.URL), logs: logs}
	f.version.Store("1")
	f.Keeper = New(open(t, f.proxy.URL), func() queue.About {
		return queue.About{Version: f.version.Load().(string), LeaseSeconds: length.Seconds()}
	}, zap.New(core))
	return f
}

// start runs the keeper, and returns its first term.
func (f *fixture) start() *Term {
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

func (f *fixture) record(name string) queue.Instance {
	instances, _ := f.direct.Instances(f.Context())
	for _, in := range instances {
		if in.Name == name {
			return in
		}
	}
	return queue.Instance{}
}

func TestALeaseIsRenewedAndThenGivenUp(t *testing.T) {
	f := newFixture(t, time.Second)
	term := f.start()
	first := f.record(term.Name).Deadline
	f.until(func() bool { return f.record(term.Name).Deadline.After(first) && f.Up() && term.Steady() > 0 })
	require.LessOrEqual(t, term.Left(), time.Second)

	f.stop()
	require.True(t, f.record(term.Name).Revoked)
	require.Error(t, term.Context().Err())
	require.Zero(t, term.Left())
	require.False(t, f.Up())
}

func TestThereIsNoTermBeforeRedisAnswers(t *testing.T) {
	f := newFixture(t, time.Second)
	f.proxy.Cut()
	terms := make(chan *Term)
	go func() { terms <- f.start() }()
	f.until(func() bool { return f.logs.FilterMessageSnippet("cannot renew").Len() > 0 })
	require.False(t, f.Up())
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	require.Nil(t, f.Await(ctx))

	f.proxy.Restore()
	require.NotNil(t, <-terms)
}

func TestATermOutlastsAnOutageInWhichNobodyRevokedIt(t *testing.T) {
	f := newFixture(t, time.Second)
	term := f.start()
	f.proxy.Cut()
	f.until(func() bool { return term.Left() < 0 && f.logs.FilterMessageSnippet("cannot renew").Len() > 0 })
	require.False(t, f.Up())
	require.Zero(t, term.Steady())

	restored := time.Now()
	f.proxy.Restore()
	f.until(f.Up)
	require.Same(t, term, f.Await(t.Context()))
	steady := term.Steady()
	require.Less(t, steady, time.Since(restored), "the outage does not count as steady")
	require.Equal(t, 1, f.logs.FilterMessageSnippet("Redis is back").Len())
}

func TestARevokedLeaseIsReplacedUnderANewName(t *testing.T) {
	f := newFixture(t, time.Minute)
	old := f.start()
	require.NoError(t, f.direct.Resign(t.Context(), old.Name))
	f.Refresh()
	<-old.Context().Done()
	require.NotEqual(t, old.Name, f.Await(t.Context()).Name)
	require.Equal(t, 1, f.logs.FilterMessageSnippet("lost the lease").Len())
}

func TestEndingATermResignsItAndBeginsAnother(t *testing.T) {
	f := newFixture(t, time.Minute)
	old := f.start()
	old.End()
	require.NotEqual(t, old.Name, f.Await(t.Context()).Name)
	require.True(t, f.record(old.Name).Revoked)
}

func TestRefreshPublishesAChangeAtOnce(t *testing.T) {
	f := newFixture(t, time.Hour)
	term := f.start()
	f.version.Store("2")
	f.Refresh()
	f.until(func() bool { return f.record(term.Name).Version == "2" })
}

func TestALeaseIsRenewedWhileEveryOtherConnectionIsBusy(t *testing.T) {
	f := newFixture(t, time.Second)
	term := f.start()
	client := f.store.Client()
	for range 200 {
		go client.BLMove(t.Context(), "empty", "empty", "LEFT", "LEFT", time.Minute) // Closing the store ends it.
	}
	f.until(func() bool { return client.PoolStats().PendingRequests > 0 })
	busy := f.record(term.Name).Deadline
	f.until(func() bool { return f.record(term.Name).Deadline.After(busy.Add(time.Second)) })
}
