package scheduler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"jobd/internal/cron"
)

// hourly starts the clock at half past an hour. It returns a function that sets the clock
// to some time after that, makes a pass, and returns how many jobs that added.
func hourly(f fixture, log *zap.Logger) (c *Cron, ticksAt func(time.Duration) int64) {
	schedule, err := cron.Parse("@hourly", time.UTC)
	require.NoError(f, err)
	c = &Cron{Entry: &cron.Entry{Name: "n", Schedule: schedule, AllowOverlap: true}, Queue: f.q, Log: log}
	start := time.Until(time.Now().Truncate(time.Hour).Add(90 * time.Minute))
	ticksAt = func(after time.Duration) int64 {
		before := f.waiting()
		f.setClock(start + after)
		_, err := c.pass(f.Context())
		require.NoError(f, err)
		return f.waiting() - before
	}
	require.Zero(f, ticksAt(0), "a new entry has no past")
	return c, ticksAt
}

func TestOnlyTheLatestMissedTickRuns(t *testing.T) {
	_, ticksAt := hourly(withClock(t), zap.NewNop())
	require.EqualValues(t, 1, ticksAt(5*time.Hour))
	require.Zero(t, ticksAt(5*time.Hour))
}

func TestCronResumesAfterAStepForwardIsCorrected(t *testing.T) {
	for name, restart := range map[string]bool{"running": false, "restarted": true} {
		t.Run(name, func(t *testing.T) {
			core, logs := observer.New(zap.WarnLevel)
			c, ticksAt := hourly(withClock(t), zap.New(core))
			require.EqualValues(t, 1, ticksAt(5*time.Hour))
			if restart {
				*c = Cron{Entry: c.Entry, Queue: c.Queue, Log: c.Log}
			}
			require.Zero(t, ticksAt(0))
			require.Equal(t, 1, logs.FilterMessageSnippet("clock has stepped back").Len())
			require.EqualValues(t, 1, ticksAt(time.Hour))
		})
	}
}

func TestNoTickRunsAgainAfterAStepBackIsCorrected(t *testing.T) {
	_, ticksAt := hourly(withClock(t), zap.NewNop())
	require.EqualValues(t, 1, ticksAt(time.Hour))
	require.Zero(t, ticksAt(-time.Hour))
	require.Zero(t, ticksAt(time.Hour))
	require.EqualValues(t, 1, ticksAt(2*time.Hour))
}
