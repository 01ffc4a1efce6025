package main

import (
	"net"
	"os/exec"
	"time"
)

// startupRow times one enqueue from the command line, from the process's start to its end.
func startupRow(l *lab) {
	for _, c := range []struct {
		name      string
		away      time.Duration
		must, aim bound
	}{{"", 0, atMost(2), atMost(1.2)}, {", Redis 2 ms away", 2 * time.Millisecond, none, none}} {
		l.isolate(func(l *lab) {
			s, n := startRedis(l), l.size(40)
			startJobd(l, s, settings{queueName: settings{"command": []string{"true"}}}).awaitReady()
			s.command(queueName, "queue", "pause", queueName)
			addr := s.addrAt(c.away)
			host, port, err := net.SplitHostPort(addr)
			l.check(err)
			config := writeConfig(l, settings{"redis": "redis://" + addr})
			run := func(program string, args ...string) func() {
				return func() { l.check(exec.CommandContext(l.ctx, program, args...).Run()) }
			}
			ours, theirs := medianTimes(
				run(l.jobd, "enqueue", queueName, string(payload(0, jobSize)), "-c", config),
				run("redis-cli", "-h", host, "-p", port, "LPUSH", queueKey, string(entry(0, jobSize))), n)
			if s.waiting() != 2*n {
				l.Fatalf("%d jobs are waiting, not %d", s.waiting(), 2*n)
			}
			l.report.figure("`jobd enqueue`, start to exit"+c.name, " ms", ours, none, none)
			l.report.figure("`jobd enqueue`, start to exit"+c.name+", against `redis-cli LPUSH`", "×", ours/theirs, c.must, c.aim)
		})
	}
}
