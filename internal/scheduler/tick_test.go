package scheduler_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/queue/inspect"
	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
	"jobd/internal/scheduler"
)

type fixture struct{ queuetest.Fixture }

func TestTickIsTakenOnce(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		e, now := f.CronEntry("@every 1s"), f.Q.Now().Truncate(time.Second)
		tick := func(offset time.Duration) [2]bool {
			got, err := scheduler.Tick(f.Context(), f.Q, e, now.Add(offset))
			require.NoError(f, err)
			return [2]bool{got.Enqueued, got.Skipped}
		}
		announce := func() time.Time {
			got, err := scheduler.AnnounceCron(f.Context(), f.Q, e)
			require.NoError(f, err)
			return got.Through
		}
		enqueued, skipped, neither := [2]bool{true, false}, [2]bool{false, true}, [2]bool{}

		require.False(f, announce().Before(now), "a new entry has no past")
		old := now.Add(-time.Hour)
		record := fmt.Sprintf("%d %[1]d 0 %s", old.UnixMilli(), e.Timing())
		require.NoError(f, f.Store.Client().Set(f.Context(), f.Q.Companion("cron:n"), record, 0).Err())
		require.WithinDuration(f, old, announce(), 0, "a restart keeps what was missed")

		require.Equal(f, enqueued, tick(-50*time.Minute))
		require.Equal(f, neither, tick(-50*time.Minute))
		require.Equal(f, neither, tick(time.Hour))
		require.Equal(f, skipped, tick(-40*time.Minute))
		e.AllowOverlap = true
		require.Equal(f, neither, tick(-40*time.Minute))
		require.Equal(f, enqueued, tick(-30*time.Minute))

		e = f.CronEntry("@every 2s")
		announce()
		require.Equal(f, neither, tick(-20*time.Minute), "a changed schedule has no past")
		require.Equal(f, 2, f.Stats().Waiting)
		h := inspect.ReadCronHistories(f.Context(), f.Store, e)[0]
		require.NoError(f, h.Err)
		require.WithinDuration(f, now.Add(-30*time.Minute), h.LastTick, 0)
	})
}

func TestTickOnAFullRedis(t *testing.T) {
	t.Parallel()
	f := fixture{queuetest.Connect(t, redistest.Start(t, "--maxmemory", "1").URL)}
	e := f.CronEntry("@hourly")
	e.Template.Delay = time.Hour
	got, err := scheduler.Tick(t.Context(), f.Q, e, f.Q.Now().Add(-time.Minute))
	require.NoError(t, err)
	require.True(t, got.Enqueued)
	require.Equal(t, 1, f.Stats().Scheduled)
	_, err = scheduler.AnnounceCron(t.Context(), f.Q, e)
	require.NoError(t, err)
}
