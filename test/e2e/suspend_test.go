package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

const awkward = `{"n":123456789012345678901234567890,"s":"\ud800","a":[]}`

func TestASleepKeepsItsRefItsAttemptAndItsStateThroughACrash(t *testing.T) {
	f := withFlows(newWorld(t))
	in := f.start()
	f.push(`{"id":"j","expires_in":1,"unique":"u","payload":{"say":[{"wait":{"for":"2s"},"state":` + awkward + `},{"ok":false,"error":"no"}]}}`)
	f.waitSuspended("q", 1)
	f.push(`{"id":"twin","unique":"u"}`)
	f.waitList("queue:q", 0)
	in.kill()
	f.start()

	first, second, third := f.run("j", 1), f.run("j", 2), f.run("j", 3)
	assert.GreaterOrEqual(t, second.at.Sub(first.at), 2*time.Second)
	const fields = "[ref,attempt,repeat,resumed,state]"
	assert.Equal(t, fmt.Sprintf(`[%s,1,{"by":"time"},%s]`, first.Get("ref").Raw, awkward), second.Get(fields).Raw)
	assert.Equal(t, fmt.Sprintf(`[%s,2,true,{"by":"time"},%s]`, first.Get("ref").Raw, awkward), third.Get(fields).Raw)
	f.finished()
	assert.Empty(t, f.linesOf("twin"))
}

func TestAResumedJobGoesAheadOfTheBacklog(t *testing.T) {
	for name, settings := range map[string][]string{"plain": nil, "per_key": {"per_key: {max_running: 5}"}} {
		t.Run(name, func(t *testing.T) {
			f := withFlows(newWorld(t))
			f.start(append(settings, "concurrency: 1")...)
			release := f.block("busy")
			f.push(`{"id":"j","key":"k","payload":{"say":[{"wait":{"signal":"go"}}]}}`, `{"id":"busy","key":"k"}`, `{"id":"later","key":"k"}`)
			f.run("busy", 1)
			f.push(`{"signal":"go","id":"j"}`)
			f.waitSuspended("q", 0)
			if settings != nil {
				f.waitList("queue:q", 0)
			}
			release()
			f.finished()
			assert.Equal(t, []string{"j", "busy", "j", "later"}, f.ids())
		})
	}
}

func TestEarlySignalsServeOneWaitEachInTheirOrder(t *testing.T) {
	f := withFlows(newWorld(t))
	f.start()
	const wait = `{"wait":{"signal":"go"}}`
	f.push(`{"signal":"go","id":"j","payload":`+awkward+`}`, `{"signal":"go","id":"j"}`,
		`{"id":"j","priority":3,"payload":{"say":[`+wait+`,`+wait+`,`+wait+`,{"wait":{"signal":"go","for":0.1}}]}}`)
	assert.Equal(t, `{"by":"signal","signal":"go","value":`+awkward+`}`, f.run("j", 2).Get("resumed").Raw)
	assert.Equal(t, `{"by":"signal","signal":"go","value":null}`, f.run("j", 3).Get("resumed").Raw)
	f.waitSuspended("q", 1)
	f.push(`{"signal":"go","id":` + f.run("j", 1).Get("ref").Raw + `,"payload":3,"delay":0.1}`)
	assert.Equal(t, `{"by":"signal","signal":"go","value":3}`, f.run("j", 4).Get("resumed").Raw)
	assert.Equal(t, `{"by":"time"}`, f.run("j", 5).Get("resumed").Raw)
	f.finished()
}

