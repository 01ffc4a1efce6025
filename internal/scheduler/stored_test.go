package scheduler

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"jobd/internal/cron"
	"jobd/internal/cronstore"
	"jobd/internal/fleet"
	"jobd/internal/redistest"
)

// storedFixture has a clock that starts at half past an hour, and an hourly schedule n for the queue q.
type storedFixture struct {
	fixture
	*stored
	entry *cron.Entry
	start time.Duration
	logs  *observer.ObservedLogs
}

func withSchedule(t *testing.T) *storedFixture {
	core, logs := observer.New(zap.WarnLevel)
	f := &storedFixture{fixture: withClock(t), logs: logs, start: time.Until(time.Now().Truncate(time.Hour).Add(90 * time.Minute))}
	f.stored = newStored(f.store, zap.New(core))
	f.entry = &cron.Entry{Name: "n", Queue: "q", Schedule: f.parse("@hourly"), AllowOverlap: true}
	f.at(0)
	require.Equal(t, cronstore.Created, f.set())
	require.Zero(t, f.ticksAt(0), "a new schedule has no past")
	return f
}

func (f fixture) parse(text string) *cron.Schedule {
	s, err := cron.Parse(text, time.UTC)
	require.NoError(f, err)
	return s
}

func (f *storedFixture) at(after time.Duration) { f.setClock(f.start + after) }

func (f *storedFixture) set() cronstore.Change {
	change, err := f.table.Set(f.Context(), f.entry)
	require.NoError(f, err)
	return change
}

func (f *storedFixture) jobs(queueName string) []string {
	return f.store.Client().LRange(f.Context(), f.store.QueueKey(queueName), 0, -1).Val()
}

// ticksAt sets the clock, makes passes until nothing is due, and returns how many jobs that added to q.
func (f *storedFixture) ticksAt(after time.Duration) int64 {
	before := f.waiting()
	f.at(after)
	for wait := time.Duration(0); wait == 0; {
		var err error
		wait, err = f.pass(f.Context())
		require.NoError(f, err)
	}
	f.report.flush(f.Context(), true)
	return f.waiting() - before
}

// crashAt takes what is due as an instance that dies before it finishes, and maybe before it enqueues.
func (f *storedFixture) crashAt(after time.Duration, enqueues bool) []*cronstore.Schedule {
	f.at(after)
	batch, err := f.table.Take(f.Context())
	require.NoError(f, err)
	require.Len(f, batch.Schedules, 1)
	if byQueue, _ := f.plan(f.Context(), batch.Schedules); enqueues {
		require.Len(f, f.send(f.Context(), []*delivery{byQueue["q"]}), 1)
	}
	return batch.Schedules
}

func TestOnlyTheLatestMissedTickOfAScheduleRuns(t *testing.T) {
	f := withSchedule(t)
	require.EqualValues(t, 1, f.ticksAt(5*time.Hour))
	require.Zero(t, f.ticksAt(5*time.Hour))
	require.Equal(t, "n@"+f.q.Now().Truncate(time.Hour).UTC().Format(time.RFC3339), gjson.Get(f.jobs("q")[0], "id").Str)
}

func TestSettingAScheduleAgainKeepsItsTicks(t *testing.T) {
	f := withSchedule(t)
	f.at(time.Hour)
	require.Equal(t, cronstore.Unchanged, f.set())
	require.EqualValues(t, 1, f.ticksAt(time.Hour))
	f.set()
	require.Zero(t, f.ticksAt(time.Hour))

	f.at(2 * time.Hour)
	f.entry.Template.Type = "new"
	require.Equal(t, cronstore.Changed, f.set())
	require.EqualValues(t, 1, f.ticksAt(2*time.Hour))
	require.Equal(t, "new", gjson.Get(f.jobs("q")[0], "type").Str)

	f.at(3 * time.Hour)
	f.entry.Schedule = f.parse("10 * * * *")
	f.set()
	require.Zero(t, f.ticksAt(3*time.Hour), "a changed timing has no past")
	require.EqualValues(t, 1, f.ticksAt(4*time.Hour))
}

func TestAMoveDuringACrashNeitherLosesNorDoublesATick(t *testing.T) {
	for name, enqueued := range map[string]bool{"before the enqueue": false, "after it": true} {
		t.Run(name, func(t *testing.T) {
			f := withSchedule(t)
			stale := f.crashAt(time.Hour, enqueued)
			f.entry.Queue = "r"
			f.set()
			f.ticksAt(time.Hour + time.Minute)
			require.Len(t, f.jobs("q"), 1)
			require.Empty(t, f.jobs("r"))

			f.at(2 * time.Hour)
			f.deliver(t.Context(), stale) // The instance was only slow.
			require.Zero(t, f.ticksAt(2*time.Hour))
			require.Len(t, f.jobs("q"), 1)
			require.Len(t, f.jobs("r"), 1)
		})
	}
}

