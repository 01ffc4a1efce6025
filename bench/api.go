package main

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/hibiken/asynq"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// producers is how many single enqueues are under way at once.
const producers = 32

// apiRow times single enqueues through the API, beside asynq's client, which talks to Redis itself.
func apiRow(l *lab) {
	for _, c := range []struct {
		name       string
		jobs, size int
		away       time.Duration
		must, aim  bound
	}{
		{"", 30_000, jobSize, 0, none, atLeast(2)},
		{", Redis 2 ms away", 6000, jobSize, 2 * time.Millisecond, none, none},
		{", 100 KB each", 500, 100_000, 0, none, none},
		{", 100 KB each, Redis 2 ms away", 500, 100_000, 2 * time.Millisecond, none, none},
	} {
		n := l.size(c.jobs)
		var ours, theirs drained
		l.alternate(
			func(l *lab) { ours = enqueueThroughAPI(startRedis(l), c.away, n, c.size) },
			func(l *lab) { theirs = enqueueThroughAsynq(startRedis(l), c.away, n, c.size) },
		)
		l.report.figure("Single enqueues through the API"+c.name+", against asynq's client", "×", ours.rate/theirs.rate, c.must, c.aim)
		l.report.drain("Single enqueues, 32 at a time", "jobd's API"+c.name, ours)
		l.report.drain("Single enqueues, 32 at a time", "asynq's client"+c.name, theirs)
	}
}

func enqueueThroughAPI(s store, away time.Duration, n, size int) drained {
	l := s.l
	d := startJobdAt(l, "redis://"+s.addrAt(away), settings{queueName: settings{"command": []string{"true"}}})
	d.awaitReady()
	s.command(queueName, "queue", "pause", queueName)
	token, err := s.Client.Get(l.ctx, "jobd:token").Result()
	l.check(err)
	head := fmt.Sprintf("POST /api/v1/queues/%s/jobs HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n", queueName, d.listen, token)
	var request []byte
	result := timeEnqueues(s, n, postAll(l, d.listen, n, func(i int) []byte {
		body := payload(i, size)
		request = fmt.Appendf(request[:0], "%sContent-Length: %d\r\n\r\n{\"payload\":%s}", head, len(body)+len(`{"payload":}`), body)
		return request
	}))
	s.checkQueued(n)
	return result
}

// postAll opens the producers' connections, and returns a function that sends requests 0 to n-1. Each connection
// has one request out at a time. Like wrk, it serves them all from one thread, which leaves the cores to the server.
func postAll(l *lab, address string, n int, request func(i int) []byte) func() {
	var (
		polled  [producers]unix.PollFd
		answers [producers][]byte
	)
	for k := range polled {
		conn, err := net.Dial("tcp", address)
		l.check(err)
		file, err := conn.(*net.TCPConn).File()
		l.check(errors.Join(err, conn.Close()))
		// A descriptor of its own keeps the socket out of Go's poller, which would wake at each answer.
		fd, err := unix.Dup(int(file.Fd()))
		l.check(errors.Join(err, file.Close(), unix.SetNonblock(fd, false)))
		l.Cleanup(func() { _ = unix.Close(fd) })
		polled[k] = unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}
	}
	sent, buffer := 0, make([]byte, 4096)
	send := func(k int) {
		if sent++; sent > n {
			return
		}
		for rest := request(sent - 1); len(rest) > 0; {
			written, err := unix.Write(int(polled[k].Fd), rest)
			l.check(err)
			rest = rest[written:]
		}
	}
	return func() {
		for k := range polled {
			send(k)
		}
		for answered := 0; answered < n; {
			if ready, err := unix.Poll(polled[:], int(patience.Milliseconds())); errors.Is(err, unix.EINTR) {
				continue
			} else if l.check(err); ready == 0 {
				l.Fatalf("the API has not answered for %s", patience)
			}
			for k, p := range polled {
				if p.Revents == 0 {
					continue
				}
				got, err := unix.Read(int(p.Fd), buffer)
				l.check(err)
				answers[k] = append(answers[k], buffer[:got]...)
				// A receipt is one line of JSON.
				if got > 0 && !bytes.HasSuffix(answers[k], []byte("}\n")) {
					continue
				}
				if !bytes.HasPrefix(answers[k], []byte("HTTP/1.1 201 ")) || got == 0 {
					l.Fatalf("the API has answered %q", answers[k])
				}
				answers[k], answered = answers[k][:0], answered+1
				send(k)
			}
		}
	}
}

func enqueueThroughAsynq(s store, away time.Duration, n, size int) drained {
	client := asynq.NewClient(asynq.RedisClientOpt{Addr: s.addrAt(away), PoolSize: producers})
	defer client.Close()
	return timeEnqueues(s, n, func() {
		var next atomic.Int64
		var group errgroup.Group
		for range producers {
			group.Go(func() (err error) {
				for i := next.Add(1); err == nil && i <= int64(n); i = next.Add(1) {
					_, err = client.EnqueueContext(s.l.ctx, asynq.NewTask("bench", payload(int(i-1), size)))
				}
				return err
			})
		}
		s.l.check(group.Wait())
	})
}

func timeEnqueues(s store, n int, enqueueAll func()) drained {
	cpu, began := s.cpuSeconds(), time.Now()
	enqueueAll()
	return drained{rate: float64(n) / time.Since(began).Seconds(), redisCPU: (s.cpuSeconds() - cpu) / float64(n) * 1e6}
}
