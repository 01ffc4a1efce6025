package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// releasedCommit is the last release that did not read jobs on arrival.
const releasedCommit = "277c6fd"

// releasedRow compares the plain drain with that of the release, in turns so that drift cancels out.
func releasedRow(l *lab) {
	dir := l.TempDir()
	script := `cd "$(git rev-parse --show-toplevel)" && git archive "$0" | tar -x -C "$1" && cd "$1" && CGO_ENABLED=0 go build -trimpath -buildvcs=false -o jobd ./cmd/jobd`
	if out, err := exec.CommandContext(l.ctx, "sh", "-c", script, releasedCommit, dir).CombinedOutput(); err != nil {
		l.Fatalf("this row needs a clone with the commit %s: %v\n%s", releasedCommit, err, out)
	}
	current := l.jobd
	defer func() { l.jobd = current }()
	binaries := []string{current, filepath.Join(dir, "jobd")}
	for range 5 {
		runs := map[bool]drained{}
		for _, l.jobd = range binaries {
			l.isolate(func(l *lab) { runs[l.jobd == current] = drainJobd(l, l.size(100_000), slots, 1) })
		}
		slices.Reverse(binaries)
		l.report.figure("Plain drain, against "+releasedCommit+", which reads no job on arrival", "×", runs[true].rate/runs[false].rate, atLeast(0.95), atLeast(1))
		l.report.drain("Reading on arrival", "Plain jobs", runs[true])
		l.report.drain("Reading on arrival", "Plain jobs, "+releasedCommit, runs[false])
	}
}

// arrivalRow pushes jobs with fields behind a backlog of plain ones, while the only slot is busy.
func arrivalRow(l *lab) {
	s, n := startRedis(l), l.size(1_000_000)
	d := startJobd(l, s, settings{queueName: settings{"command": []string{"sleep", "600"}, "concurrency": 1}})
	d.awaitReady()
	l.check(s.Client.LPush(l.ctx, queueKey, "{}").Err())
	l.await("the slot to be taken", 10*time.Millisecond, func() bool { return s.waiting() == 0 })
	s.load("LPUSH", "staged", n, jobSize, func(i int) []any { return []any{entry(i, jobSize)} })

	// The push is over when its last job has left the queue itself.
	push := func(entries ...any) time.Duration {
		began := time.Now()
		l.check(s.Client.LPush(l.ctx, queueKey, entries...).Err())
		return l.await("the jobs to be read", 2*time.Millisecond, func() bool { return s.waiting() == n }).Sub(began)
	}
	keys, slowest := s.count(s.Client.DBSize(l.ctx)), s.watchPing()
	l.check(s.Client.Rename(l.ctx, "staged", queueKey).Err())
	name := number(float64(n)) + " plain jobs"
	l.report.figure("Reading a bulk push of "+name, " s", push(`{"priority":1}`).Seconds(), atMost(5), atMost(1))
	l.report.figure("Keys that "+name+" and one with a priority add", "", float64(s.count(s.Client.DBSize(l.ctx))-keys), atMost(5), none)

	var worst time.Duration
	for i := range 10 {
		l.sleep(time.Duration(i) * 37 * time.Millisecond)
		worst = max(worst, push(`{"priority":1}`, `{"delay":"1h"}`, `{"debounce":"d","delay":"1h"}`))
	}
	l.report.figure("Behind "+name+", slowest LPUSH to effect", " ms", milliseconds(worst), atMost(1000), none)

	delayed := make([]any, l.size(100_000))
	for i := range delayed {
		delayed[i] = fmt.Appendf(nil, `{"delay":"1h","payload":%s}`, payload(i, jobSize))
	}
	l.report.figure("The same, slowest PING", " ms", slowest(), atMost(50), none)
	l.report.figure("Behind "+name+", reading "+number(float64(len(delayed)))+" delayed ones", " s", push(delayed...).Seconds(), none, none)
}
