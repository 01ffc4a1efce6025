package queue

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/job"
	"jobd/internal/redistest"
)

func TestEnqueueWaitsForAReplica(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t, "--repl-diskless-sync-delay", "0")
	replica := redistest.Start(t)
	require.NoError(t, replica.Client.Do(t.Context(), "REPLICAOF", "127.0.0.1", primary.Addr[len("127.0.0.1:"):]).Err())
	require.Eventually(t, func() bool {
		pipe := primary.Client.Pipeline()
		pipe.Incr(t.Context(), "x")
		acked := pipe.Do(t.Context(), "WAIT", 1, 100)
		_, _ = pipe.Exec(t.Context())
		return acked.Val() == int64(1)
	}, time.Minute, 10*time.Millisecond)

	f := connect(t, primary.URL)
	f.store.RequireReplicas(-1)
	require.NoError(t, f.q.Enqueue(t.Context(), &job.Job{}))
	require.EqualValues(t, 1, replica.Client.LLen(t.Context(), f.q.key).Val())

	require.NoError(t, syscall.Kill(replica.Pid(), syscall.SIGSTOP))
	defer func() { _ = syscall.Kill(replica.Pid(), syscall.SIGCONT) }()
	require.ErrorIs(t, f.q.Enqueue(t.Context(), &job.Job{}), ErrUnreplicated)
	f.store.RequireReplicas(0)
	require.NoError(t, f.q.Enqueue(t.Context(), &job.Job{}))
	require.Equal(t, Stats{Waiting: 3}, f.stats())
}
