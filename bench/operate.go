package main

import (
	"bytes"
	"fmt"
	"os/exec"
	"time"
)

// operateRow times an operator's commands, start-up included, while no daemon runs.
func operateRow(l *lab) {
	l.isolate(func(l *lab) {
		s, n := startRedis(l), l.size(40_000)
		s.load("LPUSH", queueKey+":dead", n, jobSize, func(i int) []any {
			return []any{fmt.Appendf(nil, `{"payload":%s,"attempts":20,"last_error":%q,"dead_lettered_at":1800000000,"jobd":{"ref":"r%d"}}`,
				payload(i, jobSize), []string{"refused", "timed out"}[i%2], i)}
		})
		took := s.command("Retried", "dead", "retry", queueName, "--error", "timed out")
		if s.waiting() != n/2 {
			l.Fatalf("%d jobs were retried, not %d", s.waiting(), n/2)
		}
		l.report.figure(fmt.Sprintf("`dead retry`, a filtered half of %s", number(float64(n))), " s", took.Seconds(), atMost(2), none)
	})

	few, many, n := startRedis(l), startRedis(l), l.size(1_000_000)
	few.push(10, jobSize)
	many.load("LPUSH", queueKey, n, jobSize, func(i int) []any {
		return []any{fmt.Appendf(nil, `{"id":"job-%d","payload":%s}`, i, payload(i, jobSize))}
	})
	slowest := many.watchPing()
	took := many.command("waiting", "jobs", "show", queueName, fmt.Sprint("job-", n-1))
	name := fmt.Sprintf("`jobs show`, the last of %s waiting", number(float64(n)))
	l.report.figure(name, " s", took.Seconds(), atMost(5), none)
	l.report.figure(name+", slowest PING", " ms", slowest(), atMost(250), none)

	// The quickest of several runs leaves out what else the machine did.
	small, large := time.Hour, time.Hour
	for range 20 {
		small = min(small, few.command(queueName, "stats", queueName))
		large = min(large, many.command(queueName, "stats", queueName))
	}
	name = fmt.Sprintf("`stats` with %s jobs", number(float64(n)))
	l.report.figure(name, " ms", milliseconds(large), none, none)
	l.report.figure(name+", against 10", "×", large.Seconds()/small.Seconds(), atMost(1.5), none)
}

// command times a jobd command, which must print want.
func (s store) command(want string, args ...string) time.Duration {
	cmd := exec.CommandContext(s.l.ctx, s.l.jobd, append(args, "-c", writeConfig(s.l, settings{"redis": s.URL}))...)
	began := time.Now()
	out, err := cmd.CombinedOutput()
	if err != nil || !bytes.Contains(out, []byte(want)) {
		s.l.Fatalf("jobd %v should print %q: %v: %s", args, want, err, out)
	}
	return time.Since(began)
}
