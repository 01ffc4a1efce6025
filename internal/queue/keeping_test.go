package queue_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
	"jobd/internal/transcript"
)

// finish runs jobs that each print a text, and that all end with one outcome.
func (f fixture) finish(o *queue.Owner, outcome job.Outcome, text string, entries ...any) (jobs []*job.Job) {
	f.LPush(entries...)
	for x := f.Exchange(o, 100); len(x.Claimed) > 0; x = f.Exchange(o, 100) {
		for _, c := range x.Claimed {
			var log transcript.Buffer
			log.Write(transcript.Stdout, []byte(text), 0)
			j, to := f.Read(c), ended
			run := &queue.RunReport{Run: transcript.Run{Attempt: 1, Outcome: outcome}, Ticket: c.Ticket(), Log: log.Take(1, time.Now()), First: !j.Logged}
			if j.Logged = true; outcome == job.Dead {
				to = buried
			}
			s := send(j, to, time.Time{})
			s.Outcome, s.Run, jobs = outcome, run, append(jobs, j)
			o.Settle(c, s)
		}
	}
	return jobs
}

func numbered(from, to int) (entries []any) {
	for i := from; i < to; i++ {
		entries = append(entries, fmt.Sprintf(`{"id":"%d","payload":%[1]d}`, i))
	}
	return entries
}

func (f fixture) keeper(k queue.Keeping) *queue.Owner {
	o := f.Join("keeper")
	o.Keep(k)
	return o
}

func (f fixture) record(name string) *queue.Record {
	f.Helper()
	r, err := f.Q.FindRecord(f.Context(), name)
	require.NoError(f, err)
	return r
}

func (f fixture) transcript(ref string) transcript.Transcript {
	f.Helper()
	t, err := f.Q.Transcript(f.Context(), ref)
	require.NoError(f, err)
	return t
}

func (f fixture) keptKeys() int64 {
	var keys []string
	for _, part := range []string{"records", "records:names", "records:batches", "transcripts", "transcripts:sizes", "transcripts:ends"} {
		keys = append(keys, f.Q.Companion(part))
	}
	return f.Q.Client().Exists(f.Context(), keys...).Val()
}

func TestTheOldestRecordsGiveWayAtTheCap(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.keeper(queue.Keeping{For: time.Hour, Bytes: 1 << 20})
		f.finish(o, job.Succeeded, "early", `{"id":"twice"}`)
		jobs := f.finish(o, job.Succeeded, strings.Repeat("x", 500), numbered(0, 800)...)
		f.finish(o, job.Succeeded, "late", `{"id":"twice"}`)
		f.finish(o, job.Succeeded, strings.Repeat("x", 500), numbered(800, 1500)...)

		next := 1499
		require.NoError(f, f.Q.EachRecord(f.Context(), func(r *queue.Record) bool {
			if r.ID != "twice" {
				require.Equal(f, strconv.Itoa(next), r.ID)
				next--
			}
			return true
		}))
		require.InDelta(f, 400, next, 100)
		assert.Equal(f, 1500-next, f.Stats().Succeeded)
		assert.Nil(f, f.record(strconv.Itoa(next)))
		assert.Equal(f, strconv.Itoa(next+1), f.record(jobs[next+1].Ref).ID)
		assert.Equal(f, "late", f.record("twice").Transcript().Lines[0].Text, "dropping an id's older record leaves its newer one")
		assert.EqualValues(f, 2*(1500-next), f.Q.Client().HLen(f.Context(), f.Q.Companion("records:names")).Val())

		_, err := f.Q.Trim(f.Context(), queue.Keeping{For: time.Millisecond, Bytes: 1 << 20})
		require.NoError(f, err)
		require.Eventually(f, func() bool { return f.keptKeys() == 0 }, time.Minute, time.Millisecond)
	})
}

func TestLogsAndRecordsShareTheCapAndNeitherStarvesTheOther(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.keeper(queue.Keeping{Bytes: 1 << 20})
		dead := f.finish(o, job.Dead, strings.Repeat("x", 10_000), numbered(0, 200)...)
		assert.Empty(f, f.transcript(dead[0].Ref).Lines)
		assert.Len(f, f.transcript(dead[150].Ref).Lines, 1)

		o.Keep(queue.Keeping{For: time.Hour, Bytes: 1 << 20})
		f.finish(o, job.Succeeded, strings.Repeat("x", 10_000), numbered(0, 200)...)
		assert.InDelta(f, 45, f.Stats().Succeeded, 10)
		assert.InDelta(f, 45, len(f.Members("transcripts")), 10)

		n, err := inspect.Act(f.Context(), f.Q, inspect.Scope{State: inspect.StateDead}, inspect.Purge(), func(inspect.Item) bool { return true }, nil)
		require.NoError(f, err)
		assert.Equal(f, 200, n)
		assert.EqualValues(f, 3, f.keptKeys(), "only the records are left")
		assert.Empty(f, f.transcript(dead[198].Ref).Lines)
	})
}

