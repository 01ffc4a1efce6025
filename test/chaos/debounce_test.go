package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"jobd/test/chaos/ledger"
)

// namesAtOnce is how many debounce names of a queue are being pushed to at any time.
const namesAtOnce = 10

// debounced is the workload of debounce. A name gets a few pushes, one after another so
// that their order is known, and then never comes back to cover a lost push or a leak.
type debounced struct {
	queue string
	// keyed puts the queue under per_key, and half of its names on a few ordered keys.
	keyed bool

	mu    sync.Mutex
	jobs  int
	names []*debounceName
}

// debounceName is one name and its jobs, in the order of pushing.
type debounceName struct {
	name string
	jobs []debouncedJob
}

type debouncedJob struct {
	n       int
	payload string
	sent    int64 // Unix nanoseconds
	fate    fate
}

func debouncedWorkloads() []workload {
	return []workload{&debounced{queue: "debounced"}, &debounced{queue: "debounced-keyed", keyed: true}}
}

func (d *debounced) queues() map[string]string {
	settings := quickRetries + fmt.Sprintf(", %s, lock_ttl: %s", wholeHistory, lockTTL)
	if d.keyed {
		settings += ", per_key: {ordered: true}"
	}
	return map[string]string{d.queue: settings}
}

// otherKeys leaves the locks out, since no promise of debounce rests on them.
func (*debounced) otherKeys() []string { return nil }

func (d *debounced) produce(w *world) {
	client := newAPIClient()
	var producers sync.WaitGroup
	for i := range namesAtOnce {
		rng := rand.New(rand.NewPCG(w.seed+uint64(i), ledger.Hash([]byte(d.queue))))
		producers.Go(func() {
			for number := 0; w.calm.Err() == nil; number++ {
				name := &debounceName{name: fmt.Sprintf("n%d-%d", i, number)}
				d.pushTo(w, client, rng, name)
				d.mu.Lock()
				d.names = append(d.names, name)
				d.mu.Unlock()
				w.pause(time.Duration(min(w.slowdown-1, 1)*rng.IntN(3000)) * time.Millisecond) // Only the soak test pauses here.
			}
		})
	}
	producers.Wait()
}

// pushTo makes a name's pushes. It stops at one that is not confirmed, which could arrive at any time.
func (d *debounced) pushTo(w *world, client *http.Client, rng *rand.Rand, name *debounceName) {
	key, fields := "queue:"+d.queue, d.sharedFields(rng, name.name)
	for left := rng.IntN(5); ; left-- {
		first, next := len(name.jobs), timings[rng.IntN(len(timings))]
		entry := func() string {
			sleep, fail := 5+rng.Int64N(150), rng.IntN(5) == 0
			if left > 0 && next == duringRun { // The next push needs time to arrive and be claimed.
				sleep, fail = w.sleepOrOutlast(rng, 200+rng.Int64N(800), 3), rng.IntN(2) == 0
			}
			return d.addJob(name, fields+","+priorityField(somePriority(rng)), sleep, fail)
		}
		var pushed fate
		if rng.IntN(3) == 0 {
			pushed = w.post(client, w.members[rng.IntN(len(w.members))], d.queue, entry()).fate
		} else {
			command := []any{"lpush", key}
			for range max(1, rng.IntN(5)) {
				command = append(command, entry())
			}
			pushed = w.write(key, command...)
		}
		for i := first; i < len(name.jobs); i++ {
			name.jobs[i].fate = pushed
		}
		if pushed != kept {
			time.Sleep(brief)
			return
		}
		if left == 0 {
			return
		}
		d.aim(w, rng, name.name, next)
	}
}

// timing is when a push comes, relative to the run of the push before it.
type timing int

const (
	beforeRun timing = iota
	duringRun
	afterRun // If that run failed, the push meets a job in backoff.
)

var timings = []timing{beforeRun, beforeRun, duringRun, duringRun, duringRun, afterRun}

// aim waits for the moment of a name's next push. It watches the name's marker, since fixed
// pauses would miss the runs on a slow machine.
func (d *debounced) aim(w *world, rng *rand.Rand, name string, at timing) {
	marker := w.companion("queue:"+d.queue, "debouncing:"+name)
	ctx, cancel := context.WithTimeout(w.calm, 3*lease)
	defer cancel()
	await := func(running bool) {
		for ctx.Err() == nil && (w.client.Exists(ctx, marker).Val() == 1) != running {
			time.Sleep(30 * time.Millisecond)
		}
	}
	switch at {
	case beforeRun:
		time.Sleep(time.Duration(rng.IntN(200)) * time.Millisecond)
	case duringRun:
		await(true)
	case afterRun:
		await(true)
		await(false)
	}
}

// sharedFields are the fields that all the jobs of a name have.
func (d *debounced) sharedFields(rng *rand.Rand, name string) string {
	fields := []string{fmt.Sprintf(`"debounce":%q`, name)}
	if rng.IntN(2) == 0 {
		fields = append(fields, fmt.Sprintf(`"delay":"%dms"`, 20+rng.IntN(200)))
	}
	if rng.IntN(3) == 0 {
		fields = append(fields, fmt.Sprintf(`"debounce_max":"%dms"`, 50+rng.IntN(300)))
	}
	if d.keyed && rng.IntN(2) == 0 {
		fields = append(fields, fmt.Sprintf(`"key":"g%d"`, rng.IntN(namesAtOnce)))
	}
	if rng.IntN(8) == 0 {
		fields = append(fields, fmt.Sprintf(`"lock":"d%d"`, rng.IntN(4)))
	}
	return strings.Join(fields, ",")
}

// addJob notes a name's next job and returns its entry. The id shows its number in events.
func (d *debounced) addJob(name *debounceName, fields string, sleep int64, fail bool) string {
	d.mu.Lock()
	n := d.jobs
	d.jobs++
	d.mu.Unlock()
	payload := fmt.Sprintf(`{"n":%d,"sleep":%d,"fail":%t}`, n, sleep, fail)
	name.jobs = append(name.jobs, debouncedJob{n: n, payload: payload, sent: time.Now().UnixNano()})
	return fmt.Sprintf(`{"id":"%d",%s"payload":%s}`, n, fields, payload)
}
