package main

import (
	"bufio"
	"fmt"
	"maps"
	"math"
	"time"
)

// feature is one thing that a job or its queue may use, and that a plain job does not.
type feature struct {
	name string
	// member is what each job has beside its payload. With values, it is a format for a number that takes so many in turn.
	member string
	values int
	queue  settings
	// says, if it is set, is one more member in the worker's answer.
	says string
	// scheduled adds the jobs by ZADD, and retried makes each fail once.
	scheduled, retried bool
	// serial says that the jobs can only run one at a time, so they are also set against plain jobs in one slot.
	serial bool
	// jobs is how many to drain, if that is fewer than usual.
	jobs int
	// must bounds Redis's CPU for each job, as a multiple of a plain job's.
	must bound
}

const distinct = math.MaxInt

var features = []feature{
	{name: "`priority`, three levels", member: `"priority":%d,`, values: 3, must: featureCost},
	{name: "`unique`", member: `"unique":"%d",`, values: distinct},
	{name: "`debounce`", member: `"debounce":"%d",`, values: distinct},
	{name: "`cache`", member: `"cache":"%d",`, values: distinct, must: featureCost},
	{name: "`delay`", member: `"delay":"100ms",`},
	{name: "A time given by ZADD", scheduled: true, must: featureCost},
	{name: "A free `lock`", member: `"lock":"%d",`, values: distinct, must: featureCost},
	{name: "One `lock` for all", member: `"lock":"one",`, serial: true, jobs: 4000},
	{name: "`rate`", queue: settings{"rate": "1000000/1s"}, must: featureCost},
	{name: "`max_running`", queue: settings{"max_running": slots}, must: featureCost},
	{name: "`per_key.max_running`, 1,000 keys", member: `"key":"%d",`, values: 1000, queue: settings{"per_key": settings{"max_running": slots}}},
	{name: "`per_key.ordered`, 1,000 keys", member: `"key":"%d",`, values: 1000, queue: settings{"per_key": settings{"ordered": true}}},
	{name: "`per_key.rate`, 1,000 keys", member: `"key":"%d",`, values: 1000, queue: settings{"per_key": settings{"rate": "10000/1s"}}},
	{name: "One failure and its retry", retried: true, jobs: 20_000, queue: settings{"backoff": settings{"base": "100ms"}}},
}

// fieldsRow drains jobs that have one feature each. Plain jobs are drained before every few, so that drift cancels out.
func fieldsRow(l *lab) {
	const table, plainEvery = "One feature each", 4
	var plain drained
	for i, f := range features {
		if i%plainEvery == 0 {
			l.isolate(func(l *lab) { plain = feature{}.drain(l, startRedis(l), jobSize) })
			l.report.drain(table, "Plain jobs", plain)
		}
		var d drained
		l.isolate(func(l *lab) { d = f.drain(l, startRedis(l), jobSize) })
		l.report.figure(f.name+", Redis's CPU against a plain job's", "×", d.redisCPU/plain.redisCPU, f.must, atMost(1.5))
		l.report.drain(table, f.name, d)
		if f.serial {
			l.isolate(func(l *lab) {
				alone := drainJobd(l, l.size(f.jobs), 1, 1)
				l.report.figure(f.name+", Redis's CPU against a plain job's in one slot", "×", d.redisCPU/alone.redisCPU, none, atMost(1.5))
				l.report.drain(table, "Plain jobs in one slot", alone)
			})
		}
	}
}

func (f feature) entry(n, size int) []byte {
	member := f.member
	if f.values > 0 {
		member = fmt.Sprintf(member, 1+n%f.values)
	}
	return fmt.Appendf(nil, `{%s"payload":%s}`, member, payload(n, size))
}

func (f feature) drain(l *lab, s store, size int) drained {
	n := l.size(40_000)
	if f.jobs > 0 {
		n = l.size(f.jobs)
	}
	if due := time.Now().UnixMilli() - int64(n); f.scheduled {
		s.load("ZADD", queueKey+":scheduled", n, size, func(i int) []any { return []any{float64(due+int64(i)) / 1000, f.entry(i, size)} })
	} else {
		s.load("LPUSH", queueKey, n, size, func(i int) []any { return []any{f.entry(i, size)} })
	}
	done, role := newLedger(l, n), "worker"
	if f.retried {
		role = "retries"
	} else if f.says != "" {
		role = "saying"
	}
	queue := workerIn(l, role, done, slots, f.says)
	maps.Copy(queue, f.queue)
	return timeDrain(l, s, done, func() { startJobd(l, s, settings{queueName: queue}) })
}

// serveRetries is the no-op worker, but fails each job's first attempt.
func serveRetries(done *ledger, _ []string) error {
	return serveLines(`{"ready":true}`, func(line []byte, out *bufio.Writer) {
		answer := `"ok":false,"error":"not yet"`
		if string(digitsAfter(line, `"attempt":`)) != "1" {
			done.record(line)
			answer = `"ok":true`
		}
		send(out, digitsAfter(line, `"seq":`), answer)
	})
}
