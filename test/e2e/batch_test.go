package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
)

// batchURL serves batches, and returns the setting that leads to it.
func (w *world) batchURL(serve func(http.ResponseWriter, *http.Request, []gjson.Result)) string {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var lines []gjson.Result
		for line := range strings.Lines(string(body)) {
			lines = append(lines, gjson.Parse(line))
		}
		serve(out, r, lines)
	}))
	w.t.Cleanup(server.Close)
	return "url: " + server.URL
}

func numbered(n int) (entries []string) {
	for i := range n {
		entries = append(entries, fmt.Sprintf(`{"id":"j%d"}`, i))
	}
	return entries
}

func TestABatchSpeaksTheWholeProtocol(t *testing.T) {
	w := newWorld(t)
	w.write("batch.sh", `#!/bin/sh
echo "$JOBD_BATCH $JOBD_QUEUE" >> calls
while read -r line; do
	echo "$line" >> heard
	case $line in
	*'"resumed"'*) ;;
	*'"id":"parent"'*) echo "${line%%,*}"',"wait":{"children":[{"id":"child"}]},"state":7}' ;;
	*'"id":"staged"'*) echo "${line%%,*}"',"ok":true,"result":42,"then":[{"queue":"next"}]}' ;;
	*'"id":"bad"'*) echo "${line%%,*}"',"ok":false,"error":"no such user","permanent":true}' ;;
	esac
done
`)
	w.push(`{"id":"parent"}`, `{"id":"staged"}`, `{"id":"bad"}`, `{"id":"plain"}`)
	w.serve(queueQ("command: [./batch.sh]", "batch: {size: 4}")).waitMetric(outcomes("succeeded"), 4)
	assert.Equal(t, "4 q\n1 q\n1 q\n", w.read("calls"))
	assert.Contains(t, w.waitList("queue:q:dead", 1)[0], "no such user")
	assert.Contains(t, w.waitList("queue:next", 1)[0], `"payload":42`)
	assert.Contains(t, w.waitHeard(6)[5], `"state":7,"resumed":{"by":"children"`)
}

func TestOnlyThePoisonJobOfABatchDies(t *testing.T) {
	t.Parallel()
	for reason, poison := range map[string]func(http.ResponseWriter, *http.Request){
		"HTTP 500":  func(out http.ResponseWriter, _ *http.Request) { out.WriteHeader(http.StatusInternalServerError) },
		"HTTP 502":  func(out http.ResponseWriter, _ *http.Request) { out.WriteHeader(http.StatusBadGateway) },
		"timed out": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		t.Run(reason, func(t *testing.T) {
			w := newWorld(t)
			url := w.batchURL(func(out http.ResponseWriter, r *http.Request, lines []gjson.Result) {
				if slices.ContainsFunc(lines, func(line gjson.Result) bool { return line.Get("id").Str == "j11" }) {
					poison(out, r)
				}
			})
			w.push(numbered(20)...)
			in := w.serve(queueQ(url, "batch: {size: 20}", "max_attempts: 1", "timeout: 1s"))
			in.waitMetric(outcomes("succeeded"), 19)
			dead := gjson.Parse(w.waitList("queue:q:dead", 1)[0])
			assert.Equal(t, "j11", dead.Get("id").Str)
			assert.Contains(t, dead.Get("last_error").Str, reason)
		})
	}
}

func TestARefusedBatchSpendsNoAttempt(t *testing.T) {
	w := newWorld(t)
	var requests atomic.Int32
	url := w.batchURL(func(out http.ResponseWriter, _ *http.Request, _ []gjson.Result) {
		if requests.Add(1) <= 3 {
			out.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	w.push(numbered(20)...)
	in := w.serve(queueQ(url, "batch: {size: 20, wait: 100ms}", "max_attempts: 1"))
	in.waitMetric(outcomes("succeeded"), 20)
}

func TestGatheringTimesNoJobOutAndHoldsUpNoShutdown(t *testing.T) {
	w := newWorld(t)
	in := w.serve(queueQ("command: cat >> heard", "batch: {size: 2, wait: 10m}", "max_attempts: 1", "timeout: 1s"))
	w.push(`{"id":"early"}`)
	time.Sleep(1500 * time.Millisecond) // longer than its timeout
	w.push(`{"id":"late"}`, `{"id":"last"}`)
	in.waitMetric(outcomes("succeeded"), 2)
	assert.NotContains(t, w.read("heard"), "repeat")
	w.until("the last job's claim", func() bool { return len(w.list("queue:q")) == 0 })
	in.stop()
	assert.Contains(t, w.read("heard"), `"id":"last"`)
	assert.Empty(t, w.list("queue:q"))
}

func TestACancelledJobOfARequestKeepsItsLockUntilTheCallsDeadline(t *testing.T) {
	w := newWorld(t)
	arrived, release := make(chan struct{}), make(chan struct{})
	url := w.batchURL(func(_ http.ResponseWriter, r *http.Request, _ []gjson.Result) {
		close(arrived)
		select {
		case <-release:
		case <-r.Context().Done():
		}
	})
	w.push(`{"id":"unwanted","lock":"l","timeout":"10m"}`, `{"id":"neighbour","timeout":"1h"}`)
	in := w.serve(queueQ(url, "batch: {size: 2, wait: 10m}"))
	w.await("the request", arrived)
	w.jobd("jobs", "cancel", "q", "unwanted", "--yes")
	in.waitMetric(outcomes("cancelled"), 1)
	close(release)
	in.waitMetric(outcomes("succeeded"), 1)
	w.until("the lock to be kept", func() bool { return w.rdb.PTTL(t.Context(), "lock:l").Val() > 50*time.Minute })
}

func TestABatchsFailureThatIsNotJSONIsNoSuccess(t *testing.T) {
	w := newWorld(t)
	w.write("batch.py", "import json, sys\nfor job in map(json.loads, sys.stdin):\n    print({'seq': job['seq'], 'ok': False})\n")
	w.push(numbered(2)...)
	w.serve(queueQ("command: [python3, batch.py]", "batch: {size: 2}", "max_attempts: 1"))
	assert.Contains(t, w.waitList("queue:q:dead", 2)[0], "json.dumps")
}
