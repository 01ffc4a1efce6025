package main

import (
	"bufio"
	"bytes"
	"fmt"
	"strconv"
	"time"
)

// spawnLine is how many children a worker puts in one line.
const spawnLine = 1000

// serveParents is the no-op worker for families of a given size. Jobs are numbered family by family, each parent first.
func serveParents(done *ledger, args []string) error {
	children, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	counts := fmt.Appendf(nil, `"resumed":{"by":"children","succeeded":%d,"failed":0`, children)
	return serveLines(`{"ready":true}`, func(line []byte, out *bufio.Writer) {
		seq := digitsAfter(line, `"seq":`)
		n, _ := jobNumber(line) // The ledger reports a job without one.
		if n%(children+1) == 0 {
			if !isResumed(line) {
				spawn(out, seq, n+1, n+1+children)
				return
			}
			if !bytes.Contains(line, counts) || !done.hasAll(n+1, n+1+children) {
				done.misled.Add(1)
			}
		}
		done.record(line)
		send(out, seq, `"ok":true`)
	})
}

func isResumed(line []byte) bool { return bytes.Contains(line, []byte(`"resumed":`)) }

// spawn makes children of the jobs from first up to end, and waits for them.
func spawn(out *bufio.Writer, seq []byte, first, end int) {
	for ; first < end; first += spawnLine {
		var list [][]byte
		for n := first; n < min(end, first+spawnLine); n++ {
			list = append(list, entry(n, jobSize))
		}
		send(out, seq, `"spawn":[`+string(bytes.Join(list, []byte(",")))+"]")
	}
	send(out, seq, `"wait":{"children":[]}`)
}

// families is a daemon that is ready for some parents with the same number of children.
type families struct {
	store             store
	daemon            daemon
	done              *ledger
	parents, children int
}

func startFamilies(l *lab, parents, children int) families {
	s, done := startRedis(l), newLedger(l, parents*(children+1))
	d := startJobd(l, s, settings{queueName: workerIn(l, "parents", done, slots, strconv.Itoa(children))})
	d.awaitReady()
	return families{s, d, done, parents, children}
}

// drain pushes the parents, and ends when the last of them has resumed and finished.
func (f families) drain(l *lab) drained {
	return timePush(l, f.store, f.done, func() {
		f.store.load("LPUSH", queueKey, f.parents, jobSize, func(i int) []any { return []any{entry(i*(f.children+1), jobSize)} })
	})
}

// drainStages drains jobs that have one stage each. The ledger counts both, and the result is for a pair.
func drainStages(l *lab) drained {
	n := l.size(40_000)
	s, done := startRedis(l), newLedger(l, 2*n)
	s.load("LPUSH", queueKey, n, 2*jobSize, func(i int) []any {
		return []any{fmt.Appendf(nil, `{"payload":%s,"then":%s}`, payload(i, jobSize), entry(n+i, jobSize))}
	})
	d := timeDrain(l, s, done, func() { startJobd(l, s, settings{queueName: noOpWorker(l, done, slots)}) })
	return drained{rate: d.rate / 2, redisCPU: d.redisCPU * 2}
}

func childrenRow(l *lab) {
	all := besidePlain(l, "Children and stages",
		trial{name: "A child in one large family", must: featureCost, drain: func(l *lab) drained { return startFamilies(l, 1, l.size(100_000)).drain(l) }},
		trial{name: "A job in a family of 10 children", drain: func(l *lab) drained { return startFamilies(l, l.size(5_000), 10).drain(l) }},
		trial{name: "A `then` stage", must: featureCost, uses: 1, drain: drainStages},
	)
	l.isolate(func(l *lab) {
		peer := drainAsynq(l, l.size(15_000), false)
		l.report.figure("Drain of one parent's children, against asynq's plain drain", "×", all[0].rate/peer.rate, atLeast(3), none)
		l.report.figure("Drain of families with 10 children each, against asynq's plain drain", "×", all[1].rate/peer.rate, none, none)
	})
}

// familyRow watches jobd and Redis through the whole life of the largest family that there can be.
func familyRow(l *lab) {
	n := min(l.size(1_000_000), 1_000_000)
	f := startFamilies(l, 1, n)
	peak, slowest := f.daemon.watchMemory(l, 10*time.Millisecond), f.store.watchPing()
	rate := f.drain(l).rate
	name := "A parent with " + number(float64(n)) + " children"
	l.report.figure(name+", from its push to its end", " s", float64(f.done.jobs)/rate, none, none)
	l.report.figure(name+", peak daemon memory", " MB", peak(), atMost(150), none)
	l.report.figure(name+", slowest PING", " ms", slowest(), atMost(50), none)
}
