package e2e

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// useEdit has more scheduled jobs than are read through, so that the index and its mending are used.
func useEdit(w *tour) {
	later := []any{"ZADD", w.companion("queue:q", "scheduled")}
	for i := range 300 {
		later = append(later, 4e9, fmt.Sprintf(`{"id":"{far}%d"}`, i))
	}
	w.do(later...)
	w.jobd("enqueue", "q", "1", "--id", "{moved}", "--run-at", "4000000000", "--unique", "{m}")
	w.jobd("jobs", "edit", "q", "{moved}", "--payload", `"hang"`, "--priority", "1")
	w.jobd("jobs", "cancel", "q", "{far}7", "--yes")

	started := len(w.runs())
	w.jobd("jobs", "edit", "q", "{moved}", "--delay", "50ms")
	w.waitRuns(started + 1)
	assert.Contains(w.t, w.jobd("jobs", "requeue", "q", "{moved}"), "Requeued 1 job")
	assert.Contains(w.t, w.jobd("queue", "purge", "q", "--state", "scheduled", "--yes"), "Purged 299 jobs")
	w.want["{moved}"] = []int{1, 1}
}

func TestARequeuedJobStartsAgainWithNoAttemptSpent(t *testing.T) {
	eachHandler(t, func(t *testing.T, w *world, handler string) {
		w.holdFirstRuns()
		in := w.serve(queueQ(handler, "max_attempts: 1"))
		w.push(`{"id":"j"}`)
		w.waitRuns(1)
		status, answer := in.callAPI(w.storedToken(), "PATCH /queues/q/jobs/j", `{"payload":2}`)
		assert.Equal(t, []any{409, "running"}, []any{status, answer.Get("code").Str})

		w.jobd("queue", "pause", "q")
		_, answer = in.callAPI(w.storedToken(), "POST /queues/q/requeue?id=j", "")
		require.EqualValues(t, 1, answer.Get("count").Int(), answer.Raw)
		w.jobd("jobs", "edit", "q", "j", "--payload", "2")
		w.handle(nil)
		w.jobd("queue", "resume", "q")

		runs := w.drained()
		require.Len(t, runs, 2)
		assert.Equal(t, []any{runs[0].Ref, 1, "2"}, []any{runs[1].Ref, runs[1].Attempt, runs[1].Payload})
		assert.Equal(t, `["requeued","edited","succeeded"]`, gjson.Get(w.jobd("jobs", "show", "q", "j", "--json"), "events.#.type").Raw)
	})
}

func TestAnEditThatRacesWithTheJobsStartIsWholeOrRefused(t *testing.T) {
	w := newWorld(t)
	in := w.serve(queueQ(byURL, "per_key: {max_running: 2}"))
	want := map[string]string{}
	for i := range 60 {
		name := strconv.Itoa(i)
		w.push(fmt.Sprintf(`{"id":%q,"key":"k","payload":"old","delay":"%dms"}`, name, i%12*2))
		status, answer := in.callAPI(w.storedToken(), "PATCH /queues/q/jobs/"+name, fmt.Sprintf(`{"payload":"new","priority":%d}`, i%2))
		require.Contains(t, []int{200, 404, 409}, status, answer.Raw)
		if want[name] = `"old"`; status == 200 {
			want[name] = `"new"`
		}
	}
	got, runs := map[string]string{}, w.drained()
	for _, r := range runs {
		got[r.ID] = r.Payload
	}
	assert.Len(t, runs, len(want))
	assert.Equal(t, want, got)
}

func TestSlowTheReleasedBinaryRunsIndexedJobsAndTheIndexEnds(t *testing.T) {
	w := newWorld(t)
	old := w.serveReleased(queueQ(byURL))
	numbers := ""
	for i := range 200 {
		numbers += fmt.Sprintln(i)
	}
	w.jobd("enqueue", "q", "--file", w.write("numbers", numbers), "--run-at", seconds(time.Now().Add(3*time.Second)))
	refs := gjson.Get(w.jobd("jobs", "list", "q", "--json"), "#.ref").Array()
	w.push(`{"id":"theirs","delay":"1h"}`)
	w.until("the released binary to schedule a job", func() bool { return len(w.list("queue:q"))+len(w.keys("queue:q:processing:*")) == 0 })
	w.jobd("jobs", "edit", "q", "theirs", "--delay", "1s")

	ran := attemptsBy(ref, w.drained())
	assert.Len(t, ran, 201)
	for _, ref := range refs {
		assert.Equal(t, []int{1}, ran[ref.Str])
	}
	old.stop()
	w.serve(queueQ(byURL))
	w.until("the index to end", func() bool { return len(w.keys("*:index:*")) == 0 })
}
