package e2e

import (
	"bufio"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// story is `jobs show --json` for the queue q.
func (w *world) story(id string) gjson.Result {
	w.t.Helper()
	return gjson.Parse(w.jobd("jobs", "show", "q", id, "--json"))
}

// useKeep is a row of the features. It leaves keep on for the later ones.
func useKeep(w *tour) {
	w.in.reload("queues: {q: {", "queues: {q: {keep: 1h, ", "reloaded")
	w.push(`{"id":"{recorded}","payload":"fail"}`)
	w.drained()
	assert.JSONEq(w.t, `["failed","succeeded"]`, gjson.Get(w.jobd("jobs", "show", "{recorded}", "--json"), "queues.0.kept.runs.#.outcome").Raw)
	assert.Contains(w.t, w.jobd("jobs", "list", "q", "--state", "succeeded"), "{recorded}")
	w.jobd("jobs", "rerun", "q", "{recorded}")
	w.want["{recorded}"] = []int{1, 2, 1, 2}
}

func TestAJobsWholeStoryOutlastsItsEvents(t *testing.T) {
	w := newWorld(t)
	w.write("work", `#!/bin/sh
echo "working on $(cat)"
[ "$JOBD_ID/$JOBD_ATTEMPT" != early/1 ] || { printf 'no \033[31mluck\n' >&2; exit 1; }
`)
	w.serve(queueQ("command: ./work", "keep: 1h", "history: 0"))
	w.push(`{"id":"early","type":"report","payload":{"n":12345678901234567890},"meta":{"tenant":"acme"}}`)
	w.drained()
	for i := range 60 {
		w.push(fmt.Sprintf(`{"id":"%d"}`, i))
	}
	w.push(`{"id":"stale","expires_at":"2020-01-01T00:00:00Z"}`, `{"id":"unwanted","delay":"1h"}`, `{"id":"purged","delay":"1h"}`)
	w.until("two jobs to be scheduled", func() bool { return w.rdb.ZCard(t.Context(), "queue:q:scheduled").Val() == 2 })
	w.jobd("jobs", "cancel", "q", "unwanted", "--yes")
	w.jobd("queue", "purge", "q", "--yes")
	w.drained()

	told := w.jobd("jobs", "show", "early")
	for _, part := range []string{
		"Queue:    q", "Meta:     tenant=acme", `Payload:  {"n":12345678901234567890}`, "Outcome:  succeeded after 2 attempts",
		"exit status 1: no", "--- attempt 1, started", `  no \x1b[31mluck`, "--- attempt 2, started", `Result:   "working on`,
	} {
		assert.Contains(t, told, part)
	}
	assert.NotContains(t, told+w.jobd("jobs", "logs", "early"), "\x1b")
	kept := w.story("early").Get("kept")
	assert.ElementsMatch(t, []any{"stdout", "stderr", "stdout"}, kept.Get("log.#.stream").Value())
	assert.Equal(t, kept.Raw, w.story(kept.Get("ref").Str).Get("kept").Raw)
	assert.Equal(t, "expired", w.story("stale").Get("kept.outcome").Str)
	assert.Equal(t, "cancelled", w.story("unwanted").Get("kept.outcome").Str)
	require.Error(t, w.command("jobs", "show", "purged", "--redis", w.url).Run())

	assert.JSONEq(t, `["early"]`, gjson.Get(w.jobd("jobs", "list", "q", "--state", "succeeded", "--meta", "tenant=acme", "--json"), "#.id").Raw)
	assert.Empty(t, w.keys("queue:q:transcript*"))
}

func TestARunningJobHasAStartAndALogThatCanBeFollowedToItsEnd(t *testing.T) {
	w := newWorld(t)
	w.write("work", "#!/bin/sh\necho first\nuntil [ -e go ]; do sleep 0.05; done\necho last\n")
	w.serve(queueQ("command: ./work"))
	before := time.Now().Add(-time.Second)
	w.push(`{"id":"slow"}`)
	w.until("the first line", func() bool { return len(w.keys("queue:q:transcript:*")) == 1 })
	started := gjson.Get(w.jobd("jobs", "list", "q", "--json"), "0.started_at").Float()
	assert.WithinRange(t, time.UnixMilli(int64(started*1000)), before, time.Now())

	follow := w.command("jobs", "logs", "q", "slow", "--follow", "--json", "--redis", w.url)
	out, err := follow.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, follow.Start())
	var lines []string
	for scanner := bufio.NewScanner(out); scanner.Scan(); {
		if lines = append(lines, gjson.Get(scanner.Text(), "text").Str); len(lines) == 1 {
			w.write("go", "")
		}
	}
	require.NoError(t, follow.Wait())
	assert.Equal(t, []string{"first", "last"}, lines)
	w.until("the log to end with its job", func() bool { return len(w.keys("queue:q:transcript*")) == 0 })
}

