package ranking

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
)

// recorder's clock stands still, so that no test straddles midnight.
func recorder(t testing.TB, url string) *Recorder {
	db := queuetest.Open(t, url, "")
	r := NewRecorder(queue.New(db, "q"), zap.NewNop())
	r.now, r.every = func() time.Time { return began }, time.Hour // The tests flush.
	return r
}

var began = time.Now()

func ran(key, kind string, took time.Duration) *queue.Report {
	return &queue.Report{Job: &job.Job{ID: key, Key: key, Type: kind}, Outcome: job.Succeeded, Ran: true, Took: took}
}

func report(t *testing.T, r *Recorder, query Query) *Report {
	require.NoError(t, r.flush(t.Context()))
	if query.Day.IsZero() {
		query.Day = began
	}
	got, err := Read(t.Context(), r.queue, query)
	require.NoError(t, err)
	return got
}

func TestAFleetsFewNamesAreExact(t *testing.T) {
	t.Parallel()
	redistest.Deployments(t, func(t *testing.T, url string) {
		a, b := recorder(t, url), recorder(t, url)
		long := strings.Repeat("é", 500)
		a.Recorded(ran("{a}", "mail", time.Second))
		a.Recorded(ran(long+"1", "", 5*time.Second))
		b.Recorded(ran("{a}", "mail", 2*time.Second))
		b.Recorded(ran(long+"2", "", 4*time.Second))
		b.Recorded(&queue.Report{Outcome: job.Dead})
		require.NoError(t, a.flush(t.Context()))
		got := report(t, b, Query{Limit: 1, Key: long + "2", Type: "none"})
		assert.EqualValues(t, 4, got.Jobs)
		assert.EqualValues(t, 12, got.Seconds)
		name := labelOf(long + "2").String()
		assert.Equal(t, Board{Ranked: 3, Top: []Standing{{1, "{a}", 2, 2}}, Match: &Standing{2, name, 1, 1}}, got.Keys.ByJobs)
		assert.Equal(t, &Standing{2, name, 4, 4}, got.Keys.ByTime.Match)
		assert.Equal(t, Board{Ranked: 1, Top: []Standing{{1, "mail", 3, 3}}, Match: &Standing{Name: "none"}}, got.Types.ByTime)
		require.Len(t, got.Slowest, 1)
		assert.EqualValues(t, 5, got.Slowest[0].Seconds)
	})
}

func TestPercentilesSlowestAndBoundsMatchTheTruth(t *testing.T) {
	t.Parallel()
	r, random := recorder(t, redistest.Start(t).URL), rand.New(rand.NewPCG(1, 2))
	zipf := rand.NewZipf(random, 1.05, 20, 1e6)
	var times []float64
	jobs, micros := map[string]float64{}, map[string]float64{}
	for range 60_000 {
		key, took := strconv.FormatUint(zipf.Uint64(), 10), 1+int64(math.Exp(10+2*random.NormFloat64()))
		r.Recorded(ran(key, "", time.Duration(took)*time.Microsecond))
		times = append(times, seconds(took))
		jobs[key]++
		micros[key] += float64(took)
		if len(times) > 30_000 && random.IntN(1500) == 0 {
			require.NoError(t, r.flush(t.Context()))
		}
	}
	got := report(t, r, Query{Limit: MaxKeys})
	slices.Sort(times)
	assert.InEpsilon(t, times[29_999], got.Percentiles.P50, 0.011)
	assert.InEpsilon(t, times[56_999], got.Percentiles.P95, 0.011)
	assert.InEpsilon(t, times[59_399], got.Percentiles.P99, 0.011)
	require.Len(t, got.Slowest, MaxSlowest)
	for i, run := range got.Slowest {
		assert.Equal(t, times[len(times)-1-i], run.Seconds)
	}
	check := func(b Board, truth map[string]float64, unit, total float64) {
		assert.True(t, b.Approximate)
		assert.LessOrEqual(t, b.UnrankedAtMost, total/MaxKeys)
		for _, s := range b.Top {
			require.LessOrEqual(t, s.Value, truth[s.Name]/unit)
			require.GreaterOrEqual(t, s.AtMost, truth[s.Name]/unit)
			delete(truth, s.Name)
		}
		for _, value := range truth {
			require.LessOrEqual(t, value/unit, b.UnrankedAtMost)
		}
	}
	check(got.Keys.ByJobs, jobs, 1, float64(got.Jobs))
	check(got.Keys.ByTime, micros, 1e6, got.Seconds)
}

