package cronstore

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/cron"
	"jobd/internal/job"
	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
	"jobd/internal/store"
)

type fixture struct{ queuetest.Fixture }

func (f fixture) set(table *Table, name, schedule string) (Change, error) {
	e := f.CronEntry(schedule)
	e.Name = name
	return table.Set(f.Context(), e)
}

func TestTheLimitRefusesOnlyNewSchedules(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		table := Open(f.Store)
		table.most = 1
		_, err := f.set(table, "a", "@daily")
		require.NoError(f, err)
		_, err = f.set(table, "b", "@daily")
		require.ErrorIs(f, err, ErrFull)
		change, err := f.set(table, "a", "@hourly")
		require.NoError(f, err)
		require.Equal(f, Changed, change)

		_, err = table.Delete(f.Context(), "a", false)
		require.NoError(f, err)
		keys := []string{table.Key(), table.Companion("jobs"), table.Companion("due"), table.Companion("names"), table.Companion("clock")}
		require.Zero(f, f.Store.Client().Exists(f.Context(), keys...).Val(), "the last schedule takes every key with it")
	})
}

func TestAJobComesBackAsItWasSet(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		template, err := job.Parse([]byte(`{"id":"i","delay":"90s","expires_in":"1h","unique":"u","max_attempts":3,"payload":[1.10,"\ud800"],"then":[{"queue":"r","delay":"1s"}]}`))
		require.NoError(f, err)
		e := f.CronEntry("@every 90s")
		e.Template = *template
		_, err = Open(f.Store).Set(f.Context(), e)
		require.NoError(f, err)
		got, err := Open(f.Store).Get(f.Context(), e.Name)
		require.NoError(f, err)
		require.Equal(f, *e, got.Entry)
	})
}

func TestACopyOfASetDoesNotUndoADelete(t *testing.T) {
	f, proxy := queuetest.Proxied[fixture](t)
	table := Open(f.Store)
	_, err := f.set(table, "warm", "@daily")
	require.NoError(t, err)
	proxy.DropReply(queuetest.IsScript)
	change, err := f.set(table, "n", "@daily")
	require.NoError(t, err)
	require.Equal(t, Created, change, "a repeat gets the first answer")

	id := f.Store.TakeWriteID()
	f.Store.ReleaseWriteID(id)
	late := writeArgs{Token: id.Token, Number: id.Number, Deadline: f.Q.Now().Add(time.Minute).UnixMilli(), TTL: 1000, Name: "n", Queue: "q", Overlap: "skip", Timing: "UTC @daily", Most: 9}
	_, err = table.Delete(t.Context(), "n", false)
	require.NoError(t, err)
	_, err = table.tryWrite(t.Context(), late)
	require.NoError(t, err)
	late.Token, late.Deadline = "expired", 1
	_, err = table.tryWrite(t.Context(), late)
	require.ErrorIs(t, err, errLate)
	names, err := table.Names(t.Context(), "", "", 10)
	require.NoError(t, err)
	require.Equal(t, []string{"warm"}, names)
}

func TestAFullRedisRefusesASetAndTakesADelete(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	f := fixture{queuetest.Connect(t, server.URL)}
	table := Open(f.Store)
	_, err := f.set(table, "a", "@daily")
	require.NoError(t, err)
	require.NoError(t, server.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	_, err = f.set(table, "b", "@daily")
	require.True(t, store.Full(err), err)
	change, err := table.Delete(t.Context(), "a", false)
	require.NoError(t, err)
	require.Equal(t, Deleted, change)
	n, err := table.Len(t.Context())
	require.NoError(t, err)
	require.Zero(t, n)
}

func TestABatchIsBoundedAndHasTheFrequentSchedules(t *testing.T) {
	t.Parallel()
	server, clock := redistest.StartWithClock(t)
	f := fixture{queuetest.Connect(t, server.URL)}
	table := Open(f.Store)
	take := func() []string {
		b, err := table.Take(t.Context())
		require.NoError(t, err)
		var entries []*cron.Entry
		for _, s := range b.Schedules {
			entries = append(entries, &s.Entry)
		}
		return cron.Names(entries)
	}
	for i := range 3 * batchSize {
		_, err := f.set(table, fmt.Sprintf("n%04d", i), "@every 1d")
		require.NoError(t, err)
	}
	_, err := f.set(table, "n0700-often", "@every 1s")
	require.NoError(t, err)
	midnight := time.Now().Truncate(24 * time.Hour).Add(24 * time.Hour)
	require.NoError(t, server.Client.Do(t.Context(), "ZADD", table.Companion("due"), dueAfter(f.CronEntry("@every 1s").Schedule, midnight.Add(-time.Second)), "n0700-often").Err())
	clock.Set(time.Until(midnight.Add(time.Second)))
	first := take()
	require.Len(t, first, batchSize)
	require.Contains(t, first, "n0700-often")

	for _, name := range take() {
		require.NoError(t, server.Client.HSet(t.Context(), table.Companion("jobs"), name, `{"payload":"`+strings.Repeat("x", 20<<10)+`"}`).Err())
		require.NoError(t, server.Client.Do(t.Context(), "ZADD", table.Companion("due"), 1, name).Err())
	}
	require.Less(t, len(take()), 110, "large jobs make a smaller batch")
}