func TestRecordsGiveWayOnAQuietQueue(t *testing.T) {
	w := newWorld(t, "--maxmemory", "40mb")
	w.serve(queueQ("command: cat", "keep: 1h"))
	for range 10 {
		w.push(`{"payload":"` + strings.Repeat("x", 150_000) + `"}`)
	}
	w.drained()
	require.EqualValues(t, 10, w.rdb.HLen(t.Context(), "queue:q:records:names").Val())
	w.do("SETRANGE", "other", 28<<20, "x")
	w.until("some records to give way", func() bool { return w.rdb.HLen(t.Context(), "queue:q:records:names").Val() < 8 })
}

func TestALogOutlastsACrashAndStaysWithADeadJob(t *testing.T) {
	w := newWorld(t)
	w.write("work", `#!/bin/sh
[ -n "$JOBD_REPEAT" ] || { echo before the crash; exec sleep 60; }
echo after the crash; exit 65
`)
	config := queueQ("command: ./work")
	in := w.serve(config)
	w.push(`{"id":"unlucky"}`)
	w.until("the first line", func() bool { return len(w.keys("queue:q:transcript:*")) == 1 })
	in.kill()
	w.serve(config)
	w.waitList("queue:q:dead", 1)

	j := w.story("unlucky").Get("jobs.0")
	assert.JSONEq(t, `["recovered","dead"]`, j.Get("runs.#.outcome").Raw)
	assert.JSONEq(t, `["before the crash","after the crash"]`, j.Get("log.#.text").Raw)
	assert.LessOrEqual(t, j.Get("enqueued_at").Float(), j.Get("runs.0.started_at").Float())
	w.jobd("dead", "purge", "q", "--all", "--yes")
	assert.Empty(t, w.keys("queue:q:transcript*"))
}

func TestACommandThatPrintsWithoutEndCostsAFixedAmount(t *testing.T) {
	w := newWorld(t)
	in := w.serve(queueQ(`command: "seq 1 20000000 >&2; exit 65"`))
	w.push(`{"id":"chatty"}`)
	w.waitList("queue:q:dead", 1)

	j := w.story("chatty").Get("jobs.0")
	lines := j.Get("log.#.text").Array()
	assert.Equal(t, "20000000", lines[len(lines)-1].Str)
	assert.Equal(t, 20_000_000, len(lines)+int(j.Get("earlier_lines").Int()))
	assert.InDelta(t, 60<<10, 9*len(lines), 4<<10)
	assert.Less(t, w.rdb.MemoryUsage(t.Context(), w.keys("queue:q:transcript:*")[0], 0).Val(), int64(150<<10))
	assert.Less(t, in.metric("go_memstats_heap_sys_bytes"), 80e6)
	assert.Contains(t, w.jobd("jobs", "logs", "q", "chatty"), " earlier lines are not kept")
}

func TestACronEntryThatFailsLooksBroken(t *testing.T) {
	w := newWorld(t)
	w.write("work", "#!/bin/sh\n[ -e mended ] || { echo no database; exit 255; }\necho done\n")
	w.settings = `cron: {nightly: {schedule: "@yearly", command: ./work, keep_runs: 2}}`
	w.serve()
	w.until("the entry to be announced", func() bool { return len(w.keys("queue:nightly:cron:nightly")) == 1 })
	run := func(outcomes string) {
		w.jobd("cron", "run", "nightly")
		w.until(outcomes, func() bool {
			return gjson.Get(w.jobd("cron", "runs", "nightly", "--json"), "#.outcome").Raw == outcomes
		})
	}
	run(`["dead"]`)
	assert.Contains(t, w.jobd("cron", "list"), "failing: exit status 255: no database")
	w.write("mended", "")
	run(`["succeeded","dead"]`)
	run(`["succeeded","succeeded"]`)
	assert.NotContains(t, w.jobd("cron", "list"), "failing")
	assert.Equal(t, 2, strings.Count(w.jobd("cron", "runs", "nightly"), "done"))
}
