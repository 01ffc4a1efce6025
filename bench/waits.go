package main

import (
	"fmt"
	"time"

	"jobd/internal/redistest"
)

func lockedEntry(n int, lock string) []any {
	return []any{fmt.Appendf(nil, `{"lock":%q,"payload":%s}`, lock, payload(n, jobSize))}
}

// commandRate is how many commands a second Redis gets over a time.
func (s store) commandRate(over time.Duration) float64 {
	const ownInfo = 1
	before, began := s.number("stats", "total_commands_processed"), time.Now()
	s.l.sleep(over)
	return (s.number("stats", "total_commands_processed") - before - ownInfo) / time.Since(began).Seconds()
}

// pickup pushes job number n, and returns the milliseconds until a handler has it.
func (s store) pickup(key string, n int, done *ledger) float64 {
	before, pushed := done.distinct.Load(), time.Now()
	s.l.check(s.Client.LPush(s.l.ctx, key, entry(n, jobSize)).Err())
	s.l.await("the job", 2*time.Millisecond, func() bool { return done.distinct.Load() > before })
	return milliseconds(time.Unix(0, done.last.Load()).Sub(pushed))
}

// waitersRow parks jobs behind a lock that another program holds, and then releases it.
func waitersRow(l *lab) {
	var many, few drained
	n := l.size(20_000)
	l.isolate(func(l *lab) { few = drainWaiters(l, n/4, false) })
	l.isolate(func(l *lab) { many = drainWaiters(l, n, true) })
	name := number(float64(n)) + " jobs waiting for one lock"
	l.report.figure(name+", drain rate against a quarter as many", "×", many.rate/few.rate, atLeast(0.75), atLeast(1))
	l.report.drain("Wait list", name, many)
}

func drainWaiters(l *lab, n int, report bool) drained {
	s, done := startRedis(l), newLedger(l, n+1)
	l.check(s.Client.Set(l.ctx, "lock:one", "another program", 0).Err())
	s.load("LPUSH", queueKey, n, jobSize, func(i int) []any { return lockedEntry(i, "one") })
	startJobd(l, s, settings{queueName: noOpWorker(l, done, slots)})
	l.await("the jobs to be parked", 20*time.Millisecond, func() bool {
		return s.Client.HGet(l.ctx, queueKey+":state", "held").Val() == fmt.Sprint(n)
	})
	commands, wait := s.commandRate(3*time.Second), s.pickup(queueKey, n, done)
	if name := number(float64(n)) + " jobs waiting for one lock"; report {
		l.report.figure(name, " commands/s", commands, atMost(50), none)
		l.report.figure(name+", LPUSH to handler of another job", " ms", wait, atMost(10), none)
	}
	done.first.Store(0)
	return timeDrain(l, s, done, func() { l.check(s.Client.Del(l.ctx, "lock:one").Err()) })
}

// locksRow gives each job a lock of its own, with Redis at a distance.
func locksRow(l *lab) {
	drain := func(l *lab, n int, job func(int) []any) drained {
		s, done := startRedis(l), newLedger(l, n)
		s.load("LPUSH", queueKey, n, jobSize, job)
		proxy := redistest.NewProxy(l, s.Addr)
		proxy.Delay(2 * time.Millisecond)
		return timeDrain(l, s, done, func() { startJobdAt(l, proxy.URL, settings{queueName: noOpWorker(l, done, slots)}) })
	}
	var plain, locked drained
	l.alternate(
		func(l *lab) {
			plain = drain(l, l.size(20_000), func(i int) []any { return []any{entry(i, jobSize)} })
		},
		func(l *lab) {
			locked = drain(l, l.size(10_000), func(i int) []any { return lockedEntry(i, fmt.Sprint(i)) })
		},
	)
	l.report.figure("Drain with a free lock on each job and Redis 2 ms away, against plain jobs", "×", locked.rate/plain.rate, atLeast(0.34), none)
	l.report.drain("Redis 2 ms away", "Plain jobs", plain)
	l.report.drain("Redis 2 ms away", "A free lock on each job", locked)
}

// queuesRow serves many idle queues, and then pushes one job to each in turn.
func queuesRow(l *lab) {
	n := l.size(200)
	s, done, queues := startRedis(l), newLedger(l, n), settings{}
	endpoint := startEndpoint(l, done)
	for i := range n {
		queues[fmt.Sprint(queueName, i)] = settings{"url": endpoint}
	}
	startJobd(l, s, queues).awaitReady()
	l.sleep(2 * time.Second)
	commands := s.commandRate(10 * time.Second)
	var slowest, connections float64
	for i := range n {
		slowest = max(slowest, s.pickup(fmt.Sprint(queueKey, i), i, done))
		connections = max(connections, s.number("clients", "connected_clients")-1)
	}
	l.check(done.verify())
	name := fmt.Sprint(n, " idle queues")
	l.report.figure(name, " commands/s", commands, none, none)
	l.report.figure(name+", most connections", "", connections, atMost(29), none)
	l.report.figure(name+", slowest LPUSH to handler", " ms", slowest, atMost(250), none)
}
