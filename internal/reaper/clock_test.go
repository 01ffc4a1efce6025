package reaper

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"jobd/internal/fleet"
	"jobd/internal/redistest"
	"jobd/internal/store"
	"jobd/internal/store/redisconn"
)

func TestLeasesLastTheirLengthWhateverTheClockDoes(t *testing.T) {
	t.Parallel()
	server, clock := redistest.StartWithClock(t)
	target, err := redisconn.Parse(server.URL)
	require.NoError(t, err)
	ctx, db := t.Context(), store.Open(target, "")
	defer db.Close()
	beat := func(name string, seconds float64) bool {
		alive, err := fleet.Heartbeat(ctx, db, name, fleet.About{LeaseSeconds: seconds}, true)
		require.NoError(t, err)
		return alive
	}
	r := &Reaper{Store: db, Steady: func() time.Duration { return time.Hour }, Log: zap.NewNop()}
	reap := func() []fleet.Instance {
		_, err := r.ReapLapsed(ctx)
		require.NoError(t, err)
		instances, err := fleet.Instances(ctx, db)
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
