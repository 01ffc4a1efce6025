package main

import (
	"bufio"
	"fmt"
	"strconv"
	"time"
)

const (
	longSleep  = `{"for":"30d"}`
	signalWait = `{"signal":"go"}`
)

// serveWaits is the worker whose jobs wait once and then succeed. They take the given waits in turn.
func serveWaits(done *ledger, waits []string) error {
	return serveLines(`{"ready":true}`, func(line []byte, out *bufio.Writer) {
		seq := digitsAfter(line, `"seq":`)
		if n, err := jobNumber(line); err == nil && !isResumed(line) {
			send(out, seq, `"wait":`+waits[n%len(waits)])
			return
		}
		done.record(line)
		send(out, seq, `"ok":true`)
	})
}

// checkpoints is how many a job of serveCheckpoints makes.
const checkpoints = 10

// serveCheckpoints is the worker that waits for each checkpoint to be saved, so that no two share a write.
func serveCheckpoints(done *ledger, _ []string) error {
	made := map[string]int{}
	return serveLines(`{"ready":true,"protocol":2}`, func(line []byte, out *bufio.Writer) {
		seq := digitsAfter(line, `"saved":`)
		if len(seq) == 0 {
			seq = digitsAfter(line, `"seq":`)
			done.record(line)
		}
		if n := made[string(seq)]; n < checkpoints {
			made[string(seq)]++
			send(out, seq, `"state":`+strconv.Itoa(n))
			return
		}
		delete(made, string(seq))
		send(out, seq, `"ok":true`)
	})
}

// suspend pushes n jobs, each with an id, and returns once all of them wait.
func (s store) suspend(n int) {
	s.pushWithIDs(n)
	s.awaitSuspended(n)
	s.rest()
}

func (s store) pushWithIDs(n int) {
	s.load("LPUSH", queueKey, n, jobSize, func(i int) []any {
		return []any{fmt.Appendf(nil, `{"id":"job-%d","payload":%s}`, i, payload(i, jobSize))}
	})
}

func (s store) awaitSuspended(n int) {
	s.l.await("the jobs to be suspended", 20*time.Millisecond, func() bool { return s.suspended() == n })
}

func (s store) suspended() int { return s.count(s.Client.HLen(s.l.ctx, queueKey+":suspended")) }

// stepsRow times the small steps of a workflow.
func stepsRow(l *lab) {
	drain := func(n int, role string, args ...string) func(*lab) drained {
		return func(l *lab) drained {
			s, done := startRedis(l), newLedger(l, n)
			s.push(n, jobSize)
			return timeDrain(l, s, done, func() {
				startJobd(l, s, settings{queueName: workerIn(l, role, done, slots, args...)}).awaitReady()
				done.first.CompareAndSwap(0, time.Now().UnixNano()) // A run that waits is not recorded.
			})
		}
	}
	besidePlain(l, "Steps",
		trial{name: "A checkpoint that is saved before its job's next", must: featureCost, uses: checkpoints, drain: drain(l.size(5_000), "checkpoints")},
		trial{name: "A sleep of 10 ms, and the run after it", uses: 1, drain: drain(l.size(30_000), "waits", `{"for":"10ms"}`)},
		trial{name: "A wait for a signal, that signal, and the run after it", uses: 1, drain: drainSignals},
	)
}

// drainSignals lets every job wait, and then sends each its signal. The rate is that of the second half.
func drainSignals(l *lab) drained {
	n := l.size(30_000)
	s, done := startRedis(l), newLedger(l, n)
	s.pushWithIDs(n)
	s.load("LPUSH", "staged", n, jobSize, func(i int) []any { return []any{fmt.Sprintf(`{"signal":"go","id":"job-%d"}`, i)} })
	return timeDrain(l, s, done, func() {
		startJobd(l, s, settings{queueName: workerIn(l, "waits", done, slots, signalWait)})
		s.awaitSuspended(n)
		done.first.Store(time.Now().UnixNano())
		l.check(s.Client.Rename(l.ctx, "staged", queueKey).Err())
	})
}

// suspendedRow watches three daemons at once, each on a Redis of its own: with no job, one and very many.
func suspendedRow(l *lab) {
	type side struct {
		jobs            int
		store           store
		commands, scans float64
	}
	idle, one, many := &side{}, &side{jobs: 1}, &side{jobs: l.size(1_000_000)}
	sides, done, name := []*side{idle, one, many}, newLedger(l, 0), number(float64(many.jobs))+" suspended jobs"
	for _, c := range sides {
		c.store = startRedis(l)
		startJobd(l, c.store, settings{queueName: workerIn(l, "waits", done, slots, longSleep, signalWait)}).awaitReady()
	}
	one.store.suspend(one.jobs)
	memory := many.store.number("memory", "used_memory")
	many.store.suspend(many.jobs)

	l.sleep(2 * time.Second)
	for _, c := range sides {
		c.commands, c.scans = c.store.commands()
	}
	// One default reap_interval, so that every periodic call has its turn.
	began := time.Now()
	l.sleep(max(10*time.Second, time.Duration(l.scale*float64(time.Minute))))
	seconds := time.Since(began).Seconds()
	for _, c := range sides {
		const ownInfos = 2
		commands, scans := c.store.commands()
		c.commands = (commands + scans - c.commands - c.scans - ownInfos) / seconds
		if left := c.store.suspended(); left != c.jobs {
			l.Fatalf("%d of %d jobs are still suspended", left, c.jobs)
		}
	}
	l.check(done.verify())

	l.report.figure("A queue with no suspended job", " commands/s", idle.commands, none, none)
	l.report.figure("One suspended job", " commands/s", one.commands, atMost(10), none)
	l.report.figure(name, " commands/s", many.commands, atMost(10), none)
	l.report.figure(name+", against one", "×", many.commands/one.commands, atMost(1.1), none)
	l.report.figure(name+", Redis's memory for each", " B", (many.store.number("memory", "used_memory")-memory)/float64(many.jobs), none, none)
}
