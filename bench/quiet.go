package main

import (
	"fmt"
	"slices"
	"time"
)

// latencyRow pushes one job at a time, each after the queue has gone idle again.
func latencyRow(l *lab) {
	const warmUp = 10
	n := warmUp + l.size(400)
	s, done := startRedis(l), newLedger(l, n)
	var waits []float64
	timeDrain(l, s, done, func() {
		startJobd(l, s, settings{queueName: noOpWorker(l, done, slots)}).awaitReady()
		for i := range n {
			waits = append(waits, s.pickup(queueKey, i, done))
			l.sleep(time.Millisecond)
		}
	})
	waits = slices.Sorted(slices.Values(waits[warmUp:]))
	l.report.figure("LPUSH to handler on an idle queue, median", " ms", median(waits), atMost(2), atMost(0.5))
	l.report.figure("LPUSH to handler on an idle queue, p99", " ms", waits[len(waits)*99/100], atMost(10), none)
}

// idleRow watches several daemons at once, each on a Redis of its own.
func idleRow(l *lab) {
	type idler struct {
		queues    int
		scheduled bool
		store     store
		daemon    daemon
		commands  float64
		since     time.Time
	}
	idlers := []*idler{{queues: 1}, {queues: 1, scheduled: true}, {queues: 5}, {queues: 5, scheduled: true}}
	done := newLedger(l, 0)
	for _, i := range idlers {
		i.store = startRedis(l)
		queues, sets := settings{}, []string{"scheduled:jobs"}
		for q := range i.queues {
			name := fmt.Sprint(queueName, q)
			queues[name] = noOpWorker(l, done, slots)
			sets = append(sets, "queue:"+name+":scheduled")
		}
		if i.scheduled {
			for _, set := range sets {
				l.check(i.store.Client.Do(l.ctx, "ZADD", set, time.Now().AddDate(1, 0, 0).Unix(), entry(0, jobSize)).Err())
			}
		}
		i.daemon = startJobd(l, i.store, queues)
		i.daemon.awaitReady()
	}
	l.sleep(2 * time.Second)
	for _, i := range idlers {
		i.commands, i.since = i.store.number("stats", "total_commands_processed"), time.Now()
	}
	// One default lease, so that every periodic call has its turn.
	l.sleep(max(2*time.Second, time.Duration(l.scale*float64(10*time.Second))))
	for _, i := range idlers {
		const ownInfo = 1
		rate := (i.store.number("stats", "total_commands_processed") - i.commands - ownInfo) / time.Since(i.since).Seconds()
		name, aim := "Idle cost, 1 queue", atMost(5)
		if i.queues > 1 {
			name, aim = fmt.Sprintf("Idle cost, %d queues", i.queues), none
		}
		if i.scheduled {
			name += ", a far-future job in every scheduled set"
		}
		l.report.figure(name, " commands/s", rate, atMost(float64(10+3*(i.queues-1))), aim)
	}
	l.check(done.verify())
	d := idlers[0].daemon
	l.report.figure("Daemon memory, idle", " MB", d.watchMemory(l, 0)(), atMost(40), none)
	l.report.figure("Guardian process memory, not counted in the daemon's", " MB", megabytes(d.guardian()), none, none)
}
