package chaos

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// longestLife is how long the longest-lived key of a finished job lasts. That is the marker of an enqueue.
const longestLife = 2 * time.Minute

func warmUp(length time.Duration) time.Duration { return max(length/4, longestLife+20*time.Second) }

// measure is a quantity of one thing: an instance, Redis, or a kind of key.
type measure struct {
	of string
	unit
}

// unit is what is measured, and by how much its floor may rise: a share of the first floor, and an amount.
type unit struct {
	name         string
	share, slack float64
}

var (
	residentKB = unit{"RSS KB", 0.10, 4096}
	heapKB     = unit{"heap KB", 0.10, 512}
	goroutines = unit{"goroutines", 0, 10}
	openFiles  = unit{"files", 0, 10}
	keyCount   = unit{"keys", 0.25, 25}
	storedKB   = unit{"KB", 0.15, 256}
)

type sample struct {
	at     time.Duration
	values map[measure]float64
}

// growth compares the lowest value of each measure in the last third of the samples with the lowest in
// the first. Work that is under way lifts single samples, and only a leak lifts them all.
func growth(samples []sample) (grown []string) {
	floor := func(samples []sample, m measure) float64 {
		lowest := math.Inf(1)
		for _, s := range samples {
			lowest = min(lowest, s.values[m])
		}
		return lowest
	}
	third := len(samples) / 3
	for m := range samples[len(samples)-1].values {
		if first, last := floor(samples[:third], m), floor(samples[len(samples)-third:], m); last > first*(1+m.share)+m.slack {
			grown = append(grown, fmt.Sprintf("%s: from %.0f to %.0f %s", m.of, first, last, m.name))
		}
	}
	slices.Sort(grown)
	return grown
}

func TestGrowthTellsALeakFromABurst(t *testing.T) {
	var samples []sample
	for i := range 30 {
		values := map[measure]float64{{"leak", goroutines}: float64(200 + i), {"burst", keyCount}: float64(100 + i%3*i*50)}
		if i > 12 {
			values[measure{"new", keyCount}] = 40
		}
		samples = append(samples, sample{values: values})
	}
	assert.Equal(t, []string{"leak: from 200 to 220 goroutines", "new: from 0 to 40 keys"}, growth(samples))
}

// watch takes samples until the run's time is up, and prints some of them.
func (w *world) watch() (samples []sample) {
	var columns []measure
	for _, s := range w.members {
		columns = append(columns, measure{s.name, residentKB}, measure{s.name, heapKB}, measure{s.name, goroutines}, measure{s.name, openFiles})
	}
	columns = append(columns, measure{"Redis", keyCount}, measure{"Redis", storedKB})
	fmt.Print("\n| Time |")
	for _, m := range columns {
		fmt.Printf(" %s %s |", m.of, m.name)
	}
	fmt.Printf("\n|--:|%s\n", strings.Repeat("--:|", len(columns)))

	const rows = 12
	client := &http.Client{Timeout: 4 * patience, Transport: &http.Transport{}}
	every := min(max(w.spread/120, 10*time.Second), time.Minute)
	for due, printed := every, 0; due <= w.spread; due += every {
		time.Sleep(time.Until(w.began.Add(due)))
		s := sample{due, map[measure]float64{}}
		for _, m := range w.members {
			m.sample(client, s)
		}
		w.sampleRedis(s)
		if samples = append(samples, s); int(due*rows/w.spread) > printed {
			printed = int(due * rows / w.spread)
			fmt.Printf("| %s |", due.Round(time.Second))
			for _, m := range columns {
				fmt.Printf(" %.0f |", s.values[m])
			}
			fmt.Println()
		}
	}
	return samples
}