func TestADeletedScheduleStaysDeleted(t *testing.T) {
	f := withSchedule(t)
	stale := f.crashAt(time.Hour, true)
	_, err := f.table.Delete(t.Context(), "n", false)
	require.NoError(t, err)
	f.deliver(t.Context(), stale)
	f.ticksAt(3 * time.Hour)
	require.Len(t, f.jobs("q"), 1)
	require.True(t, f.none.Load())
}

func TestASchedulesSkippedTicksAndUnservedQueueAreLogged(t *testing.T) {
	f := withSchedule(t)
	_, err := fleet.Heartbeat(t.Context(), f.store, f.store.Source()+"-1", fleet.About{LeaseSeconds: 1e6, Queues: []string{"r"}}, true)
	require.NoError(t, err)
	f.entry.AllowOverlap = false
	f.set()
	require.EqualValues(t, 1, f.ticksAt(time.Hour))
	require.Zero(t, f.ticksAt(2*time.Hour))
	require.Equal(t, 1, f.logs.FilterMessageSnippet("skipped ticks").Len())
	require.Equal(t, 1, f.logs.FilterMessageSnippet("no running instance serves").Len())
}

func TestASchedulesTicksFollowTheClock(t *testing.T) {
	t.Run("a step forward is corrected", func(t *testing.T) {
		f := withSchedule(t)
		require.EqualValues(t, 1, f.ticksAt(5*time.Hour))
		f.stored = newStored(f.store, f.log) // as after a restart
		require.Zero(t, f.ticksAt(0))
		require.Equal(t, 1, f.logs.FilterMessageSnippet("clock has stepped back").Len())
		require.EqualValues(t, 1, f.ticksAt(time.Hour))
	})
	t.Run("a step back is corrected", func(t *testing.T) {
		f := withSchedule(t)
		require.EqualValues(t, 1, f.ticksAt(time.Hour))
		require.Zero(t, f.ticksAt(-time.Hour))
		require.Zero(t, f.ticksAt(time.Hour))
		require.EqualValues(t, 1, f.ticksAt(2*time.Hour))
	})
}

func TestABadKeyHoldsUpOnlyItsOwnSchedule(t *testing.T) {
	f := withSchedule(t)
	client := f.store.Client()
	for _, f.entry.Name = range []string{"wrong-type", "damaged"} {
		f.set()
	}
	require.NoError(t, client.LPush(t.Context(), f.q.Companion("cron:wrong-type"), "x").Err())
	require.NoError(t, client.HSet(t.Context(), f.table.Companion("jobs"), "damaged", "{").Err())
	require.EqualValues(t, 1, f.ticksAt(time.Hour))
	require.Equal(t, 1, f.logs.FilterMessageSnippet("cannot enqueue").Len())

	f.set()
	f.entry.Name, f.entry.Queue = "wrong-type", "r"
	f.set()
	require.EqualValues(t, 1, f.ticksAt(time.Hour), "the tick of the schedule that was repaired")
	f.ticksAt(2 * time.Hour)
	require.Len(t, f.jobs("r"), 1)
}

func TestAScheduleTicksOnAFullRedis(t *testing.T) {
	f := withSchedule(t)
	require.NoError(t, f.store.Client().ConfigSet(t.Context(), "maxmemory", "1").Err())
	require.EqualValues(t, 1, f.ticksAt(time.Hour))
	require.EqualValues(t, 1, f.ticksAt(2*time.Hour))
}

func TestTheFirstScheduleIsFoundWithoutItsMessage(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	require.NoError(t, server.Client.Do(t.Context(), "ACL", "SETUSER", "deaf", "on", ">p", "~*", "+@all", "resetchannels").Err())
	f := connect(t, strings.Replace(server.URL, "://", "://deaf:p@", 1))
	s := f.run().stored
	f.eventually(s.none.Load)
	_, err := s.table.Set(t.Context(), &cron.Entry{Name: "n", Queue: "q", Schedule: f.parse("@every 1s")})
	require.NoError(t, err)
	f.eventually(func() bool { return f.waiting() == 1 })
	require.False(t, s.watcher.listening.Load())
}
