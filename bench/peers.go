package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

// drainAsynq drains n ordinary jobs with asynq.
func drainAsynq(l *lab, n int, post bool) drained {
	return asynqRun{slots: slots, post: post}.drain(l, n)
}

// asynqRun is how asynq is run, in a process of its own as jobd has.
type asynqRun struct {
	slots    int
	post     bool               // whether its handler POSTs each job
	payload  func(n int) []byte // nil for the ordinary one
	distance time.Duration      // of Redis, as a round trip
}

func (r asynqRun) drain(l *lab, n int) drained {
	s, done := startRedis(l), newLedger(l, n)
	if r.payload == nil {
		r.payload = func(n int) []byte { return payload(n, jobSize) }
	}
	client := asynq.NewClientFromRedisClient(s.Client)
	var producers errgroup.Group
	producers.SetLimit(16)
	for i := range n {
		producers.Go(func() error {
			_, err := client.EnqueueContext(l.ctx, asynq.NewTask("bench", r.payload(i)))
			return err
		})
	}
	l.check(producers.Wait())
	s.rest()
	addr, url := s.addrAt(r.distance), ""
	if r.post {
		url = startEndpoint(l, done)
	}
	return timeDrain(l, s, done, func() { start(l, exec.Command(l.self, "asynq", done.path, addr, url, strconv.Itoa(r.slots))) })
}

// serveAsynq runs asynq with its defaults until it is killed. Its own shutdown would add a second of waiting to each run.
func serveAsynq(done *ledger, args []string) error {
	addr, url := args[0], args[1]
	slots, err := strconv.Atoi(args[2])
	if err != nil {
		return err
	}
	// Go's default keeps two idle connections, which would make most POSTs dial.
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: slots, DisableCompression: true}}
	server := asynq.NewServer(asynq.RedisClientOpt{Addr: addr}, asynq.Config{Concurrency: slots})
	err = server.Start(asynq.HandlerFunc(func(ctx context.Context, task *asynq.Task) error {
		if url == "" {
			done.record(task.Payload())
			return nil
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(task.Payload()))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/json")
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode/100 != 2 {
			return errors.New(response.Status)
		}
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}))
	if err != nil {
		return err
	}
	select {}
}

// drainLoop drains n jobs with the plainest reliable queue there is.
func drainLoop(l *lab, n int) drained {
	s, done := startRedis(l), newLedger(l, n)
	s.push(n, jobSize)
	return timeDrain(l, s, done, func() { start(l, exec.Command(l.self, "loop", done.path, s.Addr)) })
}

// serveLoop makes one BLMOVE and one LREM for each job, in each slot, until it is killed.
func serveLoop(done *ledger, args []string) error {
	const processing = queueKey + ":processing:loop"
	client := redis.NewClient(&redis.Options{Addr: args[0], PoolSize: slots})
	ctx, failed := context.Background(), make(chan error, slots)
	for range slots {
		go func() {
			for {
				job, err := client.BLMove(ctx, queueKey, processing, "RIGHT", "LEFT", 0).Bytes()
				if err == nil {
					done.record(job)
					err = client.LRem(ctx, processing, -1, job).Err()
				}
				if err != nil {
					failed <- err
					return
				}
			}
		}()
	}
	return <-failed
}

// xargsRate is how many times a second xargs runs the program.
func xargsRate(l *lab, program string, n, parallel int) float64 {
	cmd := exec.CommandContext(l.ctx, "xargs", fmt.Sprintf("-P%d", parallel), "-n1", program)
	cmd.Stdin = strings.NewReader(strings.Repeat("job\n", n))
	began := time.Now()
	l.check(cmd.Run())
	return float64(n) / time.Since(began).Seconds()
}
