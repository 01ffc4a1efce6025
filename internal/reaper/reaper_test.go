package reaper

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"jobd/internal/fleet"
	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/redistest"
	"jobd/internal/store"
	"jobd/internal/store/redisconn"
)

// A reload that removes a queue while Redis is away can leave a claim whose reply was lost.
func TestSweepRecoversFromAQueueThatALiveInstanceHasLeft(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	target, err := redisconn.Parse(redistest.Start(t).URL)
	require.NoError(t, err)
	db := store.Open(target, "")
	defer db.Close()
	beat := func() {
		_, err := fleet.Heartbeat(ctx, db, "a", fleet.About{LeaseSeconds: 0.05, Queues: []string{"kept"}}, true)
		require.NoError(t, err)
	}
	processing := func(name string) int {
		stats, err := inspect.Count(ctx, queue.New(db, name))
		require.NoError(t, err)
		return stats.Processing
	}
	beat()
	for _, name := range []string{"kept", "left"} {
		require.NoError(t, queue.New(db, name).Enqueue(ctx, &job.Job{}))
		owner := queue.New(db, name).Owner("a")
		for owner.Claims() == 0 {
			_, err := owner.Exchange(ctx, queue.Request{Want: 1})
			require.NoError(t, err)
		}
	}

	r := &Reaper{Store: db, Log: zap.NewNop()}
	for range 2 {
		require.NoError(t, r.Sweep(ctx))
	}
	require.Equal(t, 1, processing("left"), "until its next heartbeat, the instance may just have added the queue")
	for deadline := time.Now().Add(5 * time.Second); processing("left") > 0; time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "the job is stranded")
		beat()
		require.NoError(t, r.Sweep(ctx))
	}
	require.Equal(t, 1, processing("kept"))
}

// stalledScan holds up every SCAN, as a Redis with very many keys does.
type stalledScan struct{ began chan struct{} }

func (stalledScan) DialHook(next redis.DialHook) redis.DialHook { return next }

func (stalledScan) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (s stalledScan) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if cmd.Name() == "scan" {
			close(s.began)
			<-ctx.Done()
		}
		return next(ctx, cmd)
	}
}

func TestALongSweepDoesNotHoldUpRecovery(t *testing.T) {
	t.Parallel()
	target, err := redisconn.Parse(redistest.Start(t).URL)
	require.NoError(t, err)
	db := store.Open(target, "")
	defer db.Close()
	scan := stalledScan{make(chan struct{})}
	db.Client().AddHook(scan)

	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	r := &Reaper{Store: db, Interval: time.Hour, Lease: 50 * time.Millisecond, Steady: func() time.Duration { return time.Hour }, Log: zap.NewNop()}
	running.Go(func() { r.Run(ctx) })
	<-scan.began

	q := queue.New(db, "q")
	require.NoError(t, q.Enqueue(ctx, &job.Job{}))
	for owner := q.Owner("lost"); owner.Claims() == 0; {
		_, err := owner.Exchange(ctx, queue.Request{Want: 1})
		require.NoError(t, err)
	}
	_, err = fleet.Heartbeat(ctx, db, "lost", fleet.About{LeaseSeconds: 0.05, Queues: []string{"q"}}, true)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		stats, err := inspect.Count(ctx, q)
		return err == nil && stats.Processing == 0
	}, 30*time.Second, 10*time.Millisecond)
}