func TestRecordsGiveWayToJobsInARedisThatIsShortOfMemory(t *testing.T) {
	t.Parallel()
	// Redis 6.2 would take 10 MB at once to rewrite its AOF.
	f := fixture{queuetest.Connect(t, redistest.Start(t, "--maxmemory", "30mb", "--appendonly", "no").URL)}
	k := queue.Keeping{For: time.Hour, Bytes: 1 << 30}
	o := f.keeper(k)
	f.finish(o, job.Succeeded, strings.Repeat("x", 10_000), numbered(0, 5000)...)
	used, err := f.Store.MemoryUsed(t.Context())
	require.NoError(t, err)
	assert.InDelta(t, 0.65, used, 0.15)
	assert.NotNil(t, f.record("4999"))

	for range 210 {
		f.LPush(strings.Repeat("x", 100_000))
		for left := (queue.Trimmed{More: true}); left.More; {
			left, err = f.Q.Trim(t.Context(), k)
			require.NoError(t, err)
		}
	}
	assert.InDelta(t, 95, f.Stats().Succeeded, 15, "a queue may always have 1 MiB")
}

func TestAWriteOfLinesThatIsRepeatedAddsThemOnce(t *testing.T) {
	f, proxy := queuetest.Proxied[fixture](t)
	o := f.Join("a")
	f.LPush(`{}`)
	c := f.Exchange(o, 1).Claimed[0]
	ref := f.Read(c).Ref
	var log transcript.Buffer
	write := func(text string) {
		log.Write(transcript.Stdout, []byte(text), 0)
		o.Write(c, queue.Writes{Log: queue.WriteLog(ref, c.Ticket(), log.Take(1, time.Now()))})
		proxy.DropReply(queuetest.IsScript)
		for o.Busy() {
			_, _ = o.Exchange(t.Context(), queue.Request{})
		}
	}
	write("one")
	write("two")
	assert.Len(t, f.transcript(ref).Lines, 2)

	// Lines that jobd had to drop leave no hole in the middle of the log.
	write(strings.Repeat(strings.Repeat("x", 15_000)+"\n", 10))
	got := f.transcript(ref)
	assert.Equal(t, []int{8, 4}, []int{got.EarlierLines, len(got.Lines)})
	for i := range 100 {
		write(strconv.Itoa(i) + strings.Repeat("y", 5000))
	}
	got = f.transcript(ref)
	assert.Equal(t, []int{99, 13}, []int{got.EarlierLines, len(got.Lines)})
	assert.Less(t, f.Q.Client().MemoryUsage(t.Context(), f.Q.Companion("transcript:"+ref), 0).Val(), int64(100<<10))
}

func TestACronEntryKeepsItsLastRunsAndADeadOneItsLog(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.keeper(queue.Keeping{Bytes: 1 << 20, Runs: 2})
		run := func(outcome job.Outcome, id string) *job.Job {
			return f.finish(o, outcome, "of "+id, `{"id":"n@`+id+`","jobd":{"cron":"n"}}`)[0]
		}
		first, dead := run(job.Succeeded, "1"), run(job.Dead, "2")
		run(job.Succeeded, "3")
		run(job.Succeeded, "4")
		var logs []string
		require.NoError(f, f.Q.CronRuns(f.Context(), "n", func(r *queue.Record) bool {
			logs = append(logs, r.Transcript().Lines[0].Text)
			return true
		}))
		assert.Equal(f, []string{"of 4", "of 3"}, logs)
		assert.Equal(f, job.Succeeded, f.record("n@3").Outcome)
		assert.Nil(f, f.record(first.Ref))

		require.NoError(f, f.Q.ForgetCronRuns(f.Context(), "n"))
		assert.Equal(f, []string{dead.Ref}, f.Members("transcripts"))
		assert.Len(f, f.transcript(dead.Ref).Lines, 1)
	})
}

