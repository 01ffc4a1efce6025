package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
)

// flows is a world whose queues q and other post job lines to one endpoint. A job whose payload
// has "say" gets the next of those answers on each run, and any other succeeds with its payload.
type flows struct {
	*world
	endpoint string

	mu    sync.Mutex
	lines []jobLine
	// broken has the ids whose runs fail, and blocked those whose runs wait for the channel.
	broken  map[string]bool
	blocked map[string]chan struct{}
}

type jobLine struct {
	gjson.Result
	at time.Time
}

func withFlows(w *world) *flows {
	f := &flows{world: w, broken: map[string]bool{}, blocked: map[string]chan struct{}{}}
	server := httptest.NewServer(http.HandlerFunc(f.answer))
	w.t.Cleanup(server.Close)
	f.endpoint = server.URL
	return f
}

func (f *flows) answer(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	line := jobLine{gjson.ParseBytes(body), time.Now()}
	id := line.Get("id").Str
	f.mu.Lock()
	f.lines = append(f.lines, line)
	broken, release := f.broken[id], f.blocked[id]
	f.mu.Unlock()
	if release != nil {
		select {
		case <-release:
		case <-r.Context().Done():
		}
	}
	switch say := line.Get(fmt.Sprint("payload.say.", len(f.linesOf(id))-1)); {
	case broken:
		fmt.Fprintln(w, `{"ok":false,"error":"it is broken","permanent":true}`)
	case say.IsArray():
		for _, each := range say.Array() {
			fmt.Fprintln(w, each.Raw)
		}
	case say.Exists():
		fmt.Fprintln(w, say.Raw)
	default:
		fmt.Fprintf(w, `{"ok":true,"result":%s}`+"\n", line.Get("payload").Raw)
	}
}

// start serves both queues, each with the settings.
func (f *flows) start(settings ...string) *instance {
	all := strings.Join(append(settings, "url: "+f.endpoint, "envelope: true", "backoff: {base: 20ms, max: 100ms}"), ", ")
	return f.serve("queues: {q: {" + all + "}, other: {" + all + "}}")
}

func (f *flows) setBroken(id string, broken bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.broken[id] = broken
}

// block has the runs with an id wait until the function that it returns is called.
func (f *flows) block(id string) func() {
	f.mu.Lock()
	defer f.mu.Unlock()
	release := make(chan struct{})
	f.blocked[id] = release
	return func() { close(release) }
}

func (f *flows) linesOf(id string) []jobLine {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.lines), func(l jobLine) bool { return id != "" && l.Get("id").Str != id })
}

// ids lists the id of each run so far.
func (f *flows) ids() (ids []string) {
	for _, line := range f.linesOf("") {
		ids = append(ids, line.Get("id").Str)
	}
	return ids
}

// run waits for a job's nth run, counting from 1.
func (f *flows) run(id string, n int) jobLine {
	f.t.Helper()
	f.until(fmt.Sprint("run ", n, " of ", id), func() bool { return len(f.linesOf(id)) >= n })
	return f.linesOf(id)[n-1]
}

func (f *flows) waitSuspended(queue string, n int64) {
	f.t.Helper()
	f.until(fmt.Sprint(n, " suspended jobs in ", queue), func() bool {
		return f.rdb.HLen(f.t.Context(), f.companion("queue:"+queue, "suspended")).Val() == n
	})
}

// dead waits until a queue has so many dead jobs, and returns the newest.
func (f *flows) dead(queue string, n int) gjson.Result {
	f.t.Helper()
	return gjson.Parse(f.waitList(f.companion("queue:"+queue, "dead"), n)[0])
}

var lastingKey = regexp.MustCompile(`:(state|events|dead|tally|cancel|rank:.*|sent:.*|cancelled:.*)$`)

// finished waits until no key of either queue is left but those that outlast its jobs.
func (f *flows) finished() {
	f.t.Helper()
	var left []string
	defer func() { assert.Empty(f.t, left) }()
	f.until("every job and family to end", func() bool {
		left = nil
		// Messages can move between the two queues while they are read.
		for _, key := range []string{"queue:q", "queue:other", "queue:q", "queue:other"} {
			keys, _ := f.rdb.Eval(f.t.Context(), `return redis.call('KEYS', '*' .. KEYS[1] .. '*')`, []string{key}).StringSlice()
			left = append(left, slices.DeleteFunc(keys, lastingKey.MatchString)...)
		}
		return len(left) == 0
	})
}
