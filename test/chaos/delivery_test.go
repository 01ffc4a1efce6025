package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"jobd/test/chaos/ledger"
)

// longestJob outlasts a lease, and ends within a shutdown's grace.
const longestJob = lease * 5 / 4

const quickRetries = "max_attempts: 100, backoff: {base: 20ms, max: 200ms}"

// delivery is the workload of plain queues: every job runs, once, unchanged.
type delivery struct {
	names  []string
	pushes []push // by job number
}

type push struct {
	fate    fate
	payload uint64
	// relayed is when a job sent through scheduled:jobs was due.
	relayed time.Time
}

func newDelivery() *delivery { return &delivery{names: []string{"a", "b"}} }

func (d *delivery) queues() map[string]string {
	settings := map[string]string{}
	for _, name := range d.names {
		settings[name] = quickRetries
	}
	return settings
}

func (d *delivery) otherKeys() []string { return nil }

// produce never sends a job twice, so every repeat is jobd's or Redis's.
func (d *delivery) produce(w *world) {
	const batch = 100
	rng := rand.New(rand.NewPCG(w.seed, 100))
	pace := w.spread * batch / time.Duration(w.jobs)
	next, lastKept := time.Now(), time.Now()
	for stored := 0; stored < w.jobs || w.calm.Err() == nil; {
		if time.Since(lastKept) > 2*patience+pace {
			w.t.Errorf("Redis has confirmed no push for %s", 2*patience)
			return
		}
		time.Sleep(time.Until(next))
		queue, route := d.names[rng.IntN(len(d.names))], rng.IntN(10)
		key, due := "queue:"+queue, time.Time{}
		command := []any{"lpush", key}
		if route == 0 {
			key, due = sharedSet, time.Now().Add(time.Duration(rng.IntN(1500))*time.Millisecond)
			command = []any{"zadd", key}
		}
		first := len(d.pushes)
		for range batch {
			payload, fields := order(len(d.pushes), rng), ""
			d.pushes = append(d.pushes, push{payload: ledger.Hash([]byte(payload)), relayed: due})
			if route == 0 {
				command, fields = append(command, due.UnixMilli()), fmt.Sprintf(`"queue":%q,`, queue)
			} else if rng.IntN(20) == 0 {
				fields = fmt.Sprintf(`"delay":"%dms",`, 1+rng.IntN(1000))
			}
			if queue != d.names[0] { // One queue stays on the path of those that use no priority.
				fields += priorityField(somePriority(rng))
			}
			command = append(command, `{`+fields+`"payload":`+payload+`}`)
		}
		fate := w.write(key, command...)
		for i := range batch {
			d.pushes[first+i].fate = fate
		}
		if fate == kept {
			stored, next, lastKept = stored+batch, next.Add(pace), time.Now()
		} else {
			time.Sleep(20 * time.Millisecond)
		}
	}
}

// order is a payload, with values that a careless JSON round trip would change.
func order(n int, rng *rand.Rand) string {
	var sleep int64
	if dice := rng.IntN(10000); dice == 0 {
		sleep = longestJob.Milliseconds()
	} else if dice < 300 {
		sleep = 1 + rng.Int64N(300)
	}
	return fmt.Sprintf(`{"n":%d,"sleep":%d,"fail":%t,"odd":[123456789012345678901234567890,[],"\ud800"]}`, n, sleep, rng.IntN(50) == 0)
}

// somePriority is 0 three times in four, and otherwise one of a few, so that jobs share them.
func somePriority(rng *rand.Rand) int {
	if rng.IntN(4) > 0 {
		return 0
	}
	return []int{-100, -1, 1, 7, 100}[rng.IntN(5)]
}

func priorityField(priority int) string {
	if priority == 0 {
		return ""
	}
	return fmt.Sprintf(`"priority":%d,`, priority)
}

func (d *delivery) check(w *world, r *report) {
	byJob := make([][]*run, len(d.pushes))
	for _, name := range d.names {
		for _, run := range w.runs(name) {
			byJob[run.Job] = append(byJob[run.Job], run)
			r.expose("Plain runs", run.excuses()...)
		}
	}
	for n, runs := range byJob {
		p := d.pushes[n]
		succeeded := slices.ContainsFunc(runs, func(r *run) bool { return r.Outcome == ledger.Succeeded })
		switch p.fate {
		case kept:
			r.counts[rowJobs]++
			if !succeeded {
				r.broken(rowLost, 1, "job %d (%+v):%s", n, p, w.describe(runs))
			}
		case unconfirmed:
			r.counts[rowUnconfirmed]++
			if !succeeded {
				r.counts[rowUnconfirmedLost]++
			}
		}
		for i, run := range runs {
			if run.Payload != p.payload {
				r.broken(rowPayload, 1, "job %d:%s", n, w.describe(runs))
			}
			if i > 0 {
				judgeRerun(w, r, p, runs, runs[i-1], run)
			}
		}
	}
}

// excuseForRepeat is the row of the fault that explains why a job ran again, or "".
func excuseForRepeat(earlier, later *run) string {
	switch {
	case earlier.inFlight || later.late && later.inFlight:
		return rowRepeatInstance
	case atFailover(earlier, later):
		return rowRepeatFailover
	}
	return earlier.excuse
}

func atFailover(earlier, later *run) bool {
	return earlier.atFailover || later.late && later.atFailover
}

func judgeRerun(w *world, r *report, p push, runs []*run, earlier, later *run) {
	// A failover of scheduled:jobs can undo the removal of a job that was relayed.
	relayUndone := !p.relayed.IsZero() && w.rolledBack(sharedSet, p.relayed.UnixNano(), runs[0].Start)
	failover := atFailover(earlier, later)
	switch excuse := excuseForRepeat(earlier, later); {
	case earlier.Outcome == ledger.Failed && later.Attempt > earlier.Attempt: // a retry
	case excuse != "":
		r.counts[excuse]++
	case relayUndone && earlier.Ref != later.Ref:
		r.counts[rowRepeatFailover]++
	default:
		r.broken(rowUnexplained, 1, "job %d of %s:%s%s", later.Job, later.queue, w.describe(runs), w.circumstances(earlier))
	}
	switch {
	case earlier.Ref == later.Ref:
	case relayUndone || failover && runs[0].atFailover: // the first claim is what stores the ref
		r.counts[rowRefFailover]++
	default:
		r.broken(rowRef, 1, "job %d of %s:%s%s", later.Job, later.queue, w.describe(runs), w.circumstances(earlier))
	}
}
