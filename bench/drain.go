package main

import (
	"fmt"
	"os/exec"
	"time"
)

// slots is how many jobs run at a time, on every side, unless a row says otherwise.
const slots = 64

// defaultSlots is the default of jobd's concurrency.
const defaultSlots = 10

// drained is the result of emptying a queue.
type drained struct {
	rate     float64 // jobs a second
	redisCPU float64 // microseconds a job
	details  []detail
}

// A backend is where the jobs of a drain are stored.
type backend interface {
	cpuSeconds() float64
	settled() bool
}

// timeDrain starts the consumers, and times them from the first call of a handler
// until Redis holds no job. Redis is not polled before the last job was handled.
func timeDrain(l *lab, s backend, done *ledger, startConsumers func()) drained {
	cpu := s.cpuSeconds()
	startConsumers()
	l.await("every job to be handled", 2*time.Millisecond, done.complete)
	end := l.await("every job to be settled", time.Millisecond, s.settled)
	cpu = s.cpuSeconds() - cpu
	// A repeat could still be on its way to a handler.
	for _, c := range l.children {
		c.stop()
	}
	l.check(done.verify())
	if !s.settled() {
		l.Fatalf("a job came back to Redis when the consumers stopped")
	}
	n := float64(done.jobs)
	return drained{rate: n / end.Sub(time.Unix(0, done.first.Load())).Seconds(), redisCPU: cpu * 1e6 / n}
}

// timePush is timeDrain for a daemon that is running. The clock starts before the push.
func timePush(l *lab, s backend, done *ledger, push func()) drained {
	return timeDrain(l, s, done, func() {
		done.first.Store(time.Now().UnixNano())
		push()
	})
}

// drainJobd drains n jobs through one no-op worker for each instance.
func drainJobd(l *lab, n, slots, instances int) drained {
	s, done := startRedis(l), newLedger(l, n)
	s.push(n, jobSize)
	return timeDrain(l, s, done, func() {
		for range instances {
			startJobd(l, s, settings{queueName: noOpWorker(l, done, slots)})
		}
	})
}

func drainRow(l *lab) {
	var jobd, peer, loop, jobdFew, peerFew drained
	l.alternate(
		func(l *lab) { loop = drainLoop(l, l.size(30_000)) },
		func(l *lab) { jobd = drainJobd(l, l.size(300_000), slots, 1) },
		func(l *lab) { peer = drainAsynq(l, l.size(15_000), false) },
		func(l *lab) { jobdFew = drainJobd(l, l.size(120_000), defaultSlots, 1) },
		func(l *lab) { peerFew = asynqRun{slots: defaultSlots}.drain(l, l.size(15_000)) },
	)
	l.report.figure("Drain through one no-op `process` worker, against asynq's in-process no-op", "×", jobd.rate/peer.rate, atLeast(7), atLeast(12))
	l.report.figure("The same, against a loop of one BLMOVE and one LREM", "×", jobd.rate/loop.rate, none, none)
	l.report.figure("Drain with the default 10 slots, against asynq with 10", "×", jobdFew.rate/peerFew.rate, atLeast(2), atLeast(6))
	l.report.figure("Plain jobs for the Redis CPU that asynq takes for one", "", peer.redisCPU/jobd.redisCPU, atLeast(4.5), atLeast(12))
	l.report.drain("Drain", "jobd, no-op `process` worker", jobd)
	l.report.drain("Drain", "asynq, in-process no-op", peer)
	l.report.drain("Drain", "One BLMOVE and one LREM, in-process no-op", loop)
	l.report.drain("Drain", "jobd, no-op `process` worker, 10 slots", jobdFew)
	l.report.drain("Drain", "asynq, in-process no-op, 10 slots", peerFew)
}

// drainToURL times a queue with these settings and an endpoint for its url, beside asynq making one POST for each job.
func drainToURL(l *lab, jobs int, start func(*lab, *ledger) string, queue settings) (jobd, peer drained) {
	l.alternate(
		func(l *lab) {
			n := l.size(jobs)
			s, done := startRedis(l), newLedger(l, n)
			s.push(n, jobSize)
			queue["url"] = start(l, done)
			jobd = timeDrain(l, s, done, func() { startJobd(l, s, settings{queueName: queue}) })
		},
		func(l *lab) { peer = drainAsynq(l, l.size(8_000), true) },
	)
	return jobd, peer
}

