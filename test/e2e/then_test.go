package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func TestThenPassesOnTheResultOnce(t *testing.T) {
	const result = `{"n":123456789012345678901234567890,"s":"\ud800","a":[]}`
	eachHandler(t, func(t *testing.T, w *world, handler string) {
		w.handle(func(r *run) error {
			if r.Result = result; r.ID == "doomed" || r.ID == "a" && r.Attempt == 1 {
				return errors.New("no")
			}
			return nil
		})
		w.serve(queueQ(handler))
		w.push(`{"id":"a","key":"k","meta":{"m":"1"},"then":[{"id":"b","payload":2,"then":{"id":"c","delay":"300ms"}},{"queue":"next"}]}`,
			`{"id":"doomed","max_attempts":1,"then":{"id":"never"}}`)
		runs := w.drained()
		require.Equal(t, attempts{"a": {1, 2}, "b": {1}, "c": {1}, "doomed": {1}}, attemptsBy(id, runs))
		b, c := runs[slices.IndexFunc(runs, func(r *run) bool { return r.ID == "b" })], runs[slices.IndexFunc(runs, func(r *run) bool { return r.ID == "c" })]
		assert.Equal(t, "2", strings.TrimSpace(b.Payload))
		assert.GreaterOrEqual(t, c.Start.Sub(b.Start), 290*time.Millisecond)
		next := gjson.Parse(w.waitList("queue:next", 1)[0])
		assert.Equal(t, `["k",{"m":"1"}]`, next.Get("[key,meta]").Raw)
		want := result
		if handler == byProcess { // relay's worker answers with a string
			want = strconv.Quote(result)
		}
		assert.Equal(t, []string{want, want}, []string{next.Get("payload").Raw, strings.TrimSpace(c.Payload)})
	})
}

func TestThenWithCutAndCachedResults(t *testing.T) {
	w := newWorld(t)
	w.handle(func(r *run) error {
		if r.Result = "7"; r.ID == "big" {
			r.Result = strings.Repeat("x", 2<<20)
		}
		return nil
	})
	w.serve(queueQ(byURL))
	w.push(`{"id":"big","then":{"queue":"next"}}`, `{"id":"big","then":{"queue":"next","payload":7}}`,
		`{"id":"shared","cache":"c","then":{"queue":"next"}}`, `{"id":"shared","cache":"c","then":{"queue":"next"}}`)
	assert.Equal(t, attempts{"big": {1, 1}, "shared": {1}}, attemptsBy(id, w.drained()))
	assert.Contains(t, w.waitList("queue:q:dead", 1)[0], "needs it whole")
	for _, entry := range w.waitList("queue:next", 3) {
		assert.Equal(t, "7", gjson.Get(entry, "payload").Raw)
	}
}

func TestThenIsNeitherLostNorDoubled(t *testing.T) {
	t.Parallel()
	config := queueQ(byURL, "concurrency: 1")
	isDelivery := func(args []string) bool { return strings.HasPrefix(args[0], "eval") && args[3] == "queue:next" }
	// begin starts a first stage that succeeds once finish is called.
	begin := func(w *world) (in *instance, finish func()) {
		release := make(chan struct{})
		w.handle(func(r *run) error { return r.hold(release) })
		w.push(`{"id":"j","then":{"queue":"next"}}`)
		in = w.serve(config, "reap_interval: 1h")
		w.waitRuns(1)
		return in, func() { close(release) }
	}
	once := func(w *world) {
		assert.Equal(w.t, attempts{"j": {1}}, attemptsBy(id, w.drained()))
		assert.Len(w.t, w.list("queue:next"), 1)
		assert.Len(w.t, w.history(), 1)
	}
	for name, match := range map[string]func([]string) bool{"settle": isExchange, "delivery": isDelivery} {
		t.Run("a lost reply to the "+name, func(t *testing.T) {
			w := newWorld(t)
			proxy := w.proxy()
			_, finish := begin(w)
			dropped := proxy.DropReply(match)
			finish()
			w.await("the drop", dropped)
			once(w)
		})
	}
	for _, arrives := range []bool{false, true} {
		t.Run(fmt.Sprint("kill -9 with a delivery that arrives late: ", arrives), func(t *testing.T) {
			w := newWorld(t)
			proxy := w.proxy()
			in, finish := begin(w)
			caught, deliver := proxy.Hold(isDelivery)
			finish()
			w.await("the delivery", caught)
			in.kill()
			w.serve(`queues: {other: {command: [relay]}}`) // it has to be the reaper
			w.drained()
			if arrives {
				deliver()
			}
			once(w)
		})
	}
	t.Run("shutdown", func(t *testing.T) {
		w := newWorld(t)
		in, finish := begin(w)
		in.signal(syscall.SIGTERM)
		w.until("the drain", func() bool { status, _ := in.get("/readyz"); return status != 200 })
		finish()
		require.Zero(t, in.exitCode())
		once(w)
	})
	t.Run("a destination of another type", func(t *testing.T) {
		w := newWorld(t)
		w.do("SET", "queue:next", "theirs")
		in, finish := begin(w)
		finish()
		in.waitLog("cannot pass jobs on")
		w.push(`{"then":{"queue":"free"}}`)
		w.waitList("queue:free", 1)
		w.do("DEL", "queue:next")
		w.drained()
		assert.Len(t, w.list("queue:next"), 1)
	})
}
