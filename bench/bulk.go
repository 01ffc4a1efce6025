package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/creack/pty"
)

func backlogRow(l *lab) {
	few, many := l.size(100_000), l.size(1_000_000)
	var before, long, after drained
	var memory float64
	// The short drain runs on both sides of the long one, so that drift cancels out.
	l.isolate(func(l *lab) { before = drainJobd(l, few, slots, 1) })
	l.isolate(func(l *lab) {
		s, done := startRedis(l), newLedger(l, many)
		s.push(many, jobSize)
		var peak func() float64
		long = timeDrain(l, s, done, func() {
			peak = startJobd(l, s, settings{queueName: noOpWorker(l, done, slots)}).watchMemory(l, 50*time.Millisecond)
		})
		memory = peak()
	})
	l.isolate(func(l *lab) { after = drainJobd(l, few, slots, 1) })
	l.report.figure(fmt.Sprintf("Daemon memory, peak while draining %s jobs", number(float64(many))), " MB", memory, atMost(100), none)
	l.report.figure(fmt.Sprintf("Drain rate with %s waiting, against %s", number(float64(many)), number(float64(few))),
		"×", long.rate/((before.rate+after.rate)/2), atLeast(0.9), atLeast(1))
}

// promoteRow times the emptying of a scheduled set, while the daemon also runs what it promotes.
func promoteRow(l *lab) {
	n := l.size(1_000_000)
	for _, set := range []struct{ key, name, format string }{
		{queueKey + ":scheduled", "queue:Q:scheduled", `{"payload":%s}`},
		{"scheduled:jobs", "scheduled:jobs", `{"queue":"` + queueName + `","payload":%s}`},
	} {
		l.isolate(func(l *lab) {
			s, done := startRedis(l), newLedger(l, n)
			due := time.Now().Add(-24 * time.Hour).Unix()
			s.load("ZADD", set.key, n, jobSize, func(i int) []any {
				return []any{float64(due) + float64(i)/1000, fmt.Appendf(nil, set.format, payload(i, jobSize))}
			})
			left := func() int { return s.count(s.Client.ZCard(l.ctx, set.key)) }
			var took time.Duration
			var ping float64
			timeDrain(l, s, done, func() {
				slowest := s.watchPing()
				startJobd(l, s, settings{queueName: noOpWorker(l, done, slots)})
				began := l.await("the first promotion", 2*time.Millisecond, func() bool { return left() < n })
				took = l.await("the last promotion", 20*time.Millisecond, func() bool { return left() == 0 }).Sub(began)
				ping = slowest()
			})
			name := fmt.Sprintf("Promoting %s due jobs from `%s`", number(float64(n)), set.name)
			l.report.figure(name, " s", took.Seconds(), atMost(10), none)
			l.report.figure(name+", slowest PING", " ms", ping, atMost(50), none)
		})
	}
}

func largeRow(l *lab) {
	n := l.size(16)
	s, done := startRedis(l), newLedger(l, n)
	s.push(n, 16<<20)
	slowest := s.watchPing()
	timeDrain(l, s, done, func() { startJobd(l, s, settings{queueName: noOpWorker(l, done, slots)}) })
	l.report.figure("A queue of 16 MiB jobs, slowest PING", " ms", slowest(), atMost(300), none)
}

func enqueueRow(l *lab) {
	few, many := l.size(100_000), l.size(1_000_000)
	var took time.Duration
	var small, large float64
	l.isolate(func(l *lab) { _, small = enqueueFile(l, few) })
	l.isolate(func(l *lab) { took, large = enqueueFile(l, many) })
	name := fmt.Sprintf("`enqueue --file`, %s lines", number(float64(many)))
	l.report.figure(name+", with a progress bar", " s", took.Seconds(), atMost(10), none)
	l.report.figure(name+", peak memory", " MB", large, none, none)
	l.report.figure(fmt.Sprintf("%s, peak memory against %s lines", name, number(float64(few))), "×", large/small, atMost(1.5), none)
}

// enqueueFile runs the command on a terminal, and checks that each line became one job.
func enqueueFile(l *lab, n int) (took time.Duration, memory float64) {
	s, path := startRedis(l), writeLines(l, n)
	screen, terminal, err := pty.Open()
	l.check(err)
	defer screen.Close()
	defer terminal.Close()
	shown := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(screen) // Linux ends a terminal with EIO
		shown <- text
	}()

	cmd := exec.Command(l.jobd, "enqueue", queueName, "--file", path, "-c", writeConfig(l, settings{"redis": s.URL}))
	cmd.Stderr = terminal
	began := time.Now()
	c := start(l, cmd)
	_ = terminal.Close()
	peak := c.watchMemory(l, 10*time.Millisecond)
	took = l.await("enqueue to end", 10*time.Millisecond, c.gone).Sub(began)
	if text := <-shown; c.err != nil || !bytes.Contains(text, []byte("enqueuing")) {
		l.Fatalf("enqueue should succeed and show a progress bar: %s: %q", cmd.ProcessState, text)
	}
	memory = peak()

	s.checkQueued(n)
	return took, memory
}

// checkQueued fails the row unless each of jobs 0 to n-1 is waiting once.
func (s store) checkQueued(n int) {
	const page = 10_000
	l, queued := s.l, newLedger(s.l, n)
	for from, end := int64(0), int64(s.waiting()); from < end; from += page {
		jobs, err := s.Client.LRange(l.ctx, queueKey, from, from+page-1).Result()
		l.check(err)
		for _, job := range jobs {
			queued.record([]byte(job))
		}
	}
	l.check(queued.verify())
}

func writeLines(l *lab, n int) string {
	file, err := os.Create(filepath.Join(l.TempDir(), "jobs.jsonl"))
	l.check(err)
	defer file.Close()
	out := bufio.NewWriter(file)
	for i := range n {
		fmt.Fprintf(out, "%s\n", payload(i, jobSize))
	}
	l.check(out.Flush())
	return file.Name()
}
