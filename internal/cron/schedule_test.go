package cron

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/job"
)

func schedule(t *testing.T, text, zone string) *Schedule {
	t.Helper()
	location, err := time.LoadLocation(zone)
	require.NoError(t, err)
	s, err := Parse(text, location)
	require.NoError(t, err)
	return s
}

func TestTicks(t *testing.T) {
	t.Parallel()
	const newYork, layout = "America/New_York", "2006-01-02T15:04Z07:00"
	// Each row is a start, and the ticks that follow it.
	for _, c := range [][3]string{
		{"30 2 * * *", newYork, "2027-03-13T00:00-05:00 2027-03-13T02:30-05:00 2027-03-14T03:00-04:00 2027-03-15T02:30-04:00"},
		{"30 2 * * *", newYork, "2027-11-06T12:00-04:00 2027-11-07T02:30-05:00 2027-11-08T02:30-05:00"},
		{"30 1 * * *", newYork, "2027-03-13T12:00-05:00 2027-03-14T01:30-05:00 2027-03-15T01:30-04:00"},
		{"30 1 * * *", newYork, "2027-11-06T12:00-04:00 2027-11-07T01:30-04:00 2027-11-08T01:30-05:00"},
		{"30 1 * * *", newYork, "2027-11-07T01:10-05:00 2027-11-08T01:30-05:00"},
		{"*/15 * * * *", newYork, "2027-03-14T01:40-05:00 2027-03-14T01:45-05:00 2027-03-14T03:00-04:00 2027-03-14T03:15-04:00"},
		{"*/15 * * * *", newYork, "2027-11-07T01:40-04:00 2027-11-07T01:45-04:00 2027-11-07T01:00-05:00 2027-11-07T01:15-05:00"},
		{"0 12 * * *", newYork, "2040-12-30T13:00-05:00 2040-12-31T12:00-05:00 2041-01-01T12:00-05:00"},
		{"@daily", "America/Havana", "2027-03-13T12:00-05:00 2027-03-14T01:00-04:00 2027-03-15T00:00-04:00"},
		{"15 2 * * *", "Australia/Lord_Howe", "2027-10-02T12:00+10:30 2027-10-03T02:30+11:00 2027-10-04T02:15+11:00"},
		{"0 0 4 * FRI", "UTC", "2027-01-02T00:00Z 2027-01-04T00:00Z 2027-01-08T00:00Z"},
		{"0 0 */2 * fri", "UTC", "2027-01-02T00:00Z 2027-01-15T00:00Z"},
		{" 0\t0 * * 7 ", "UTC", "2027-01-01T00:00Z 2027-01-03T00:00Z"},
		{"0 0 29 2 *", newYork, "2096-03-01T00:00-05:00 2104-02-29T00:00-05:00"},
		{"@every 1h30m", "UTC", "2027-01-01T00:07Z 2027-01-01T01:30Z 2027-01-01T03:00Z"},
	} {
		s, times := schedule(t, c[0], c[1]), strings.Fields(c[2])
		at, err := time.Parse(layout, times[0])
		require.NoError(t, err)
		for _, want := range times[1:] {
			at = s.Next(at)
			assert.Equal(t, want, at.In(s.Zone()).Format(layout), c)
		}
	}
}

func TestLatestAgreesWithWalking(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for _, text := range []string{"30 1,2 * * *", "*/20 * * * *", "0-5 9 * * 1-5", "@monthly"} {
		s := schedule(t, text, "Europe/Madrid")
		for range 200 {
			since := time.UnixMilli(1_800_000_000_000 + random.Int64N(365*86_400_000))
			now := since.Add(time.Duration(random.Int64N(int64(72 * time.Hour))))
			var want time.Time
			for tick := s.Next(since); !tick.After(now); tick = s.Next(tick) {
				want = tick
			}
			require.Equal(t, want, s.Latest(since, now), "%s from %s to %s", text, since, now)
		}
	}
	now := time.Unix(1_800_000_000, 0).UTC()
	assert.Equal(t, now, schedule(t, "@every 1s", "UTC").Latest(now.AddDate(-30, 0, 0), now))
}

func TestJobCountsFromTheTick(t *testing.T) {
	t.Parallel()
	e := Entry{Name: "n", Template: job.Job{Delay: time.Minute, ExpiresIn: time.Hour}}
	tick := time.Date(2027, 1, 1, 2, 30, 0, 0, time.UTC)
	j := e.Job(tick, tick.Add(2*time.Hour))
	assert.Equal(t, &job.Job{
		ID: "n@2027-01-01T02:30:00Z", MaxAttempts: 1, Unique: "jobd:cron:n", Bookkeeping: job.Bookkeeping{Ref: j.Ref, Cron: "n", Delayed: true},
		RunAt: tick.Add(time.Minute), ExpiresAt: tick.Add(time.Hour), EnqueuedAt: tick.Add(2 * time.Hour),
	}, j)
}
