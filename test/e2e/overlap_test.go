package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"jobd/internal/handler/handlertest"
)

// quickWorker notes the ids of all the jobs that it has been sent, and answers them together.
const quickWorker = `import json, os
print('{"ready":true}', flush=True)
ran, rest = open("ran", "ab", buffering=0), b""
while text := os.read(0, 1 << 16):
    *lines, rest = (rest + text).split(b"\n")
    jobs = [json.loads(line) for line in lines]
    ran.write("".join(job["id"] + "\n" for job in jobs).encode())
    print("".join('{"seq":%d,"ok":true}\n' % job["seq"] for job in jobs), end="", flush=True)
`

// isHalf matches an exchange that wants half of 64 slots. The number is MessagePack's.
func isHalf(args []string) bool {
	return isScriptOnQ(args) && slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "want\x20") })
}

func TestOverlappingExchangesRepeatNoMoreThanSingleOnes(t *testing.T) {
	handlertest.Need(t, "python3")
	w, pushed := newWorld(t), 0
	proxy := w.proxy()
	w.write("worker.py", quickWorker)
	config := queueQ("process: [python3, worker.py]", "processes: 1", "concurrency: 64")
	in := w.serve(config)

	// busyUntil keeps up a backlog until a fault has struck. One job in 500 needs a gate.
	busyUntil := func(struck <-chan struct{}) {
		w.until("a fault", func() bool {
			for !closed(struck) && w.rdb.LLen(t.Context(), "queue:q").Val() < 5000 {
				entries := make([]string, 500)
				for i := range entries {
					pushed++
					entries[i] = fmt.Sprintf(`{"id":"%d"}`, pushed)
				}
				entries[0] = fmt.Sprintf(`{"id":"%d","cache":"%[1]d"}`, pushed-499)
				w.push(entries...)
			}
			return closed(struck)
		})
	}
	repeats := func() int {
		w.drained()
		ran := strings.Fields(w.read("ran"))
		assert.Equal(t, pushed, len(slices.Compact(slices.Sorted(slices.Values(ran)))))
		return len(ran) - pushed
	}

	for range 3 {
		busyUntil(proxy.DropReply(isHalf))
		caught, release := proxy.Hold(isHalf)
		busyUntil(caught)
		release()
	}
	assert.Zero(t, repeats())
	in.waitMetric(outcomes("succeeded"), float64(pushed))

	busyUntil(proxy.DropReply(isHalf))
	busyUntil(proxy.DropReply(isHalf))
	in.kill()
	w.serve(config)
	assert.LessOrEqual(t, repeats(), 64)
}

func TestBatchesStayFullBehindABacklog(t *testing.T) {
	const jobs, size = 20_000, 100
	w := newWorld(t)
	var calls atomic.Int32
	url := w.batchURL(func(http.ResponseWriter, *http.Request, []gjson.Result) { calls.Add(1) })
	w.push(numbered(jobs)...)
	in := w.serve(queueQ(url, "concurrency: 1", fmt.Sprintf("batch: {size: %d, wait: 10m}", size)))
	in.waitMetric(outcomes("succeeded"), jobs)
	assert.EqualValues(t, jobs/size, calls.Load())
}

func TestOnlyTheCulpritsOfCrashesPayBehindABacklog(t *testing.T) {
	handlertest.Need(t, "python3")
	w := newWorld(t)
	w.write("worker.py", inTurn)
	plain := numberedWith(5000, `"payload":1`)
	w.push(slices.Concat(plain, []string{`{"id":"first","payload":"crash"}`}, plain, []string{`{"id":"second","payload":"crash"}`}, plain)...)
	in := w.serve(queueQ("process: [python3, worker.py]", "processes: 1", "concurrency: 64", "max_attempts: 1"))
	w.drained()
	assert.ElementsMatch(t, []string{"first", "second"}, w.deadIDs())
	in.waitMetric(outcomes("succeeded"), 15_000)
}