func TestAnOddKeyAmongTheRecordsHarmsNoJob(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		require.NoError(f, f.Q.Client().Set(f.Context(), f.Q.Companion("records:batches"), "theirs", 0).Err())
		o := f.keeper(queue.Keeping{For: time.Hour, Bytes: 1 << 20})
		f.LPush(`{}`)
		c := f.Exchange(o, 1).Claimed[0]
		o.Settle(c, &queue.Settlement{Report: queue.Report{Job: f.Read(c), Outcome: job.Succeeded}})
		x := f.Exchange(o, 0)
		require.ErrorContains(f, x.KeepingFault, "WRONGTYPE")
		assert.Len(f, x.Settled, 1)
		assert.Zero(f, f.Stats())
	})
}

func TestKeepRunsOfZeroDropsTheEarlierRunsButNotWhatAJobKeepsItself(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.keeper(queue.Keeping{Bytes: 1 << 20, Runs: 5})
		jobs := f.finish(o, job.Succeeded, "text", `{"keep":"1h","jobd":{"cron":"n"}}`, `{"jobd":{"cron":"n"}}`)
		o.Keep(queue.Keeping{Bytes: 1 << 20})
		f.finish(o, job.Succeeded, "text", `{"jobd":{"cron":"n"}}`)
		assert.Zero(f, f.Q.Client().Exists(f.Context(), f.Q.Companion(queue.CronRunList("n"))).Val())
		assert.Greater(f, f.Q.Client().PTTL(f.Context(), f.Q.Companion("transcript:"+jobs[0].Ref)).Val(), 50*time.Minute)
		assert.Empty(f, f.transcript(jobs[1].Ref).Lines)
	})
}

func TestEveryCancelledJobLeavesARecordThoughOneCallTakesFewTranscripts(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		require.NoError(f, f.Q.ShareKeeping(f.Context(), queue.Keeping{For: time.Hour, Bytes: 1 << 20}))
		f.LPush(`{"id":"bare"}`)
		for i := range 3 * queue.MaxAbsorbed {
			f.LPush(fmt.Sprintf(`{"jobd":{"ref":"r%d","logged":true}}`, i))
		}
		n, err := inspect.Act(f.Context(), f.Q, inspect.Scope{State: inspect.StateWaiting}, inspect.Cancel(), func(inspect.Item) bool { return true }, nil)
		require.NoError(f, err)
		assert.Equal(f, 1+3*queue.MaxAbsorbed, n)
		assert.EqualValues(f, n, f.Q.Client().LLen(f.Context(), f.Q.Companion("records")).Val())
		assert.Equal(f, job.Cancelled, f.record("bare").Outcome)
	})
}

func TestNoResultMakesARecordUnreadable(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o, deep := f.keeper(queue.Keeping{For: time.Hour, Bytes: 1 << 20}), strings.Repeat("[", 10_000)+strings.Repeat("]", 10_000)
		f.LPush(`{"id":",\"result\":"}`)
		c := f.Exchange(o, 1).Claimed[0]
		o.Settle(c, &queue.Settlement{Report: queue.Report{Job: f.Read(c), Outcome: job.Succeeded, Result: []byte(deep)}})
		f.Exchange(o, 0)
		assert.Equal(f, deep, string(f.record(`,"result":`).Result))
	})
}

func TestTheLogOfASlowJobStaysAMomentForWhoeverFollowsIt(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		for took, lines := range map[time.Duration]int{time.Millisecond: 0, time.Second: 1} {
			f.LPush(`{}`)
			c := f.Exchange(o, 1).Claimed[0]
			var log transcript.Buffer
			log.Write(transcript.Stdout, []byte("only at its end"), took)
			run := &queue.RunReport{Run: transcript.Run{Took: took}, Ticket: c.Ticket(), Log: log.Take(1, time.Now()), First: true}
			o.Settle(c, &queue.Settlement{Report: queue.Report{Job: f.Read(c), Outcome: job.Succeeded, Run: run}})
			f.Exchange(o, 0)
			assert.Len(f, f.transcript(f.Read(c).Ref).Lines, lines)
		}
	})
}

func TestAMassCancelKeepsItsRecordsWithinTheCap(t *testing.T) {
	f := queuetest.Alone[fixture](t)
	require.NoError(t, f.Q.ShareKeeping(t.Context(), queue.Keeping{For: time.Hour, Bytes: 10 << 10}))
	f.LPush(numbered(0, 4000)...)
	_, err := inspect.Act(t.Context(), f.Q, inspect.Scope{State: inspect.StateWaiting}, inspect.Cancel(), func(inspect.Item) bool { return true }, nil)
	require.NoError(t, err)
	assert.Less(t, f.Q.Client().LLen(t.Context(), f.Q.Companion("records")).Val(), int64(200))
}