func TestASignalResumesEveryJobWithItsIDOnce(t *testing.T) {
	const jobs = 2100
	w := newWorld(t)
	w.write("worker.py", `import json, sys
print('{"ready":true,"concurrency":64}', flush=True)
for line in sys.stdin:
    job = json.loads(line)
    print(json.dumps({"seq": job["seq"], "wait": {"signal": "go"}, "state": job.get("resumed", {}).get("value")}), flush=True)
`)
	f := withFlows(w)
	w.serve(queueQ("process: [python3, worker.py]", "concurrency: 64"))
	f.push(strings.Fields(strings.Repeat(`{"id":"same"} `, jobs))...)
	f.waitSuspended("q", jobs)
	f.push(`{"signal":"go","id":"same","payload":"heard"}`)
	f.until("every job to wait again", func() bool {
		entries := f.rdb.HVals(t.Context(), "queue:q:suspended").Val()
		return len(entries) == jobs && strings.Count(strings.Join(entries, ""), `"state":"heard"`) == jobs
	})
	suspensions := 0
	for _, event := range f.rdb.XRange(t.Context(), "queue:q:events", "-", "+").Val() {
		if event.Values["type"] == "suspended" {
			suspensions++
		}
	}
	assert.Equal(t, 2*jobs, suspensions)
	f.jobd("jobs", "cancel", "--yes", "q", "same")
	f.finished()
}

func TestAHoldStartsNothingElseOnAnyInstance(t *testing.T) {
	for hold, settings := range map[string][]string{"queue": nil, "key": {"per_key: {max_running: 5}"}} {
		t.Run(hold, func(t *testing.T) {
			f := withFlows(newWorld(t))
			f.start(settings...)
			f.start(settings...)
			f.push(`{"id":"j","key":"k","payload":{"say":[{"wait":{"for":"1500ms","hold":"` + hold + `"}}]}}`)
			f.waitSuspended("q", 1)
			f.push(`{"id":"same","key":"k"}`, `{"id":"different","key":"d"}`)
			f.finished()
			since := func(id string) time.Duration { return f.run(id, 1).at.Sub(f.run("j", 1).at) }
			assert.GreaterOrEqual(t, since("same"), 1500*time.Millisecond)
			if hold == "queue" {
				assert.GreaterOrEqual(t, since("different"), 1500*time.Millisecond)
			} else {
				assert.Equal(t, []string{"j", "different"}, f.ids()[:2])
			}
		})
	}
}

func TestResumingAQueueLiftsItsHold(t *testing.T) {
	f := withFlows(newWorld(t))
	f.start()
	f.push(`{"id":"j","payload":{"say":[{"wait":{"for":"1h","hold":"queue"}}]}}`)
	f.waitSuspended("q", 1)
	f.push(`{"id":"next"}`)
	f.jobd("queue", "resume", "q")
	f.run("next", 1)
	f.jobd("jobs", "edit", "q", "j", "--delay", "0")
	f.finished()
	assert.Equal(t, []string{"j", "next", "j"}, f.ids())
}

func TestASuspendedJobKeepsItsOrderedKeyAndItsDebounceNameButNotItsLock(t *testing.T) {
	f := withFlows(newWorld(t))
	f.start("per_key: {ordered: true}")
	const say = `"payload":{"say":[{"wait":{"signal":"go"}}]}`
	f.push(`{"id":"first","key":"k","lock":"l",`+say+`}`, `{"id":"old","debounce":"d",`+say+`}`)
	f.waitSuspended("q", 2)
	f.push(`{"id":"second","key":"k"}`, `{"id":"new","debounce":"d"}`, `{"id":"locked","lock":"l"}`)
	f.run("locked", 1)
	require.Len(t, f.ids(), 3)
	f.push(`{"signal":"go","id":"first"}`)
	f.run("second", 1)
	f.push(`{"signal":"go","id":"old"}`)
	f.finished()
	assert.Equal(t, []string{"locked", "first", "second", "old", "new"}, f.ids()[2:])
}

func TestAnAnswerThatCannotBeCarriedOutFailsItsJobAndStartsNoChild(t *testing.T) {
	f := withFlows(newWorld(t))
	f.start("max_attempts: 1")
	many := `{"spawn":[` + strings.Repeat(`{},`, 2500) + `{}]}`
	deep := strings.Repeat(`{"children":[`, 31) + `{}` + strings.Repeat(`]}`, 31)
	n := 0
	for say, reason := range map[string]string{
		`{"wait":{"for":1},"state":"` + strings.Repeat("x", 1<<20) + `"}`: "over the limit of 1 MiB",
		`[` + many + `,{"wait":{"children":[{"pay":1}]}}]`:                `the child at index 0: unknown field "pay"`,
		`[` + many + `,{"ok":false,"error":"it gave up"}]`:                "it gave up",
		`{"wait":{"children":[{"children":[` + deep + `]}]}}`:             "at most 32 children deep",
		`{"wait":{"children":[{"signal":"s","id":"i"}]}}`:                 "cannot be a child",
		`{"wait":{"for":1,"hold":"key"}}`:                                 "needs a job with a key",
		`{"ok":true,"then":[{"delay":[]}]}`:                               `"then" is refused`,
	} {
		n++
		f.push(fmt.Sprintf(`{"id":%d,"payload":{"say":[%s]}}`, n, say))
		assert.Contains(t, f.dead("q", n).Get("last_error").Str, reason)
	}
	f.finished()
	assert.Len(t, f.ids(), n)
}

