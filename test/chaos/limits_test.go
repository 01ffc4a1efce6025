package chaos

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"jobd/internal/sleep"
	"jobd/test/chaos/ledger"
)

const (
	window   = 2 * time.Second // of every rate
	lockTTL  = lease
	cacheTTL = time.Second
)

// limited is the workload of one queue with one limit. Its jobs come in bursts that
// the limit holds back, and that leave it time to catch up after a fault.
type limited struct {
	name, settings string
	burst          int
	every          time.Duration
	// field is the job's field that names its group, if any. The limit is for each group.
	field string
	group func(n int) int
	// failing is the percentage of jobs that fail once, if not the usual 5.
	failing int
	// merges means that one success serves a whole group.
	merges bool
	// elsewhere are the keys outside the queue's slot on which the limit rests.
	elsewhere []string
	rules     []rule

	// By job number:
	fates      []fate
	priorities []int
}

func limitedWorkloads() []workload {
	const often = 500 * time.Millisecond
	among := func(groups int) func(int) int { return func(n int) int { return n % groups } }
	// A value's jobs span several bursts, and then it never comes back to cover a leak.
	passing := func(n int) int { return n/100*4 + n%4 }
	return []workload{
		&limited{name: "paced", settings: fmt.Sprintf("rate: 100/%s, rate_name: paced", window), burst: 200, every: 3 * window,
			group: among(1), elsewhere: []string{"ratelimit:paced"}, rules: []rule{startsAtMost(100)}},
		&limited{name: "capped", settings: "max_running: 4", burst: 16, every: often,
			group: among(1), rules: []rule{runningAtMost(4)}},
		&limited{name: "serial", settings: "per_key: {max_running: 1}", burst: 24, every: often,
			field: "key", group: among(6), rules: []rule{runningAtMost(1), inOrder}},
		&limited{name: "ordered", settings: "per_key: {ordered: true}", burst: 32, every: often, failing: 20,
			field: "key", group: among(8), rules: []rule{runningAtMost(1), strictlyInOrder}},
		&limited{name: "tenants", settings: fmt.Sprintf("per_key: {rate: 20/%s}", window), burst: 130, every: 2 * window,
			field: "key", group: among(5), rules: []rule{startsAtMost(20)}},
		&limited{name: "locked", settings: fmt.Sprintf("lock_ttl: %s", lockTTL), burst: 9, every: often,
			field: "lock", group: among(3), elsewhere: []string{"lock:g0", "lock:g1", "lock:g2"}, rules: []rule{runningAtMost(1)}},
		&limited{name: "deduped", burst: 24, every: often,
			field: "unique", group: passing, merges: true, rules: []rule{apartBy(0)}},
		&limited{name: "cached", settings: fmt.Sprintf("cache_ttl: %s", cacheTTL), burst: 24, every: often,
			field: "cache", group: passing, merges: true, rules: []rule{apartBy(cacheTTL)}},
	}
}

func (l *limited) queues() map[string]string {
	return map[string]string{l.name: quickRetries + ", " + l.settings}
}

func (l *limited) otherKeys() []string { return l.elsewhere }

func (l *limited) produce(w *world) {
	rng, key := rand.New(rand.NewPCG(w.seed, ledger.Hash([]byte(l.name)))), "queue:"+l.name
	for w.calm.Err() == nil {
		if w.backlog(key) > 3*l.burst { // or the drain would grow with the length of the run
			time.Sleep(brief)
			continue
		}
		command, mixed := []any{"lpush", key}, rng.IntN(3) > 0
		for i := range l.burst {
			n, priority := len(l.fates)+i, 0
			if mixed {
				priority = somePriority(rng)
			}
			l.priorities = append(l.priorities, priority)
			fields := priorityField(priority)
			if l.field != "" {
				fields += fmt.Sprintf(`%q:"g%d",`, l.field, l.group(n))
			}
			sleep, fail := w.sleepOrOutlast(rng, 5+rng.Int64N(30), 150), rng.IntN(100) < cmp.Or(l.failing, 5)
			command = append(command, fmt.Sprintf(`{%s"payload":{"n":%d,"sleep":%d,"fail":%t}}`, fields, n, sleep, fail))
		}
		pushed, pause := w.write(key, command...), l.every
		l.fates = append(l.fates, slices.Repeat([]fate{pushed}, l.burst)...)
		if pushed == unknown {
			pause = brief
		}
		sleep.For(w.calm, pause*time.Duration(w.slowdown))
	}
}