func httpRow(l *lab) {
	jobd, peer := drainToURL(l, 25_000, startEndpoint, settings{"concurrency": slots})
	l.report.figure("Drain to a no-op HTTP endpoint, against asynq making the same POST", "×", jobd.rate/peer.rate, atLeast(3), atLeast(5))
	l.report.drain("Drain", "jobd, HTTP", jobd)
	l.report.drain("Drain", "asynq, HTTP", peer)
}

func commandRow(l *lab) {
	const parallel = 8
	n := l.size(1500)
	program, err := exec.LookPath("true") // macOS has it in /usr/bin only
	l.check(err)
	var jobd, peer drained
	l.alternate(
		func(l *lab) {
			jobd = drainCounted(l, settings{"command": []string{program}, "concurrency": parallel}, n)
		},
		func(l *lab) { peer.rate = xargsRate(l, program, n, parallel) },
	)
	l.report.figure("Drain through `/bin/true` with 8 slots, against `xargs -P8`", "×", jobd.rate/peer.rate, atLeast(0.7), atLeast(1))
	l.report.drain("Drain", "jobd, `/bin/true`, 8 slots", jobd)
	l.report.drain("Drain", "`xargs -P8 -n1 /bin/true`", peer)
}

// drainCounted has no ledger, for a handler that records nothing. The jobs arrive in one step
// at a daemon whose handler has done one already, and its counters are the check.
func drainCounted(l *lab, queue settings, n int) drained {
	return counted{queue: queue, size: jobSize}.drain(l, n)
}

// counted is a run of drainCounted with jobs of any size.
type counted struct {
	queue settings
	size  int
	// connect, if it is set, starts the workers of a daemon that is ready.
	connect func(*lab, store, daemon)
}

func (c counted) drain(l *lab, n int) drained {
	s := startRedis(l)
	s.load("LPUSH", "staged", n, c.size, func(i int) []any { return []any{entry(i, c.size)} })
	d := startJobd(l, s, settings{queueName: c.queue})
	if d.awaitReady(); c.connect != nil {
		c.connect(l, s, d)
	}
	s.push(1, jobSize)
	d.awaitSuccesses(1)
	cpu, began := s.cpuSeconds(), time.Now()
	l.check(s.Client.Rename(l.ctx, "staged", queueKey).Err())
	l.await("the queue to run low", 20*time.Millisecond, func() bool { return s.waiting() < max(100, n/20) })
	took := l.await("every job to be settled", 2*time.Millisecond, s.settled).Sub(began)
	cpu = s.cpuSeconds() - cpu
	d.awaitSuccesses(n + 1)
	return drained{rate: float64(n) / took.Seconds(), redisCPU: cpu * 1e6 / float64(n)}
}

// awaitSuccesses waits for the outcomes of n jobs, all of which have to be successes.
func (d daemon) awaitSuccesses(n int) {
	var succeeded, other int
	d.l.await("the counters", 10*time.Millisecond, func() bool {
		succeeded, other = d.outcomes()
		return succeeded+other >= n
	})
	if succeeded != n || other != 0 {
		d.l.Fatalf("%d jobs had %d successes and %d other outcomes\n%s", n, succeeded, other, d.output())
	}
}

func slotsRow(l *lab) {
	for _, n := range []int{10, 64, 256, 1000} {
		l.isolate(func(l *lab) { l.report.drain("Slots", number(float64(n)), drainJobd(l, l.size(60_000), n, 1)) })
	}
}

func instancesRow(l *lab) {
	for _, n := range []int{1, 2, 3} {
		l.isolate(func(l *lab) {
			l.report.drain("Instances, 64 slots each", fmt.Sprint(n), drainJobd(l, l.size(80_000), slots, n))
		})
	}
}