func TestAMillionLongKeysFitAMegabyteAndALateLeaderIsFound(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r, random, padding := recorder(t, server.URL), rand.New(rand.NewPCG(3, 4)), strings.Repeat("x", 200)
	for i := range 1_000_000 {
		name := padding + strconv.Itoa(i)
		r.Recorded(ran(name, name, time.Duration(math.Exp(7+22*random.Float64()))))
		if i > 900_000 && i%50 == 0 {
			r.Recorded(ran("late", "", time.Hour))
		}
		if i%100_000 == 99_999 {
			require.NoError(t, r.flush(t.Context()))
		}
		if i%100_000 == 99_998 {
			require.LessOrEqual(t, len(r.days[0].keys.counts), tallyLimit)
		}
	}
	got := report(t, r, Query{Key: "late"})
	assert.Equal(t, 1, got.Keys.ByJobs.Match.Rank)
	assert.Equal(t, 1, got.Keys.ByTime.Match.Rank)
	var size int64
	for _, key := range server.Client.Keys(t.Context(), "*").Val() {
		bytes, err := server.Client.MemoryUsage(t.Context(), key, 0).Result()
		require.NoError(t, err)
		size += bytes
		assert.Positive(t, server.Client.TTL(t.Context(), key).Val(), key)
	}
	assert.Less(t, size, int64(1_000_000))
	t.Log(size, "bytes;", server.Client.InfoMap(t.Context(), "commandstats").Item("Commandstats", "cmdstat_evalsha"))
}

func TestAFlushCountsOnceOnAFullRedisAndIdlingIsSilent(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--maxmemory", "1", "--maxmemory-policy", "noeviction")
	proxy := redistest.NewProxy(t, server.Addr)
	r := recorder(t, proxy.URL)
	r.Recorded(ran("a", "", time.Second))
	proxy.DropReply(func(args []string) bool { return strings.HasPrefix(args[0], "eval") })
	require.Error(t, r.flush(t.Context()))
	r.Recorded(ran("a", "", time.Second))
	assert.Equal(t, []Standing{{1, "a", 2, 2}}, report(t, r, Query{}).Keys.ByJobs.Top)

	before := proxy.Commands()
	require.NoError(t, r.flush(t.Context()))
	assert.Equal(t, before, proxy.Commands())
}

func TestDaysAndStepsStayApartThroughAnOutage(t *testing.T) {
	t.Parallel()
	r := recorder(t, redistest.Start(t).URL)
	for ago := 20 * day; ago >= 0; ago -= time.Minute {
		r.now = func() time.Time { return began.Add(-ago) }
		r.Recorded(ran("a", "", time.Second))
	}
	r.Recorded(&queue.Report{Outcome: job.Dead})
	assert.Len(t, r.days, 1+KeptDays)
	assert.Len(t, r.recent[0], int(rings[0].size))
	assert.EqualValues(t, 24*60, report(t, r, Query{Day: began.Add(-KeptDays * day)}).Jobs)

	for window, want := range map[time.Duration][2]int{time.Hour: {360, 1}, day: {288, 5}} {
		series, err := History(t.Context(), r.queue, window)
		require.NoError(t, err)
		require.Len(t, series.Points, want[0])
		var dead, most int64
		for _, p := range series.Points {
			dead, most = dead+p.Counts[job.Dead], max(most, p.Counts[job.Succeeded])
		}
		assert.EqualValues(t, 1, dead)
		assert.EqualValues(t, want[1], most)
	}
	_, err := History(t.Context(), r.queue, 25*time.Hour)
	assert.ErrorContains(t, err, "at most 24h")
}

func TestKnownKeysDoNotAllocate(t *testing.T) {
	r, s := recorder(t, "redis://127.0.0.1:1"), ran(strings.Repeat("k", 100), "mail", time.Second)
	assert.Zero(t, testing.AllocsPerRun(1000, func() { r.Recorded(s) }))
}

func BenchmarkRecorded(b *testing.B) {
	for _, keys := range []int{100, 100_000} {
		b.Run(fmt.Sprint(keys, " keys"), func(b *testing.B) {
			r := recorder(b, redistest.Start(b).URL)
			r.now = r.queue.Now
			var runs []*queue.Report
			for i := range keys {
				runs = append(runs, ran("tenant-"+strconv.Itoa(i), "mail", rand.N(time.Second)))
			}
			for i := 0; b.Loop(); i++ {
				r.Recorded(runs[i%keys])
			}
		})
	}
}

func TestHistoryGoesOnAfterAStepForwardIsCorrected(t *testing.T) {
	t.Parallel()
	r := recorder(t, redistest.Start(t).URL)
	for _, ahead := range []time.Duration{2 * time.Hour, 0} { // Both steps have one field in the ring.
		r.now = func() time.Time { return began.Add(ahead) }
		r.Recorded(&queue.Report{Outcome: job.Dead})
		require.NoError(t, r.flush(t.Context()))
	}
	series, err := History(t.Context(), r.queue, time.Hour)
	require.NoError(t, err)
	assert.True(t, slices.ContainsFunc(series.Points, func(p Point) bool { return p.Counts[job.Dead] == 1 }))
}

func TestARecorderFlushesByItselfAndThenRests(t *testing.T) {
	t.Parallel()
	r := recorder(t, redistest.Start(t).URL)
	r.every = time.Millisecond
	r.Recorded(ran("a", "", time.Second))
	require.Eventually(t, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.timer == nil
	}, 30*time.Second, time.Millisecond)
	got, err := Read(t.Context(), r.queue, Query{Day: began})
	require.NoError(t, err)
	assert.EqualValues(t, 1, got.Jobs)
}