// sleepOrOutlast is how many milliseconds a job takes: the usual, or longestJob for one in so many.
// Only a job that outlasts its lease or lock shows whether it is stopped in time.
func (w *world) sleepOrOutlast(rng *rand.Rand, usual int64, oneIn int) int64 {
	if rng.IntN(oneIn) == 0 && time.Since(w.began) < w.spread-longestJob {
		return longestJob.Milliseconds()
	}
	return usual
}

// companion is the name of a key that shares a queue's Cluster slot.
func (w *world) companion(key, name string) string {
	if w.plan.topology == "cluster" {
		return "{" + key + "}:" + name
	}
	return key + ":" + name
}

// backlog is how many of a queue's jobs wait or are held. What Redis does not answer counts as none.
func (w *world) backlog(key string) int {
	inLanes, _ := w.client.HGet(w.calm, w.companion(key, "state"), "held").Int()
	return inLanes + int(w.client.LLen(w.calm, key).Val()+w.client.ZCard(w.calm, w.companion(key, "blocked")).Val())
}

func (l *limited) check(w *world, r *report) {
	served := func(n int) int {
		if l.merges {
			return l.group(n)
		}
		return n
	}
	groups, succeeded := map[int][]holder{}, map[int]bool{}
	for _, run := range w.runs(l.name) {
		n := int(run.Job)
		succeeded[served(n)] = succeeded[served(n)] || run.Outcome == ledger.Succeeded
		h, excuses := l.holder(w, run)
		if r.expose("Runs under a limit", excuses...); len(excuses) == 0 {
			groups[l.group(n)] = append(groups[l.group(n)], h)
		}
	}
	for n, fate := range l.fates {
		if fate != kept {
			continue
		}
		r.counts[rowJobs]++
		if !succeeded[served(n)] {
			r.broken(rowLost, 1, "job %d of %s", n, l.name)
		}
	}
	for group, holders := range groups {
		for _, rule := range l.rules {
			rule(holders, func(row string, culprits ...holder) {
				text := ""
				for _, h := range culprits {
					text += fmt.Sprintf(" job %d%s", h.Job, w.describe([]*run{h.run}))
				}
				r.broken(row, 1, "%s, group %d:%s", l.name, group, text+w.circumstances(culprits[0].run))
			})
		}
	}
}

// holder bounds a run's admission, and names the faults that put the run beyond the limit's reach.
func (l *limited) holder(w *world, r *run) (h holder, excuses []string) {
	h = holder{run: r, earliest: w.earliestAdmission(r), confirmed: l.fates[r.Job] == kept, priority: l.priorities[r.Job]}
	// unique and cache do not stop a job whose lease is lost, and rest on its settlement.
	rolledBack := w.rolledBackAround(r, append([]string{"queue:" + l.name}, l.elsewhere...)...) || l.merges && r.atFailover
	return h, slices.Concat(when(w.frozenAround(r), byFreeze), when(rolledBack, byFailover), when(l.merges && r.inFlight, byInstance))
}

func (w *world) earliestAdmission(r *run) int64 {
	earliest := r.Start
	for _, in := range w.incidents {
		if in.around(r) && (in.process == r.process || in.outage) { // the answer to its admission may have been held up
			earliest = min(earliest, in.from.UnixNano())
		}
	}
	return earliest - int64(startDelay)
}
