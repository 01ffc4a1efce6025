package queue

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/cron"
	"jobd/internal/redistest"
)

func (f fixture) cronEntry(text string) *cron.Entry {
	s, err := cron.Parse(text, time.UTC)
	require.NoError(f, err)
	return &cron.Entry{Name: "n", Schedule: s}
}

func TestTickIsTakenOnce(t *testing.T) {
	everywhere(t, func(f fixture) {
		e, now := f.cronEntry("@every 1s"), f.q.Now().Truncate(time.Second)
		tick := func(offset time.Duration) [2]bool {
			got, err := f.q.Tick(f.Context(), e, now.Add(offset))
			require.NoError(f, err)
			return [2]bool{got.Enqueued, got.Skipped}
		}
		announce := func() time.Time {
			got, err := f.q.AnnounceCron(f.Context(), e)
			require.NoError(f, err)
			return got.Through
		}
		enqueued, skipped, neither := [2]bool{true, false}, [2]bool{false, true}, [2]bool{}

		require.False(f, announce().Before(now), "a new entry has no past")
		old := now.Add(-time.Hour)
		record := fmt.Sprintf("%d %[1]d 0 %s", old.UnixMilli(), e.Timing())
		require.NoError(f, f.store.client.Set(f.Context(), f.q.companion("cron:n"), record, 0).Err())
		require.WithinDuration(f, old, announce(), 0, "a restart keeps what was missed")

		require.Equal(f, enqueued, tick(-50*time.Minute))
		require.Equal(f, neither, tick(-50*time.Minute))
		require.Equal(f, neither, tick(time.Hour))
		require.Equal(f, skipped, tick(-40*time.Minute))
		e.AllowOverlap = true
		require.Equal(f, neither, tick(-40*time.Minute))
		require.Equal(f, enqueued, tick(-30*time.Minute))

		e = f.cronEntry("@every 2s")
		announce()
		require.Equal(f, neither, tick(-20*time.Minute), "a changed schedule has no past")
		require.Equal(f, 2, f.stats().Waiting)
		h, err := f.q.CronHistory(f.Context(), "n")
		require.NoError(f, err)
		require.WithinDuration(f, now.Add(-30*time.Minute), h.LastTick, 0)
	})
}

func TestTickOnAFullRedis(t *testing.T) {
	t.Parallel()
	f := connect(t, redistest.Start(t, "--maxmemory", "1").URL)
	e := f.cronEntry("@hourly")
	e.Template.Delay = time.Hour
	got, err := f.q.Tick(t.Context(), e, f.q.Now().Add(-time.Minute))
	require.NoError(t, err)
	require.True(t, got.Enqueued)
	require.Equal(t, 1, f.stats().Scheduled)
	_, err = f.q.AnnounceCron(t.Context(), e)
	require.NoError(t, err)
}