// sample reads the heap after a collection. It leaves the profiles of the warm-up's end, and the latest, beside the logs.
func (s *member) sample(client *http.Client, into sample) {
	w, stage := s.w, "last"
	if into.at <= warmUp(w.spread) {
		stage = "warm"
	}
	get := func(path, saveAs string) string {
		status, body, err := w.visit(client, s, http.MethodGet, path, "")
		require.NoError(w.t, err)
		require.Equal(w.t, http.StatusOK, status, "%s: %s", path, body)
		require.NoError(w.t, os.WriteFile(filepath.Join(w.dir, s.name+"."+stage+"."+saveAs), body, 0o600))
		return string(body)
	}
	heap, stacks, metrics := get("/debug/pprof/heap?gc=1&debug=1", "heap"), get("/debug/pprof/goroutine?debug=1", "goroutines"), get("/metrics", "metrics")
	into.values[measure{s.name, heapKB}] = w.numberAfter(heap, "# HeapAlloc = ") / 1024
	into.values[measure{s.name, goroutines}] = w.numberAfter(stacks, "goroutine profile: total ")
	into.values[measure{s.name, residentKB}] = w.numberAfter(metrics, "process_resident_memory_bytes ") / 1024
	into.values[measure{s.name, openFiles}] = w.numberAfter(metrics, "process_open_fds ")
}

// numberAfter reads the number on the line that starts with a label.
func (w *world) numberAfter(text, label string) float64 {
	_, rest, found := strings.Cut("\n"+text, "\n"+label)
	require.True(w.t, found, "no line starts with %q", label)
	number, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	require.NoError(w.t, err)
	return number
}

// keyKind leaves out the queue and the names in a key.
var keyKind = regexp.MustCompile(`^(?:queue:[^:]*|(jobd))(:[^:]*)?.*|^([^:]*).*`)

// sampleRedis measures each kind of key, and the server. The rankings take days to fill, so they are
// held to their documented size and left out of the rest. Early signals that will expire are left out too, since
// they last longer than the test, and a tree may need one for as long as the operator keeps it waiting.
func (w *world) sampleRedis(into sample) {
	const rankingsKB = 1024
	ctx, node := w.t.Context(), w.servers[0].Client
	require.NoError(w.t, node.XTrimMaxLen(ctx, streamKey, 1000).Err()) // A stream is its producer's to trim.
	keys, err := node.Keys(ctx, "*").Result()
	require.NoError(w.t, err)
	pipe, sizes := node.Pipeline(), map[string]*redis.IntCmd{}
	for _, key := range keys {
		sizes[key] = pipe.MemoryUsage(ctx, key, 0)
		w.shortenLife(key)
	}
	info := pipe.Info(ctx, "memory")
	_, _ = pipe.Exec(ctx) // A key that has gone has no size.
	require.NoError(w.t, info.Err())

	server := func(label string) float64 { return w.numberAfter(info.Val(), label+":") / 1024 }
	// The buffers of connections and of the append-only file come and go.
	used, rankings := server("used_memory")-server("mem_clients_normal")-server("mem_aof_buffer"), map[string]float64{}
	for key, size := range sizes {
		kb := float64(size.Val()) / 1024
		if queue, _, ranked := strings.Cut(key, ":rank:"); ranked && !strings.Contains(key, ":rank:flush:") {
			used, rankings[queue] = used-kb, rankings[queue]+kb
			continue
		}
		if earlySignalsKey.MatchString(key) && node.PTTL(ctx, key).Val() != -1 {
			used -= kb
			continue
		}
		kind := "keys like " + keyKind.ReplaceAllString(key, "$1$2$3")
		into.values[measure{kind, keyCount}]++
		into.values[measure{kind, storedKB}] += kb
		into.values[measure{"Redis", keyCount}]++
	}
	into.values[measure{"Redis", storedKB}] = used
	for _, queue := range slices.Sorted(maps.Keys(rankings)) {
		assert.Less(w.t, rankings[queue], rankingsKB*(2+into.at.Hours()/24), "the rankings of %s, in KB", queue)
	}
}

// shortenLife gives a short life to the keys that are meant to last for hours or days after their jobs, and have no setting
// for that: the values of the workflows' unique_for, and outcomes that nobody has read.
// One with no expiry stays, and so shows as growth.
func (w *world) shortenLife(key string) {
	ctx, node := w.t.Context(), w.servers[0].Client
	finishedUnique := strings.Contains(key, ":unique:") && !strings.HasSuffix(node.Get(ctx, key).Val(), " open")
	if (finishedUnique || strings.Contains(key, ":reply:")) && node.PTTL(ctx, key).Val() > longestLife {
		node.Expire(ctx, key, longestLife)
	}
}
