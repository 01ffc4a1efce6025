package reaper

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"jobd/internal/queue"
	"jobd/internal/redisconn"
	"jobd/internal/redistest"
)

func TestLeasesLastTheirLengthWhateverTheClockDoes(t *testing.T) {
	t.Parallel()
	server, clock := redistest.StartWithClock(t)
	target, err := redisconn.Parse(server.URL)
	require.NoError(t, err)
	ctx, store := t.Context(), queue.Open(target, "")
	defer store.Close()
	beat := func(name string, seconds float64) bool {
		alive, err := store.Heartbeat(ctx, name, queue.About{LeaseSeconds: seconds}, true)
		require.NoError(t, err)
		return alive
	}
	r := &Reaper{Store: store, Steady: func() time.Duration { return time.Hour }, Log: zap.NewNop()}
	reap := func() []queue.Instance {
		_, err := r.ReapLapsed(ctx)
		require.NoError(t, err)
		instances, err := store.Instances(ctx)
		require.NoError(t, err)
		return instances
	}

	beat("alive", 60)
	clock.Set(2 * time.Hour)
	beat("dies", 0.1)
	require.False(t, reap()[0].Revoked, "a step forward ends no lease")

	clock.Set(0)
	require.True(t, beat("alive", 60))
	for deadline := time.Now().Add(30 * time.Second); !reap()[1].Revoked; time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "the lease from during the step does not end")
	}
	require.True(t, beat("alive", 60))
}