func TestAnAnswersThenTakesThePlaceOfTheJobs(t *testing.T) {
	f := withFlows(newWorld(t))
	f.start()
	f.push(`{"id":"a","then":{"id":"never"},"payload":{"say":[{"ok":true,"result":1,"then":[{"id":"b","queue":"other"},{"signal":"go","id":"c"}]}]}}`,
		`{"id":"c","then":{"id":"never"},"payload":{"say":[{"wait":{"signal":"go"}},{"ok":true,"then":[]}]}}`)
	assert.Equal(t, "1", f.run("c", 2).Get("resumed.value").Raw)
	f.finished()
	assert.ElementsMatch(t, []string{"a", "b", "c", "c"}, f.ids())
	assert.Equal(t, gjson.Number, f.run("b", 1).Get("payload").Type)
}

func TestAJobThatWaitsForASuspendedOnesNameHoldsUpNeitherItNorItsKey(t *testing.T) {
	f := withFlows(newWorld(t))
	f.start("per_key: {max_running: 1}")
	f.push(`{"id":"old","key":"k","debounce":"d","lock":"l","payload":{"say":[{"wait":{"signal":"go"}}]}}`)
	f.waitSuspended("q", 1)
	f.push(`{"id":"new","key":"k","debounce":"d"}`, `{"id":"other","key":"k"}`)
	f.run("other", 1)
	f.do("SET", "lock:l", "theirs")
	f.push(`{"signal":"go","id":"old"}`)
	f.until("the resumed job to wait for its lock", func() bool { return len(f.keys("queue:q:waiting-keys:lock:l")) == 1 })
	f.do("DEL", "lock:l")
	f.finished()
	assert.Equal(t, []string{"old", "other", "old", "new"}, f.ids())
}

func TestASignalThatWasPushedInTimeWinsAlthoughItIsReadLate(t *testing.T) {
	f := withFlows(newWorld(t))
	in := f.start()
	f.push(`{"id":"j","payload":{"say":[{"wait":{"signal":"go","for":"1h"}}]}}`)
	f.waitSuspended("q", 1)
	in.stop()
	f.jobd("queue", "pause", "q")
	f.push(strings.Fields(strings.Repeat(`{"delay":"1h"} `, 5000))...)
	f.push(`{"signal":"go","id":"j"}`)
	f.jobd("jobs", "edit", "q", f.run("j", 1).Get("ref").Str, "--delay", "0")
	f.start()
	f.waitSuspended("q", 0)
	f.jobd("queue", "resume", "q")
	assert.Equal(t, "signal", f.run("j", 2).Get("resumed.by").Str)
}

func TestLargeEarlySignalsReachJobsThatBeginToWaitTogether(t *testing.T) {
	f := withFlows(newWorld(t))
	f.start()
	var releases []func()
	for i := range 8 {
		releases = append(releases, f.block(fmt.Sprint(i)))
		f.push(fmt.Sprintf(`{"signal":"go","id":%d,"payload":"%[1]d%s"}`, i, strings.Repeat("x", 1<<20-3)), fmt.Sprintf(`{"id":%d,"payload":{"say":[{"wait":{"signal":"go"}}]}}`, i))
		f.run(fmt.Sprint(i), 1)
	}
	for _, release := range releases {
		release()
	}
	for i := range 8 {
		assert.Equal(t, fmt.Sprint(i, "x"), f.run(fmt.Sprint(i), 2).Get("resumed.value").Str[:2])
	}
	f.finished()
}
